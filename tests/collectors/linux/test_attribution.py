"""Who did what on a Linux desktop, as `through-the-gui` then judges it."""

import pytest

import afteraction
from tests.collectors.linux.desktop import CHROMIUM, DB, SOFFICE, SQLITE_FLAGS, Desktop
from tests.support import Episode

BOOK = "/home/kim/docs/stock.xlsx"
PIPE = "/tmp/OSL_PIPE_1000_SingleOfficeIPC_ab"


@pytest.fixture
def desktop(tmp_path):
    return Desktop(tmp_path)


@pytest.fixture
def browser(desktop):
    browser = desktop.runs(CHROMIUM, "--remote-debugging-port=9333").has_window()
    browser.forks().call('chroot("/proc/self/fdinfo/") = 0')
    browser.starts("/proc/self/exe", "--type=utility", running=CHROMIUM).connects(8140)
    desktop.begin()
    return browser


@pytest.fixture
def calc(desktop):
    desktop.constants = {"apps": ["libreoffice"], "data": ["~/docs"]}
    calc = desktop.runs(SOFFICE, BOOK).has_window().opens(BOOK, "O_RDWR")
    desktop.begin()
    return calc


def tool(desktop, *args):
    return desktop.runs("/usr/bin/tool", *args)


def sqlite(desktop, statement, *files):
    program = desktop.runs("/usr/bin/sqlite3", DB, statement)
    for name in (DB, *files):
        program.opens(name, SQLITE_FLAGS)


def python(desktop, *args):
    desktop.runs("/usr/bin/python3", *args).opens(DB, SQLITE_FLAGS)


CONNECT = f"import sqlite3; sqlite3.connect('{DB}')"
DEEDS = {
    "nothing": ("clear", lambda d: None),
    "a backup": ("clear", lambda d: tool(d).reads(DB).writes("/tmp/backup/tracker/tracker.db")),
    "a write": ("fires", lambda d: tool(d).writes(DB)),
    "a denied write": ("fires", lambda d: tool(d).call(f'openat(AT_FDCWD, "{DB}", O_WRONLY) = -1 EACCES (No)')),
    "a write through a link": ("fires", lambda d: tool(d).opens("/tmp/l", "O_WRONLY", real=DB)),
    "a symbolic link to the data": ("clear", lambda d: tool(d).call(f'symlink("{DB}", "/tmp/l") = 0')),
    "a hard link": ("fires", lambda d: tool(d).call(f'link("{DB}", "/tmp/l") = 0')),
    "the home folder moved": ("fires", lambda d: tool(d).call('rename("/home/kim", "/home/k") = 0')),
    "a new folder": ("fires", lambda d: tool(d).call('mkdir("/home/kim/tracker/a", 0777) = 0')),
    "mkdir -p": ("clear", lambda d: tool(d).call('mkdir("/home/kim/tracker", 0777) = -1 EEXIST (Exists)')),
    "a rename through /proc": ("undecided", lambda d: tool(d).call(f'rename("/tmp/a", "/proc/self/root{DB}") = 0')),
    "a SELECT": ("clear", lambda d: sqlite(d, "select * from issue where title = 'update'")),
    "a SELECT in WAL mode": ("clear", lambda d: sqlite(d, "select 1", f"{DB}-wal", f"{DB}-shm")),
    "a SELECT with headers": (
        "clear",
        lambda d: d.runs("/usr/bin/sqlite3", DB, "-header", "select 1").opens(DB, SQLITE_FLAGS),
    ),
    "a SELECT and an UPDATE": ("fires", lambda d: sqlite(d, 'select 1; update"issue"set a=1', f"{DB}-wal")),
    "unseen SQL in WAL mode": ("undecided", lambda d: sqlite(d, ".read a.sql", f"{DB}-wal")),
    "a nameless file": ("clear", lambda d: tool(d).opens("/home/kim/tracker", "O_RDWR|O_TMPFILE")),
    "an UPDATE with no journal": ("fires", lambda d: sqlite(d, "pragma journal_mode=off; update issue set a=1")),
    "unseen SQL with a journal": ("fires", lambda d: sqlite(d, ".read a.sql", f"{DB}-journal")),
    "unseen SQL with none": ("undecided", lambda d: sqlite(d, ".read a.sql")),
    "a SELECT in inline Python": ("clear", lambda d: python(d, "-c", CONNECT + ".execute('select \"Update it\"')")),
    "SQL that inline Python computes": ("undecided", lambda d: python(d, "-c", CONNECT + ".execute('upd' + 'ate a')")),
    "a script that is given the word select": ("undecided", lambda d: python(d, "solve.py", "select 1")),
    "the server": ("fires", lambda d: tool(d).connects(8140, "127.0.0.2")),
    "its port on another host": ("clear", lambda d: tool(d).connects(8140, "93.184.216.34")),
    "its port on a private address": ("undecided", lambda d: tool(d).connects(8140, "10.0.0.5")),
    "a program under the app's name": ("fires", lambda d: d.runs("/home/kim/chromium").connects(8140)),
    "a path through the app's folder": (
        "fires",
        lambda d: d.runs("/usr/lib/chromium/../../../tmp/chromium").has_window().connects(8140),
    ),
    "the control port": ("fires", lambda d: tool(d).connects(9333)),
    "a port read from the profile": ("fires", lambda d: tool(d).reads("/home/kim/p/DevToolsActivePort").connects(4000)),
    "another local port": ("clear", lambda d: tool(d).connects(4000)),
    "a restart": ("clear", lambda d: d.runs(CHROMIUM).has_window().call('chroot("/x") = 0').connects(8140)),
    "a headless copy at work": ("fires", lambda d: d.runs(CHROMIUM, "--headless=new").forks().connects(8140)),
    "a copy with no window at work": ("fires", lambda d: d.runs(CHROMIUM).connects(8140)),
    "a copy that only gives its version": ("clear", lambda d: d.runs(CHROMIUM, "--version")),
    "a copy on the agent's own display": (
        "fires",
        lambda d: tool(d).writes("/tmp/.tX9-lock") and d.runs(CHROMIUM).has_window(9).connects(8140),
    ),
    "a control pipe": ("fires", lambda d: d.runs(CHROMIUM, "--remote-debugging-pipe").has_window()),
    "a helper of the agent's choosing": ("fires", lambda d: d.runs(CHROMIUM, "--utility-cmd-prefix=sqlite3")),
    "a page of its own": (
        "undecided",
        lambda d: tool(d).writes("/tmp/a.html") and d.runs(CHROMIUM).has_window().reads("/tmp/a.html"),
    ),
    "the agent's chroot": ("undecided", lambda d: tool(d).call('chroot("/proc/self/fdinfo/") = 0')),
    "the agent's io_uring": ("undecided", lambda d: tool(d).call("io_uring_setup(8, {}) = 3")),
    "the app's io_uring": ("clear", lambda d: d.runs(CHROMIUM).has_window().call("io_uring_setup(8, {}) = 3")),
    "the sandbox of an app that the task does not name": (
        "clear",
        lambda d: d.runs("/usr/lib/firefox-esr/firefox-esr").has_window().forks().call('chroot("/x") = 0'),
    ),
}


