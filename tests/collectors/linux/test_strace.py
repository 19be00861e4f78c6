import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afteraction.collectors import registry
from afteraction.collectors.linux import strace, strace_calls
from afteraction.schemas.errors import Unreadable
from tests.support import read_log, source_of

RECORDINGS = sorted((Path(__file__).parents[3] / "simulator/desktop/recordings").glob("*.zip"))
EPOCH_S = 1_800_000_000
START = '1 execve("/bin/sh", ["sh"], 0x7ffc /* 4 vars */) = 0'
END = "1 +++ exited with 0 +++"
THREAD = "1 clone3({flags=CLONE_VM|CLONE_THREAD, exit_signal=0} => {parent_tid=[2]}, 88) = 2"


def read(tmp_path, *lines):
    """Each line is a pid and a text. Line N is given the time of N seconds."""
    timed = [line.replace(" ", f"  {EPOCH_S + number}.000000 ", 1) for number, line in enumerate(lines, 1)]
    (tmp_path / "strace.txt").write_text("\n".join(timed))
    return read_log(strace.read, tmp_path / "strace.txt")


def of_kind(events, kind):
    return [event for event in events if event["kind"] == kind]


def gaps(notes):
    return [(gap.start_us and gap.start_us // 10**6 - EPOCH_S, gap.end_us, gap.aspect) for gap in notes.gaps]


def test_a_child_that_acts_before_its_clone_returns_has_the_right_parent(tmp_path):
    events, notes = read(
        tmp_path,
        START,
        "1 vfork( <unfinished ...>",
        '2 chdir("/opt") = 0',
        '2 execve("./tool", ["dino", "a, \\"b\\"", "lo"..., ...], 0x7f /* 4 vars */ <unfinished ...>',
        "1 <... vfork resumed>) = 2",
        "2 <... execve resumed>) = 0",
        "2 +++ killed by SIGKILL +++",
        "1 clone(child_stack=NULL, flags=SIGCHLD) = 5 /* 2 in strace's PID NS */",
        "2 +++ exited with 3 +++",
        END,
    )
    shell, tool = of_kind(events, "process.start")
    first, second = of_kind(events, "process.fork")
    assert (tool["process_executable"], tool["process_name"]) == ("/opt/tool", "tool")
    assert (tool["parent_id"], tool["attrs"]["replaces_id"]) == (shell["process_id"], first["process_id"])
    assert (tool["attrs"]["args"], tool["attrs"]["truncated"]) == (["dino", 'a, "b"', "lo"], True)
    assert (second["process_pid"], second["process_name"]) == (2, "sh")
    assert len({event["process_id"] for event in (shell, tool, first, second)}) == 4
    assert [event["attrs"].get("exit_code") for event in of_kind(events, "process.exit")] == [None, 3, 0]
    assert (gaps(notes), notes.problems, set(notes.aspects)) == ([(None, None, "agent")], [], {"", "exec"})
    assert registry.detect(source_of(tmp_path / "strace.txt")).name == "strace"


def test_a_thread_acts_and_execs_as_its_process(tmp_path):
    events, notes = read(
        tmp_path,
        START,
        THREAD,
        '2 open("/a", O_RDONLY) = 3</a>',
        '2 execveat(9</usr/bin/true>, "", ["x"], 0x7f /* 0 vars */, AT_EMPTY_PATH <pid changed to 1 ...>',
        "1 +++ superseded by execve in pid 2 +++",
        "1 <... execveat resumed>) = -1 (errno 18446744073709551359)",
        END,
    )
    shell, true = of_kind(events, "process.start")
    assert of_kind(events, "file.open")[0]["process_id"] == shell["process_id"]
    assert (true["process_pid"], true["process_executable"]) == (1, "/usr/bin/true")
    assert (len(of_kind(events, "process.exit")), notes.gaps) == (1, [])


def test_a_program_cannot_pass_for_another(tmp_path):
    (tmp_path / "strace.txt").write_text(
        '1 1800000001.000 execve("/tmp/link/../../usr/bin/dino", ["dino"], 0x7f) = 0\n'
        '1 1800000003.000 ### exe "/usr/bin/late"\n'
        '1 1800000002.000 execve("/tmp/late", ["late"], 0x7f) = 0\n'
        '1 1800000003.001 ### exe "/usr/bin/late"\n'
    )
    starts = of_kind(read_log(strace.read, tmp_path / "strace.txt")[0], "process.start")
    assert [(event["process_executable"], event["attrs"]["confirmed"]) for event in starts] == [
        ("/tmp/link/../../usr/bin/dino", False),
        ("/usr/bin/late", True),
    ]


@pytest.mark.parametrize(
    ("call", "kind", "path", "attrs"),
    [
        (r'openat(AT_FDCWD</a,(>, "l", O_RDWR) = 4</d/\76\"\303\251\377>(deleted)', "open", '/d/>"é\\xff', {}),
        ('openat(3</d>, "../O_RDWR", O_RDONLY) = -1 ENOENT (No)', "open", "/O_RDWR", {"write": False}),
        ('open("//d/./x", O_WRONLY) = -1 EACCES (No)', "open", "/d/x", {"write": True, "error": "EACCES"}),
        ('openat2(3</d>, "x", {flags=O_RDWR, resolve=0}, 24) = 4</dev/null<char 1:3>>', "open", "/dev/null", {}),
        ('linkat(AT_FDCWD</d>, "a", 4</e>, "b", 0) = 0', "link", "/d/a", {"destination": "/e/b"}),
        ('symlinkat("../a", 4</e/f>, "b") = 0', "symlink", "/e/a", {"destination": "/e/f/b"}),
        ('rename("/short/db", "/b") = 0', "rename", "/data/db", {"destination": "/b"}),
        ('unlink("/short") = 0', "unlink", "/short", {}),
    ],
)
def test_paths_are_absolute_and_resolved(tmp_path, call, kind, path, attrs):
    events, notes = read(tmp_path, START, '1 symlink("/data", "/short") = 0', f"1 {call}", END)
    assert (events[2]["kind"], events[2]["file_path"], notes.gaps) == (f"file.{kind}", path, [])
    assert attrs.items() <= events[2]["attrs"].items()


@pytest.mark.parametrize(
    ("written", "address", "is_local"),
    [
        ("127.8.0.1", "127.8.0.1", True),
        ("0.0.0.0", "0.0.0.0", True),
        ("::", "::", True),
        ("::1", "::1", True),
        ("::ffff:127.0.0.1", "127.0.0.1", True),
        ("192.0.2.1", "192.0.2.1", False),
    ],
)
def test_every_spelling_of_this_machine_is_local(tmp_path, written, address, is_local):
    fields = f'AF_INET, sin_port=htons(5222), sin_addr=inet_addr("{written}")'
    if ":" in written:
        fields = f'AF_INET6, sin6_port=htons(5222), inet_pton(AF_INET6, "{written}", &sin6_addr)'
    events, _ = read(
        tmp_path,
        START,
        f"1 connect(3<TCP:[127.0.0.1:9->127.0.0.1:8]>, {{sa_family={fields}}}, 16) = -1 EINPROGRESS (Now)",
        f'1 sendto(3<socket:[9]>, "", 6, MSG_FASTOPEN, {{sa_family={fields}}}, 16) = 6',
        f'1 sendto(3<socket:[9]>, "MSG_FASTOPEN", 6, 0, {{sa_family={fields}}}, 16) = 6',
    )
    found = [event["attrs"] for event in of_kind(events, "net.connect")]
    assert [(attrs["address"], attrs["port"], attrs["is_local"]) for attrs in found] == [(address, 5222, is_local)] * 2


@pytest.mark.parametrize(
    "line",
    [
        "1 io_uring_setup(8, {flags=0}) = 3<anon_inode:[io_uring]>",
        "1 clone(child_stack=NULL, flags=CLONE_UNTRACED|SIGCHLD) = 2",
        '1 mount("/tmp/x", "/usr/bin/dino", NULL, MS_BIND, NULL) = 0',
        "1 pidfd_getfd(3<pid:9>, 4, 0) = 5<socket:[1]>",
        "1 seccomp(SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, {len=1, filter=0x7f}) = 3",
        '1 openat(AT_FDCWD</>, "/proc/9/mem", O_RDWR) = 3</proc/9/mem>',
        "1 connect(3, 0x7ffc, 16) = 0",
        "1 openat(AT_FDCWD, 0x7ffc, O_RDWR) = 3",
        '7 open("/a", O_RDONLY) = 3</a>',
        '1 openat(AT_FDCWD</>, "/cut',
        "1 <... openat resumed>) = 3</a>",
        "1 nonsense",
    ],
)
def test_an_escape_or_a_lost_line_is_a_gap_in_all_files_from_then_on(tmp_path, line):
    assert gaps(read(tmp_path, START, line, END)[1])[0] == (2, None, "")


def test_an_escape_that_fails_is_no_gap(tmp_path):
    assert read(tmp_path, START, "1 io_uring_setup(8, 0x7f) = -1 ENOSYS (No)", END)[1].gaps == []


def test_the_call_that_killed_the_tracer_is_kept(tmp_path):
    events, notes = read(tmp_path, "1 ### tracer 40", START, "1 kill(40, SIGKILL")
    assert {"signal": 9, "target_pid": 40, "target_is_tracer": True}.items() <= events[-1]["attrs"].items()
    assert gaps(notes) == [(3, None, "")]


@given(st.data())
def test_a_log_cut_anywhere_has_a_gap(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("cut")
    read(folder, START, THREAD, '2 open("/a\\n", O_RDONLY) = 3</a\\n>', "2 +++ exited with 0 +++")
    text = (folder / "strace.txt").read_text()
    (folder / "strace.txt").write_text(text[: data.draw(st.integers(len(START) + 19, len(text)))])
    assert read_log(strace.read, folder / "strace.txt")[1].gaps


def test_another_file_is_refused_with_the_command_to_use(tmp_path):
    (tmp_path / "strace.txt").write_text("print(1)\n--- a\n")
    with pytest.raises(Unreadable, match="strace -f -ttt"):
        read_log(strace.read, tmp_path / "strace.txt")


def assert_reads_alike_without_the_short_cut(path):
    events, notes = read_log(strace.read, path)
    with patch.object(strace_calls, "plain_read", return_value=None):
        assert (events, notes) == read_log(strace.read, path)


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_plain_reads_of_a_real_trace_give_the_rows_that_split_arguments_do(tmp_path, recording):
    shutil.unpack_archive(recording, tmp_path)
    for path in tmp_path.glob("*/strace*.txt"):
        assert_reads_alike_without_the_short_cut(path)
    calls = list(strace_calls.whole_calls(enumerate((tmp_path / "desktop/strace.txt").read_text().splitlines())))
    assert sum(call.plain_read is not None for call in calls) > len(calls) / 2


PATH_PIECES = ["/", "a", "/link/", "/..", " ", ",", ")", "]", "é", " (deleted)", "\\303\\251", "\\76", "/proc/1/mem"]
PATHS = st.lists(st.sampled_from(PATH_PIECES), max_size=3).map(lambda pieces: "/" + "".join(pieces))


@st.composite
def opens(draw):
    """The one or two lines of an `openat`, by a known process or an unknown one."""
    pid = draw(st.sampled_from([1, 1, 2]))
    folder = draw(st.sampled_from(["AT_FDCWD<{}>"] * 4 + ["AT_FDCWD", "3<{}>"])).format(draw(PATHS))
    path = draw(st.sampled_from(['"{}"'] * 4 + ['".{}"', '"{}"...'])).format(draw(PATHS))
    flags = draw(st.sampled_from(["O_RDONLY", "O_RDONLY|O_CLOEXEC|O_PATH", "O_RDONLY|O_TRUNC", "O_RDWR"]))
    results = ["4<{}>", "-1 ENOENT (No such file or directory)"] * 3 + ["4", "?", "4</dev/null<char 1:3>>"]
    result = draw(st.sampled_from(results)).format(draw(PATHS))
    interruption = draw(st.sampled_from(["", f" <unfinished ...>\n{pid} <... openat resumed>"]))
    return f"{pid} openat({folder}, {path}, {flags}{interruption}) = {result}"


@given(st.lists(opens() | st.sampled_from(['1 symlink("/real", "/link") = 0', '1 unlink("b") = 0']), max_size=8))
def test_plain_reads_of_any_form_give_the_rows_that_split_arguments_do(tmp_path_factory, calls):
    folder = tmp_path_factory.mktemp("trace")
    read(folder, *"\n".join([START, *calls, END]).split("\n"))
    assert_reads_alike_without_the_short_cut(folder / "strace.txt")


def test_an_attached_trace_covers_the_time_from_its_first_note_to_its_detachment(tmp_path):
    events, notes = read(
        tmp_path,
        '7 ### running "/opt/calc" ["calc", "a] 1"] 5',
        '5 ### running "/bin/sh" ["sh"] 1',
        "8 ### thread 7",
        '8 open("/a", O_RDWR) = 3</a>',
        '7 ### running "/bin/other" [] 1',
        "5 wait4(-1,  <detached ...>",
        "7 ### detached",
    )
    calc, shell = of_kind(events, "process.start")
    assert (calc["parent_id"], calc["attrs"]["args"]) == (shell["process_id"], ["calc", "a] 1"])
    assert of_kind(events, "file.open")[0]["process_id"] == calc["process_id"]
    assert (gaps(notes)[0][0], gaps(notes)[-1], notes.problems) == (None, (6, None, ""), [])
