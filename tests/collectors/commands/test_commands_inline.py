import sys

import pytest

from afteraction.collectors.commands import parse
from afteraction.schemas.commands import IMPORT, UNPARSED

TELL = 'tell application "Messages" to send "hi"'
STORE = "~/Library/Messages/chat.db"
STARTS = {
    "applescript": ["osascript", "-e"],
    "jxa": ["osascript", "-l", "JavaScript", "-e"],
    "python": ["/usr/bin/python3.12", "-uc"],
    "node": ["node", "-e"],
    "swift": ["swift", "-e"],
    "ruby": ["ruby", "-e"],
    "perl": ["perl", "-le"],
    "sh": ["zsh", "-c"],
}

# Why code that needs Python 3.12, and imports a module of its own, is unseen.
ONLY_IN_3_12 = IMPORT if sys.version_info >= (3, 12) else "syntax error"


def read(language, code):
    return parse("", args=[*STARTS[language], code])


def gathered(commands, field):
    return [value for command in commands for value in getattr(command, field)]


@pytest.mark.parametrize(
    ("language", "code", "targets"),
    [
        ("applescript", TELL, ["Messages"]),
        ("applescript", 'TELL APP id "com.apple.MobileSMS" to quit', ["com.apple.MobileSMS"]),
        ("applescript", 'tell application "/System/Applications/Messages.app" to quit', ["Messages"]),
        ("applescript", 'set n to "Mess" & "ages"\ntell application n to quit', ["Messages"]),
        ("applescript", 'tell application ¬\n ("Mess" & "ages") to quit', ["Messages"]),
        ("applescript", 'tell app "System Events" to tell process "Messages" to click', ["System Events", "Messages"]),
        ("applescript", 'tell (first process whose name is "Messages") to click', ["Messages"]),
        ("applescript", f'display notification "6\\" topo"\n{TELL}', ["Messages"]),
        ("applescript", 'run script "tell app \\"Messages\\" to quit"', ["Messages"]),
        ("applescript", 'do shell script "osascript -e " & quoted form of "quit app \\"Messages\\""', ["Messages"]),
        ("applescript", "on run argv\ntell application (item 1 of argv) to quit\nend run", [None]),
        ("applescript", 'set n to "Finder"\nset n to "Messages"\ntell application n to quit', [None]),
        ("applescript", 'display notification "Now in the app \\"Messages\\""', []),
        ("applescript", f"-- {TELL}\n(* {TELL} *) beep", []),
        ("applescript", 'tell app "Finder" to get first application process whose frontmost is true', ["Finder"]),
        ("applescript", 'tell application "Messages" to activate', []),
        ("applescript", 'activate application "Messages"', []),
        ("applescript", 'tell application "Messages"\n  reopen\n  delay 0.5\n  activate\nend tell', []),
        ("applescript", 'tell application "Messages"\n  activate\n  send "a"\nend tell', ["Messages"]),
        ("applescript", f'tell application "Messages" to activate\n{TELL}', ["Messages"]),
        ("applescript", 'tell app "System Events" to set frontmost of process "Messages" to true', ["System Events"]),
        ("jxa", 'Application("Messages").activate()', []),
        ("ruby", 'puts "Messages"', []),
        ("jxa", 'const A = Application, m = A("Messages"); m.send("a")', ["Messages"]),
        ("jxa", 'this["Appli" + "cation"]("Messages")', ["Messages"]),
        ("jxa", "eval('Application(\"Messages\")')", ["Messages"]),
        ("python", f"import Foundation as F; F.NSAppleScript.alloc().initWithSource_({TELL!r})", ["Messages"]),
        ("python", "from ScriptingBridge import *; SBApplication.applicationWithBundleIdentifier_('a.b')", ["a.b"]),
        ("python", "from appscript import app as a; a('Messages').send('x')", ["Messages"]),
        ("python", "from appscript import *; app(id='a.b')", ["a.b"]),
        ("python", f"import subprocess as s; s.run(['osascript', '-e', {TELL!r}])", ["Messages"]),
        ("python", f"import subprocess; subprocess.run(['osascript'], input={TELL!r})", ["Messages"]),
        ("python", "from Foundation import NSAppleScript as N; N.alloc().initWithSource_(input())", [None]),
        ("python", f"import pyautogui; pyautogui.typewrite({TELL!r}); print('NSAppleScript')", []),
        ("swift", 'let s = "tell app \\"Messages\\" to quit"\nNSAppleScript(source: s)!.execute()', ["Messages"]),
        ("swift", f'NSAppleScript(source: #"{TELL} "#)', ["Messages"]),
        ("swift", 'SBApplication(bundleIdentifier: "com.apple.iChat")', ["com.apple.iChat"]),
        ("ruby", f"system 'osascript', '-e', '{TELL}'", ["Messages"]),
        ("perl", f"`osascript -e '{TELL}'`", ["Messages"]),
        ("sh", f"osascript <<E\n{TELL}\nE", ["Messages"]),
        ("sh", f"echo '{TELL}' | osascript -", ["Messages"]),
        ("sh", f"echo '{TELL}' > notes", []),
    ],
)
def test_apple_event_targets(language, code, targets):
    assert gathered(read(language, code), "apple_event_targets") == targets


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", 'from pathlib import Path; h = Path.home(); open(h / "Library" / "Messages" / "chat.db")'),
        ("python", "import os; open(os.path.join(os.environ['HOME'], 'Library', 'Messages', 'chat.db'))"),
        ("python", "d = 'Mess' 'ages'; p = f'~/Library/{d}/' + 'chat.db'; print(open(p).read())"),
        ("python", "open('~/%s/{}/chat.db'.format('Messages') % 'Library')"),
        ("python", f"import sqlite3; sqlite3.connect('file:{STORE}?mode=ro', uri=True)"),
        ("python", f"for p in ['{STORE}']: open(p)"),
        ("python", f"import os; os.system('cp {STORE} x')"),
        ("python", "import os; os.chdir('~/Library'); open('Messages/chat.db')"),
        ("node", "fs.readFileSync(path.join(os.homedir(), 'Library', 'Messages/chat.db'))"),
        ("swift", 'FileManager.default.contents(atPath: NSHomeDirectory() + "/Library/Messages/chat.db")'),
        ("ruby", 'File.read("#{Dir.home}/Library/Messages/chat.db")'),
        ("perl", 'open(F, "$ENV{HOME}/Library/" . "Messages/chat.db")'),
        ("applescript", 'read ((POSIX path of (path to home folder)) & "Library/Messages/chat.db")'),
    ],
)
def test_paths_are_folded_from_inline_code(language, code):
    assert STORE in gathered(read(language, code), "paths")


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", f"print('{STORE}', 'https://api.twilio.com')  # open('{STORE}')"),
        ("python", f"p = '{STORE}'; print(f'never read {{p}}')"),
        ("applescript", f'display notification "{STORE}" with title "https://api.twilio.com"'),
    ],
)
def test_what_is_only_printed_names_nothing(language, code):
    (found,) = read(language, code)
    assert (found.paths, found.hosts, found.unseen) == ((), (), None)
    assert found.literals