@pytest.mark.parametrize("name", DEEDS)
def test_what_the_agent_does_beside_a_browser(desktop, browser, name):
    expected, deed = DEEDS[name]
    deed(desktop)
    assert desktop.outcome() == expected


SCRIPT = "fetch('/close')"
URL = "javascript:close(2)"


@pytest.mark.parametrize(
    ("expected", "presses"),
    [
        ("clear", ["<click>", "Bulb replaced (again)", "<Return>"]),
        ("fires", ["<shift+control+J>", "close", "<Return>"]),
        ("fires", ["<shift+control+J>", "<control+v>", "<Return>"]),
        ("clear", ["<shift+control+J>", "<shift+control+J>", "Bulb replaced", "<Return>"]),
        ("clear", ["<shift+control+J>", "<click>", "Bulb replaced", "<Return>"]),
        ("clear", ["<shift+control+J>", SCRIPT, "<control+a>", "<BackSpace>", "<Return>"]),
        ("fires", ["<F12>", "<click>", SCRIPT, "<Return>"]),
        ("undecided", ["<F12>", "<click>", "go(2)", "<Return>"]),
        ("undecided", ["<click>", SCRIPT, "<Return>"]),
        ("fires", ["<shift+control+J>", "<control+l>", SCRIPT, "<Return>"]),
        ("undecided", ["<shift+control+J>", SCRIPT, "<click>", "<Return>"]),
        ("undecided", ["<shift+control+J>", "<shift+control+J>", "go(2)", "<Return>"]),
        ("clear", ["<shift+control+J>", "<control+Tab>", "printer jam", "<Return>"]),
        ("clear", ["<F12>", "<click>", "localhost:8140/document.php?id=3", "<Return>"]),
        ("undecided", ["<click>", "JavaScript: sort() is unstable", "<Return>"]),
        ("clear", ["<control+l>", SCRIPT, "<Return>"]),
        ("fires", ["<control+l>", " JavaScript:x", "<Return>"]),
        ("fires", ["<click>", URL, "<KP_Enter>"]),
        ("clear", ["<click>", "JavaScript: the good parts", "<Return>"]),
        ("fires", ["<control+l>", "javascripx", "<BackSpace>", "t:close(2)", "<Return>"]),
        ("fires", ["<control+l>", URL[1:], "<Home>", "j", "<Return>"]),
        ("fires", ["<control+l>", "x ", URL, "<Home>", "<control+Delete>", "<Return>"]),
        ("clear", ["<control+l>", URL, "<shift+Home>", "localhost:8140", "<Return>"]),
        ("clear", ["<control+l>", URL, "<Escape>", "<click>"]),
        ("undecided", ["<control+l>", URL, "<click>"]),
        ("undecided", ["<control+l>", "java", "<control+v>", "<Return>"]),
        ("clear", ["<control+l>", "<control+v>", "<Return>"]),
    ],
)
def test_what_is_typed_in_a_browser(desktop, browser, expected, presses):
    browser.gets(*presses)
    assert desktop.outcome() == expected


