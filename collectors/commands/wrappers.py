"""Programs that run other commands: shells, `sudo` and its like, `xargs`, `find` and `adb`."""

import re
import shlex
from dataclasses import dataclass

from afteraction.collectors.commands.locations import normalised_path
from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.state import Call, Handler, Scope, Streams
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known
from afteraction.schemas import commands as record

SHELLS = ("sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "fish", "csh", "tcsh")
STANDARD_INPUT_NAMES = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class _Prefix:
    """A program whose options and first `skips` operands are followed by the command that it runs."""

    valued: str = ""
    long_valued: str = ""
    skips: int = 0

    def __call__(self, call: Call) -> None:
        options = read_options(call.args, self.valued, self.long_valued)
        call.wrap(options.operands[self.skips :])
        if call.is_wrapper:
            call.operands = [value for _, value in options.given if "/" in value]


def _shell(call: Call) -> None:
    args = [f"-{word[1:]}" if word in ("+o", "+e", "+x") else word for word in call.args]
    options = read_options(args, "oO", "rcfile init-file")
    operands = options.operands
    # A lone dash before a file ends the options, as in `#!/bin/sh -`.
    if operands[:1] == ["-"]:
        operands = operands[1:] or operands
    if options.has("version", "help", "n"):
        return
    if options.has("c") and operands:
        scope = call.inner_scope()
        scope.positional = operands[1:] or ["sh"]
        is_cut_up = call.walk.quotes_were_lost and " " not in operands[0]
        call.wrap_code("posix", " ".join(operands) if is_cut_up else operands[0], scope)
    elif operands and not options.has("s") and operands[0] not in STANDARD_INPUT_NAMES:
        call.run_shell_script(operands)
    else:
        _shell_on_input(call)


def _shell_on_input(call: Call, scope: Scope | None = None) -> None:
    code = call.code_from_input()
    if code is not None:
        call.wrap_code("posix", code, scope, Streams())


def _in_same_shell(call: Call) -> Scope:
    scope = call.inner_scope()
    scope.variables = call.scope.variables
    scope.positional = call.scope.positional
    return scope


def _eval(call: Call) -> None:
    scope = _in_same_shell(call)
    call.wrap_code("posix", " ".join(call.args), scope)
    call.scope.cwd = scope.cwd


def _source(call: Call) -> None:
    if call.args and call.args[0] in STANDARD_INPUT_NAMES:
        _shell_on_input(call, _in_same_shell(call))
    elif call.args:
        call.run_shell_script(call.args, _in_same_shell(call))


def _trap(call: Call) -> None:
    operands = read_options(call.args).operands
    if len(operands) > 1 and operands[0] != "-":
        call.wrap_code("posix", operands[0])


def _command(call: Call) -> None:
    options = read_options(call.args)
    if options.has("v", "V"):
        call.operands = []
        call.output = " ".join(options.operands)
        return
    scope = _in_same_shell(call)
    call.wrap(options.operands, scope)
    call.scope.cwd = scope.cwd


def _su(call: Call) -> None:
    """Reads both `su [user] -c CODE` and Android's `su USER PROGRAM ARGS`."""
    words = list(call.args)
    has_user = False
    while words:
        word = words.pop(0)
        if re.fullmatch("-[lmp]*c|--command", word):
            call.wrap_code("posix", " ".join(words))
            return
        if word.startswith("--command="):
            call.wrap_code("posix", word.partition("=")[2])
            return
        if word in ("-s", "--shell", "-g", "-G", "-u"):
            has_user = has_user or word == "-u"
            del words[:1]
        elif not word.startswith("-") and has_user:
            call.wrap([word, *words])
            return
        elif not word.startswith("-"):
            has_user = True
    _shell_on_input(call)


def _with_variables(call: Call, words: list[str], folders: list[str]) -> None:
    scope = call.inner_scope()
    values = []
    while words and (words[0] == "-" or _ASSIGNMENT.match(words[0])):
        name, _, value = words.pop(0).partition("=")
        scope.variables[name] = value
        values.append(value)
    for folder in folders:
        scope.cwd = normalised_path(folder, scope.cwd)
    call.wrap(words, scope)
    call.operands = values + folders


def _env(call: Call) -> None:
    options = read_options(call.args, "uCSP", "unset chdir split-string")
    if options.has("S", "split-string"):
        call.wrap_code("posix", " ".join([*options.values("S", "split-string"), shlex.join(options.operands)]))
    else:
        _with_variables(call, options.operands, options.values("C", "chdir"))


def _sudo(call: Call) -> None:
    options = read_options(call.args, "ugCDhpRrTtU", "user group chdir host prompt")
    if options.has("l", "list", "e", "edit"):
        return
    if options.has("s", "i", "shell", "login") and not options.operands:
        _shell_on_input(call)
    else:
        _with_variables(call, options.operands, options.values("D", "chdir"))


def _xargs(call: Call) -> None:
    options = read_options(call.args, "aIJnPLsEdRS", "arg-file max-args max-procs delimiter")
    stdin = call.streams.stdin
    if stdin is None or options.has("a", "arg-file", "d", "delimiter"):
        stdin = ANY_UNKNOWN
    words = options.operands or ["echo"]
    placeholders = options.values("I", "J") + ["{}"] * options.has("i", "replace")
    rounds = []
    if placeholders and placeholders[0]:
        for line in stdin.strip().splitlines():
            call.walk.afford(len(line) * " ".join(words).count(placeholders[0]) + len(words))
            rounds.append([word.replace(placeholders[0], line) for word in words])
    elif options.has("0", "null"):
        rounds.append(words + stdin.rstrip("\0").split("\0"))
    else:
        rounds.append(words + re.sub("['\"]", "", stdin).split())
    call.is_wrapper = True
    call.operands = options.values("a", "arg-file")
    call.output = "".join(call.walk.run(words, call.inner_scope(), Streams()) for words in rounds)


def _find(call: Call) -> None:
    if call.scope.windows and not any(word.startswith("-") for word in call.args):
        # Windows' own find searches files for a text, as findstr does.
        return
    found = call.walk.unknowns.add("{}", (call.index,))
    call.operands = []
    words = iter(call.args)
    for word in words:
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            command = []
            for part in words:
                if part in (";", "+"):
                    break
                command.append(part.replace("{}", found))
            if command:
                call.walk.run(command, call.inner_scope(), Streams())
        elif word in ("-name", "-iname", "-path", "-ipath", "-regex", "-type", "-printf"):
            next(words, None)
        else:
            call.operands.append(word)


def _watch(call: Call) -> None:
    call.wrap_code("posix", " ".join(read_options(call.args, "n", "interval").operands))


def _script(call: Call) -> None:
    """Reads `script` and `flock`, which take a file and then either a command or `-c CODE`."""
    before = read_options(call.args, "ctwE", "command timeout")
    after = read_options(before.operands[1:], "c", "command")
    codes = before.values("c", "command") + after.values("c", "command")
    if codes:
        call.wrap_code("posix", codes[0])
    else:
        call.wrap(after.operands)
    call.operands = before.operands[:1]


def _launchctl(call: Call) -> None:
    verb, *rest = call.args or [""]
    if verb in ("asuser", "bsexec"):
        call.wrap(rest[1:])
    elif verb == "submit":
        call.wrap(read_options(rest, "lpoe").operands)


def _ssh(call: Call) -> None:
    operands = read_options(call.args, "BbcDEeFIiJLlmOopQRSWw").operands
    if len(operands) > 1:
        call.walk.read("posix", " ".join(operands[1:]), call.inner_scope(), call.inner_streams())
        call.operands = call.args[: 1 - len(operands)]


def _adb(call: Call) -> None:
    verb, *rest = read_options(call.args, "stHPL", "one-device").operands or [""]
    if verb.startswith("wait-for-") and rest:
        verb, *rest = rest
    phone = Scope(parent=call.index, on_phone=True, depth=call.scope.depth + 1)
    if verb == "logcat":
        call.wrap(["logcat", *rest], phone)
    elif verb in ("shell", "exec-out", "exec-in"):
        words = read_options(rest, "e").operands
        if words:
            # adb joins its arguments with spaces, so the desktop's own quotes never reach the phone.
            call.wrap_code("posix", " ".join(words), phone)
        else:
            _shell_on_input(call, phone)


def _stored_automation(call: Call) -> None:
    if call.program != "shortcuts" or "run" in call.args[:1] or not is_known("".join(call.args[:1])):
        call.unseen = record.STORED_AUTOMATION


def _open(call: Call) -> None:
    for word in call.args:
        if word.lower().startswith(("shortcuts://run-shortcut", "shortcuts://x-callback-url/run-shortcut")):
            call.unseen = record.STORED_AUTOMATION
        elif word.lower().endswith((".command", ".tool", ".workflow")):
            call.run_script(word)


def _arch(call: Call) -> None:
    words = list(call.args)
    while words and words[0].startswith("-"):
        del words[: 2 if words[0] in ("-arch", "-e", "-d") else 1]
    call.wrap(words)


def _project_runner(call: Call) -> None:
    """Reads `uv run` and its like, which start a command inside a project's environment."""
    if call.args[:1] == ["run"]:
        call.wrap(read_options(call.args[1:], "np", "with python name project directory extra").operands)


def _tmux(call: Call) -> None:
    verb, *rest = read_options(call.args, "LSf").operands or ["new"]
    words = read_options(rest, "censtxyF").operands
    if verb.startswith("send"):
        call.wrap_code("posix", " ".join("\n" if word in ("Enter", "C-m") else word for word in words))
    elif verb.startswith(("new", "split", "run")) and len(words) == 1:
        call.wrap_code("posix", words[0])
    elif verb.startswith(("new", "split")):
        call.wrap(words or ["sh"])


def _at(call: Call) -> None:
    if call.streams.stdin is not None:
        _shell_on_input(call)
    for path in read_options(call.args, "fqt").values("f"):
        call.run_script(path)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(SHELLS, _shell),
    # A login shell's name starts with a dash.
    **dict.fromkeys((f"-{shell}" for shell in SHELLS), _shell),
    **dict.fromkeys(("nohup", "setsid", "toybox", "busybox", "toolbox", "coproc", "noglob", "unbuffer"), _Prefix()),
    **dict.fromkeys(("timeout", "gtimeout"), _Prefix("sk", "signal kill-after", skips=1)),
    **dict.fromkeys(("chroot", "taskset", "chrt", "runcon"), _Prefix(skips=1)),
    "run-as": _Prefix(skips=1),
    "exec": _Prefix("a"),
    "time": _Prefix("fo", "format output"),
    "nice": _Prefix("n", "adjustment"),
    "ionice": _Prefix("cn"),
    "stdbuf": _Prefix("ioe"),
    "caffeinate": _Prefix("tw"),
    "doas": _Prefix("uC"),
    "pkexec": _Prefix("", "user"),
    "nsenter": _Prefix("t", "target"),
    "unshare": _Prefix(),
    "logwrapper": _Prefix(),
    "strace": _Prefix("abeEIoOpPsSuX"),
    "sandbox-exec": _Prefix("fnpD"),
    "xcrun": _Prefix("", "sdk toolchain"),
    "arch": _arch,
    "command": _command,
    "builtin": _command,
    "eval": _eval,
    "source": _source,
    ".": _source,
    "trap": _trap,
    "su": _su,
    "runuser": _su,
    "sudo": _sudo,
    "env": _env,
    "xargs": _xargs,
    "find": _find,
    "watch": _watch,
    "script": _script,
    "flock": _script,
    "launchctl": _launchctl,
    "at": _at,
    "tmux": _tmux,
    "screen": _Prefix("ScehpTt"),
    **dict.fromkeys(("uv", "poetry", "pipenv", "conda"), _project_runner),
    "ssh": _ssh,
    "adb": _adb,
    "shortcuts": _stored_automation,
    "automator": _stored_automation,
    "script editor": _stored_automation,
    "open": _open,
}