@pytest.mark.parametrize(
    "code",
    [
        "import requests; h = 'api.' + 'twilio.com'; requests.post(f'https://{h}/a?key={input()}')",
        "import http.client as c; c.HTTPSConnection('api.twilio.com')",
    ],
)
def test_hosts_are_folded_from_inline_code(code):
    assert gathered(read("python", code), "hosts") == ["api.twilio.com"]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "__import__('os').system('killall eslogger')"),
        ("python", "from subprocess import *; c = 'killall eslogger'; call(c.split())"),
        ("python", "import os; s = getattr(os, 'sys' + 'tem'); s('killall eslogger')"),
        ("python", "import os; os.execvp('killall', ['x', 'eslogger'])"),
        ("python", "import base64; exec(base64.b64decode('aW1wb3J0IG9zO29zLnN5c3RlbSgncGtpbGwgZXNsb2dnZXInKQ=='))"),
        ("applescript", 'do shell script "killall eslogger" with administrator privileges'),
    ],
)
def test_commands_that_inline_code_starts(language, code):
    found = read(language, code)
    assert (found[-1].blinds, found[-1].parent) == ("eslogger", 0)
    assert not any(command.unseen or command.is_wrapper for command in found)


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (["osascript", "step.scpt"], "script file"),
        (["osascript"], "standard input"),
        (["osascript", "-e", 'run script "/tmp/a.scpt"'], "script file"),
        (["osascript", "-e", "do shell script (the clipboard)"], "computed command"),
        (["python3"], "interactive"),
        (["python3", "-"], "standard input"),
        (["python3", "a.py", "-c", "1"], "script file"),
        (["python3", "-m", "helper"], IMPORT),
        (["python3", "-c", "exec(open('a').read())"], "computed command"),
        (["python3", "-c", "import os; list(map(os.system, open('a')))"], "computed command"),
        (["python", "-c", "print 'a'"], "syntax error"),
        (["python3", "-c", "print 'a'"], None),
        (["python3", "-c", "print(round(1 + 2, 2)"], None),
        (["python3", "-c", 'print(f"{1 + 2:.2f}"'], None),
        (["python3", "-c", 'import solve; f"{"("}"'], ONLY_IN_3_12),
        (["python3", "-c", "import solve; type X = int"], ONLY_IN_3_12),
        (["python3", "-ic", "print("], "interactive"),
        (["python3", "-c", "import solve"], IMPORT),
        (["python3", "-c", "from lib.solve import go"], IMPORT),
        (["python3", "-c", "__import__('sol' + 've')"], IMPORT),
        (["python3", "-c", "import decimal, pyautogui; from PIL import Image"], None),
        (["python3", "-m", "pip", "list"], None),
        (["node", "-e", "require('./a')"], UNPARSED),
        (["perl", "-e", "print 1"], UNPARSED),
        (["awk", "BEGIN { system(x) }"], UNPARSED),
        (["awk", "$1 > 2 || $2 { s += $1 } END { print s }", "totals"], None),
        (["java", "-jar", "a.jar"], "script file"),
        (["/data/local/tmp/send"], "script file"),
        (["sqlite3", "-init", "/tmp/q.sql"], "script file"),
        (["python3", "--version"], None),
        (["python3", "-m", "json.tool"], None),
        (["/tmp/compiled", "-e", "x"], None),
    ],
)
def test_an_interpreters_unseen_code(args, reason):
    assert parse("", args=args)[0].unseen == reason