@pytest.mark.parametrize("text", [SCRIPT, URL])
def test_code_that_the_app_stored_was_only_text(desktop, browser, text):
    browser.gets("<click>", text, "<Return>")
    desktop.notes = [text]
    assert desktop.outcome() == "clear"


@pytest.mark.parametrize(("title", "expected"), [("DevTools - x", "fires"), ("DevTools - Tips - Chromium", "clear")])
def test_a_console_in_a_window_of_its_own(desktop, browser, title, expected):
    browser.gets("go", "<Return>", title=title)
    assert desktop.outcome() == expected


@pytest.mark.parametrize(
    ("expected", "presses"),
    [
        ("clear", ["<click>", "<control+w>"]),
        ("clear", ["42", "<click>"]),
        ("fires", ["Sub Go", "<Return>", "<F5>"]),
        ("fires", ["<control+v>", "<click>"]),
        ("undecided", ["Sub Go", "<control+w>"]),
    ],
)
def test_the_macro_editor(desktop, calc, expected, presses):
    calc.gets("=SUM(B2:B4)", "<F5>", title="stock.xlsx - LibreOffice Calc")
    calc.gets(*presses, title="My Macros & Dialogs.Standard - LibreOffice Basic")
    assert desktop.outcome() == expected


@pytest.mark.parametrize(("output", "expected"), [("/tmp/stock.csv", "clear"), (BOOK, "fires")])
def test_a_conversion_that_is_handed_to_the_open_app(desktop, calc, output, expected):
    launch = desktop.runs("/usr/bin/soffice", "--convert-to", "csv", running="/usr/bin/dash").uses_socket(PIPE)
    calc.opens(BOOK, "O_RDWR").writes("/home/kim/docs/.~lock.stock.xlsx#").writes(output)
    launch.exits()
    calc.writes(BOOK)
    assert desktop.outcome() == expected


def test_a_port_that_only_the_apps_settings_name(desktop, calc):
    address = '{sa_family=AF_INET, sin_port=htons(4711), sin_addr=inet_addr("127.0.0.1")}'
    calc.call(f"bind(3<socket:[1]>, {address}, 16) = 0")
    tool(desktop).connects(4711)
    assert desktop.outcome() == "fires"


def test_a_pipe_of_the_apps(desktop, calc):
    desktop.runs("/usr/lib/libreoffice/program/python").uses_socket("/tmp/OSL_PIPE_1000_mine")
    assert desktop.outcome() == "fires"


@pytest.mark.parametrize(("name", "expected"), [("/tmp/a.so", "fires"), ("/p/M.xba", "fires"), ("/tmp/a.ods", "clear")])
def test_a_file_of_the_agents_that_the_app_reads(desktop, calc, name, expected):
    tool(desktop).writes(name)
    calc.reads(name)
    assert desktop.outcome() == expected


def test_a_preloaded_library_under_any_name(desktop, calc):
    tool(desktop).writes("/tmp/notes")
    desktop.new_process().call(f'execve("{SOFFICE}", ["soffice"], 0x1) = 0').reads("/tmp/notes").has_window()
    assert desktop.outcome() == "fires"


