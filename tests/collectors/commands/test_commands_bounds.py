import random
import subprocess
import sys

import pytest

from afteraction.collectors.commands import parse

PIECES = [
    *"'\"`\\$(){}[]<>|&;#%^!@*?=,.:/+-~\n\t\0 \ud800\U000f0001\u00b2\u00e9",
    *("sh -c ", "eval ", "echo ", "printf ", "xargs ", "-I", "su ", "env ", "adb shell ", "cd ", "kill ", "curl "),
    *("for a in ", "; do ", "; done", "if ", "f() ", "<<E\n", "\nE\n", "$(", "${a", "a=", "$a", "base64 -d", "1"),
    *("cmd /c ", "powershell ", "-e ", "iex ", "start ", "set ", " -f ", " -join ", "[char]", "::", "foreach ("),
    *("tell app ", "do shell script ", "Application", "system", "exec(", "os.system(", "import os;", "'a'", '"b"'),
    *("http://", "file:", "sqlite3 ", "content ", "find -exec ", "\\x", "\\ud800", "path.join(", "NSAppleScript"),
]
STARTS = [
    *(["osascript", "-e"], ["osascript", "-l", "JavaScript", "-e"], ["python", "-c"], ["swift", "-e"]),
    *(["ruby", "-e"], ["perl", "-e"], ["php", "-r"], ["awk"], ["powershell", "-c"], ["cmd", "/c"], ["cat"]),
]


def test_no_line_raises_or_gives_text_that_cannot_be_stored():
    chance = random.Random(7)
    for _ in range(1500):
        line = "".join(chance.choices(PIECES, k=chance.randint(1, 14)))
        for found in (parse(line), parse(line, windows=True), parse("", args=[*chance.choice(STARTS), line], cwd="/a")):
            for index, command in enumerate(found):
                assert command.parent is None or command.parent < index
                assert command.program is not None or command.unseen
                texts = [*command.args, *command.paths, *command.literals, *command.hosts, command.code or ""]
                assert "".join(texts).encode().decode() == "".join(texts)


@pytest.mark.parametrize(
    "args",
    [
        ["sh", "-c", "a" * 100_000],
        ["sh", "-c", "id;" * 5000],
        ["sh", "-c", "$(" * 3000 + "id" + ")" * 3000],
        ["sh", "-c", "a=xx;" + "a=$a$a;" * 60],
        ["sh", "-c", "echo " + "{a,b}" * 60],
        ["sh", "-c", "a='eval $a'; eval $a"],
        ["sh", "-c", "cat <<E " * 400],
        ["sh", "-c", "cat <<" + "E" * 1015 + "\na\n"],
        ["sudo"] * 100 + ["id"],
        ["powershell", "-c", "(" * 5000],
        ["powershell", "-c", "$a='xx';" + "$a=$a+$a;" * 60],
        ["cmd", "/c", "for %a in (1 2 3 4) do " * 30 + "dir"],
        ["python", "-c", "a0='x';" + "".join(f"a{n + 1}=a{n}+a{n};" for n in range(60))],
        ["osascript", "-e", "run script " + "(" * 5000],
    ],
    ids=lambda args: " ".join(args)[:30],
)
def test_past_a_bound_a_command_is_unseen(args):
    assert parse("", args=args)[-1].unseen == "too large or too deep"


def test_characters_beyond_ascii_come_through_the_grammar():
    (found,) = parse("input text {\U0010fffd.. caf\u00e9' \U0001f600' \"\x01000041\"")
    assert found.args == ("text", "{\U0010fffd..", "caf\u00e9 \U0001f600", "\x01000041")


def test_plain_lines_do_not_load_the_shell_grammar():
    code = "import sys; from afteraction.collectors.commands import parse; parse('input tap 1 2'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "afteraction.collectors.commands" in loaded
    assert "tree_sitter" not in loaded