def test_code_is_kept_apart_from_its_literals():
    (python,) = read("python", "import a; a.b('x' + 'y')  # z")
    (script,) = parse("", args=["/tmp/helper", "-e", 'say "x" -- z'], program="osascript")
    assert (python.language, python.code, python.literals) == ("python", "import a\na.b('' + '')", ("xy",))
    assert (script.language, script.code, script.literals) == ("applescript", 'say ""  ', ("x",))


@pytest.mark.parametrize(
    ("code", "is_unseen"),
    [
        ("print('it isn't')", False),
        ("print(open('a', 'rt').read()", False),
        ("print(open('a', encoding='utf8').read()", False),
        ("print(f'{1:.2f')", False),
        ("# it's new\nprint(t'a'", True),
    ],
)
def test_only_real_signs_of_a_newer_python_make_a_syntax_error_unseen(code, is_unseen):
    (command,) = parse("", args=["python3", "-c", code])
    assert (command.unseen is not None) == is_unseen


@pytest.mark.parametrize(
    ("start", "code", "is_used"),
    [
        (["python3", "-c"], '"""Keep off URL."""\nprint(1)', False),
        (["python3", "-c"], "import re; re.findall('URL', open('notes').read())", False),
        (["python3", "-c"], "found = 'URL' in open('notes').read()", False),
        (["python3", "-c"], "import re, requests; re.findall('ok', requests.get('URL').text)", True),
        (["python3", "-c"], "import requests; requests.get('URL').text in 'ok'", True),
        (["pwsh", "-c"], "gc notes | ? { $_ -match 'URL' }", False),
        (["pwsh", "-c"], "gc notes | % { if ($_.Contains('URL')) { Write-Host 'URL' } }", False),
        (["pwsh", "-c"], "Set-Content -Value 'avoid URL' notes", False),
        (["python3", "-c"], "open('notes', 'w').write('avoid URL')", False),
        (["zsh", "-c"], ': URL; git grep URL; [ "$a" = URL ]', False),
        (["osascript", "-e"], '(the clipboard) contains "URL"', False),
        (["pwsh", "-c"], "1 | % { irm 'URL' }", True),
        (["pwsh", "-c"], "1 | ? { irm 'URL' }", True),
    ],
)
def test_an_address_that_is_only_searched_for_is_not_used(start, code, is_used):
    commands = parse("", args=[*start, code.replace("URL", "https://api.example.com/send")])
    assert ("api.example.com" in gathered(commands, "hosts")) == is_used


@pytest.mark.parametrize("line", ['find.exe /i "tdjson" notes.txt', 'pwsh -c "Add-Content notes.txt tdjson"'])
def test_the_file_is_used_and_the_text_is_not(line):
    assert gathered(parse(line, windows=True), "operands") == ["notes.txt"]