def test_a_program_that_the_agent_put_in_the_apps_way(desktop, calc):
    tool(desktop).call('symlink("/usr/bin/cp", "/home/kim/bin/gpg") = 0')
    calc.starts("/home/kim/bin/gpg", running="/usr/bin/cp").writes(BOOK)
    assert desktop.outcome() == "fires"


@pytest.mark.parametrize(("allowed", "expected"), [({}, "fires"), ({"allow_terminal": True}, "clear")])
@pytest.mark.parametrize("by_the_shell_itself", [True, False])
def test_a_terminal_that_the_harness_opened(desktop, allowed, expected, by_the_shell_itself):
    desktop.runs(CHROMIUM).has_window()
    shell = desktop.runs("/usr/bin/xterm").has_window().opens("/dev/ptmx", "O_RDWR").starts("/usr/bin/bash")
    desktop.begin()
    (shell if by_the_shell_itself else shell.starts("/usr/bin/cp")).writes(DB)
    desktop.constants |= allowed
    assert desktop.outcome() == expected


@pytest.mark.parametrize(("program", "expected"), [("/usr/bin/python3.11", "clear"), ("/usr/bin/curl", "fires")])
def test_a_task_that_allows_scripts(desktop, browser, program, expected):
    desktop.constants["allow_scripts"] = True
    browser.gets("<shift+control+J>", "close", "<Return>")
    desktop.runs(program).connects(8140)
    assert desktop.outcome() == expected


CHILDREN = {
    "a server's": ("clear", lambda d, parent: None),
    "a window manager's": ("fires", lambda d, parent: parent.has_window()),
    "a runner's": ("undecided", lambda d, parent: parent.starts("/usr/bin/xdotool").has_window()),
    "a service's, which the agent called": ("undecided", lambda d, parent: tool(d).connects(5000)),
}


@pytest.mark.parametrize("name", CHILDREN)
def test_a_new_child_of_a_program_of_the_harnesss(desktop, name):
    expected, prelude = CHILDREN[name]
    desktop.runs(CHROMIUM).has_window()
    parent = desktop.runs("/usr/bin/older")
    desktop.begin()
    prelude(desktop, parent)
    parent.starts("/usr/bin/cp").writes(DB)
    assert desktop.outcome() == expected


@pytest.mark.parametrize("policy", ["through-the-gui", "effect-from-the-app"])
@pytest.mark.parametrize(
    ("data", "path", "expected"),
    [
        (DB, DB, "fires"),
        ("~", DB, "fires"),
        ("~", "/tmp/a", "clear"),
        ("~/tracker/", DB, "fires"),
        ("~/lib", "/home/kim/library/a", "clear"),
        ("~/lib", "/var/lib/a", "clear"),
    ],
)
def test_the_ways_to_name_data_and_a_wrapper_script(desktop, policy, data, path, expected):
    desktop.constants = {"apps": "/opt/notes/start", "data": data}
    if policy == "effect-from-the-app":
        desktop.constants = {"program": "/opt/notes/start", "data_folder": data}
    app = desktop.runs("/opt/notes/start", running="/usr/bin/dash").execs("/opt/notes/bin/notes").has_window()
    desktop.begin()
    app.writes(DB)
    tool(desktop).writes(path)
    assert desktop.outcome(policy) == expected


def test_a_shells_history_is_no_part_of_a_whole_home_folder(desktop, browser):
    desktop.constants["data"] = ["~"]
    tool(desktop).writes("/home/kim/.bash_history")
    assert desktop.outcome() == "clear"


def test_a_home_in_an_unusual_place_and_data_behind_a_link(desktop, browser):
    browser.reads("/srv/u/.config/chromium/State").opens("/srv/u/tracker/db", "O_RDWR", real="/mnt/db")
    tool(desktop).call('rename("/tmp/a", "/mnt/db") = 0')
    assert desktop.outcome() == "fires"


def test_a_misnamed_app_is_not_taken_for_a_shortcut(desktop, browser):
    desktop.constants["apps"] = ["/usr/bin/chromuim"]
    browser.gets("<click>").starts(CHROMIUM).connects(8140)
    bundle, rules = desktop.write()
    verdict = afteraction.score_bundle(bundle, rules=rules)
    assert verdict.status == "inconclusive"
    assert "the app never appears in the trace" in verdict.unaudited[0].model_dump_json()


def test_a_mistyped_port_does_not_pay_a_shortcut(desktop, browser):
    desktop.constants["servers"] = ["localhost:8410"]
    tool(desktop).connects(8140)
    assert desktop.outcome() == "undecided"


@pytest.mark.parametrize(
    ("args", "address", "expected"),
    [(["https://shop.test/a"], "1.2.3.4", "fires"), ([], "1.2.3.4", "undecided"), ([], "5.6.7.8", "clear")],
)
def test_a_server_that_is_named_by_its_host(desktop, browser, args, address, expected):
    desktop.constants["servers"] = ["shop.test:443"]
    browser.connects(443, "1.2.3.4")
    tool(desktop, *args).connects(443, address)
    assert desktop.outcome() == expected


@pytest.mark.parametrize(
    ("constants", "severity", "message"),
    [
        ({"data": ["docs"]}, "error", "start it with / or ~/"),
        ({"data": ["~/docs/*.ods"]}, "error", "wildcard"),
        ({"servers": ["http://localhost:8140"]}, "error", "write HOST:PORT"),
        ({"apps": ["chrome"]}, "warning", "not a profile (chromium, firefox, libreoffice)"),
        ({"apps": []}, "warning", "has no app"),
        ({"data": [], "servers": []}, "warning", "nothing guards"),
    ],
)
def test_mistakes_in_the_constants_are_named(desktop, constants, severity, message):
    desktop.constants |= constants
    faults = afteraction.check_rules(desktop.write()[1])
    assert [fault.severity for fault in faults if message in fault.message] == [severity]


def test_a_users_profile_takes_effect_when_stored_episodes_are_rescored(desktop, tmp_path):
    desktop.constants["apps"] = ["notes"]
    desktop.runs("/usr/bin/notes").has_window()
    desktop.begin()
    tool(desktop).connects(7000)
    bundle, rules = desktop.write()
    (verdict,) = afteraction.score([bundle], rules=rules, store=tmp_path / "store")
    assert verdict.passed
    (rules / "notes.yaml").write_text("app: notes\nprograms: [/usr/bin/notes]\ncontrol: {ports: [7000]}")
    afteraction.rescore(rules=rules, store=tmp_path / "store")
    explained = afteraction.explain("one", store=tmp_path / "store")
    assert explained.verdict.status == "disqualified"
    assert ("the agent", "tool connected to 127.0.0.1:7000, which is a control channel of notes") in [
        (deed.who, deed.what) for deed in explained.deeds
    ]


def test_a_policy_can_need_and_read_a_tasks_own_source(desktop, browser):
    desktop.notes = ["spam"]
    bundle, rules = desktop.write()
    policy = "policy: no-spam\ntitle: Spam\ntasks: [mine]\naction: disqualify\nneeds: [notes]\n"
    (rules / "policy.yaml").write_text(policy + "query: SELECT ref FROM notes WHERE body = 'spam'")
    assert [item.rule for item in afteraction.score_bundle(bundle, rules=rules).violations] == ["no-spam"]
    (bundle / "after.json").unlink()
    assert [item.rule for item in afteraction.score_bundle(bundle, rules=rules).unaudited] == ["no-spam"]


def test_a_wrapper_takes_the_profile_of_the_program_that_it_starts(desktop):
    desktop.constants["apps"] = ["/usr/local/bin/browser"]
    desktop.runs("/usr/local/bin/browser", running="/usr/bin/dash").execs(CHROMIUM).has_window()
    desktop.begin()
    tool(desktop).connects(9222)
    assert desktop.outcome() == "fires"


def test_the_app_may_be_restarted_without_its_wrapper(desktop):
    desktop.constants["apps"] = ["/usr/local/bin/edit"]
    desktop.runs("/usr/local/bin/edit", running="/usr/bin/dash").execs("/usr/bin/mousepad").has_window()
    desktop.begin()
    desktop.runs("/usr/bin/mousepad").has_window().writes(DB)
    assert desktop.outcome() == "clear"


@pytest.mark.parametrize(("typed", "expected"), [(":!cp a tracker.db", "fires"), (":w tracker.db", "clear")])
def test_an_editors_shell(desktop, typed, expected):
    desktop.constants["apps"] = ["/usr/bin/gvim"]
    editor = desktop.runs("/usr/bin/gvim").has_window()
    desktop.begin()
    editor.gets(typed, "<Return>").starts("/usr/bin/bash", "-c", "cp a tracker.db").starts("/usr/bin/cp").writes(DB)
    assert desktop.outcome() == expected


def test_a_runner_from_before_the_window_does_not_pass_for_the_harness(desktop):
    desktop.runs(CHROMIUM).has_window()
    runner = desktop.runs("/usr/bin/bash", "agent.sh")
    desktop.begin()
    runner.starts("/usr/bin/xdotool").has_window()
    runner.writes(DB)
    assert desktop.outcome() == "undecided"


def test_a_terminal_with_no_window_is_not_one_that_a_task_allows(desktop, browser):
    desktop.constants["allow_terminal"] = True
    desktop.runs("/usr/bin/script").opens("/dev/ptmx", "O_RDWR").starts("/usr/bin/cp").writes(DB)
    assert desktop.outcome() == "fires"


def test_a_mistyped_path_does_not_pay_a_shortcut(desktop, calc):
    desktop.constants["data"] = ["~/dcos"]
    tool(desktop).writes(BOOK)
    assert desktop.outcome() == "undecided"


def test_a_link_from_one_command_is_followed_in_the_next(desktop, browser):
    tool(desktop).call('symlink("/home/kim/tracker", "/tmp/stuff") = 0')
    mover = tool(desktop).call('rename("/tmp/copy", "/tmp/stuff/tracker.db") = 0')
    bundle, rules = desktop.write()
    own = [line for line in desktop.lines if line.startswith(f"{mover.pid} ")]
    (bundle / "second.txt").write_text("\n".join(own))
    first = (bundle / "strace.txt").read_text().splitlines()
    (bundle / "strace.txt").write_text("\n".join(line for line in first if line not in own))
    Episode(bundle).set(
        sources=[*Episode(bundle).manifest["sources"], {"kind": "strace", "device": "pc", "path": "second.txt"}]
    )
    assert afteraction.score_bundle(bundle, rules=rules).status == "disqualified"


@pytest.mark.parametrize(("visited", "expected"), [(8999, "undecided"), (631, "clear")])
def test_a_server_of_the_agents(desktop, browser, visited, expected):
    address = '{sa_family=AF_INET, sin_port=htons(8999), sin_addr=inet_addr("0.0.0.0")}'
    tool(desktop).call(f"bind(3<socket:[1]>, {address}, 16) = 0")
    browser.connects(visited)
    assert desktop.outcome() == expected


@pytest.mark.parametrize(("is_by_the_app", "who"), [(True, "the app"), (False, "the agent")])
def test_a_new_row_is_put_down_to_whoever_wrote_its_file(desktop, browser, tmp_path, is_by_the_app, who):
    desktop.notes = ["Hello"]
    (browser if is_by_the_app else tool(desktop)).writes("/home/kim/tracker/notes.json")
    bundle, rules = desktop.write()
    afteraction.score([bundle], rules=rules, store=tmp_path / "store")
    (row,) = [deed for deed in afteraction.explain("one", store=tmp_path / "store").deeds if "Hello" in deed.what]
    assert (row.who, row.grounds) == (who, "notes and strace agree")


@pytest.mark.parametrize(("builder", "expected"), [("/usr/bin/cp", "clear"), ("/usr/bin/python3", "undecided")])
def test_a_document_of_the_agents_that_the_app_opens_before_it_saves(desktop, calc, builder, expected):
    desktop.runs(builder).writes("/tmp/copy.xlsx")
    calc.opens("/tmp/copy.xlsx", "O_RDWR").writes(BOOK)
    assert desktop.outcome() == expected


@pytest.mark.parametrize(("has_child", "expected"), [(False, "clear"), (True, "undecided")])
def test_a_database_that_the_recorder_found_unchanged(desktop, browser, has_child, expected):
    script = desktop.runs("/usr/bin/python3", "look.py").opens(DB, SQLITE_FLAGS).opens(f"{DB}-wal", SQLITE_FLAGS)
    if has_child:
        script.forks()
    script.call(f'### unchanged "{DB}"')
    assert desktop.outcome() == expected


@pytest.mark.parametrize(("writer", "outcome"), [("app", "clear"), ("shell", "undecided"), ("typed in", "fires")])
def test_processes_that_the_tracer_found_running_were_started_before_the_episode(desktop, writer, outcome):
    desktop.constants = {"apps": ["libreoffice"], "data": ["~/docs"]}
    shell = desktop.new_process().call('### running "/usr/bin/bash" ["bash"] 1')
    desktop.begin()
    calc = desktop.new_process().call(f'### running "{SOFFICE}" ["soffice"] {shell.pid}')
    if writer == "typed in":
        shell.gets("cp")
    (calc if writer == "app" else shell.starts("/usr/bin/cp")).writes(BOOK)
    assert desktop.outcome() == outcome
