"""Finds where an interpreter gets its code: from its arguments, from a file or from standard input."""

import re
from dataclasses import dataclass
from itertools import pairwise

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.packages import import_python
from afteraction.collectors.commands.state import Call, Handler
from afteraction.collectors.commands.unknowns import is_known
from afteraction.collectors.commands.unparsed import read_unparsed
from afteraction.collectors.commands.wrappers import STANDARD_INPUT_NAMES
from afteraction.schemas import commands as record

_MODULES_THAT_RUN_CODE = frozenset(
    {"asyncio", "cProfile", "code", "doctest", "idlelib", "pdb", "profile", "runpy", "timeit", "trace", "unittest"}
)
# Without these, awk only filters the files that it is given, as grep does.
_AWK_REACHES_OUT = re.compile(r"system|getline|ARGV|@|(?<!\|)\|(?!\|)|print[^;}]{0,500}>")
# IDLE is an installed script, and what it opens is a prompt.
_IDLE = re.compile(r"(?i)(?:idlelib[/\\]idle\.pyw?|bin/idle[0-9.]*)$")
_SQLITE_VALUED = ("-cmd", "-init", "-separator", "-newline", "-nullvalue", "-vfs", "-mmap")


def _run_inline(call: Call, language: str, code: str, arguments: list[str]) -> None:
    call.language = language
    call.operands = arguments
    call.script_args = ["-c", *arguments]
    if language == "python" or call.program == "osascript":
        inline.run_code(call, language, code)
    else:
        read_unparsed(call, code)


def _run_file_or_input(call: Call, language: str, operands: list[str]) -> None:
    call.language = language
    if operands and operands[0] not in STANDARD_INPUT_NAMES:
        written = call.walk.written.text_for(call, operands[0])
        if written is None:
            call.run_script(operands[0])
        else:
            _run_inline(call, language, written, operands[1:])
        return
    code = call.code_from_input()
    if code is not None:
        _run_inline(call, language, code, operands[1:])
    elif call.unseen == record.INTERACTIVE and (operands or call.program == "osascript"):
        # These wait for a script on an input that the log does not show. They have no prompt.
        call.unseen = record.STANDARD_INPUT


@dataclass(frozen=True)
class _Unparsed:
    """An interpreter of a language that is not parsed. Its `code_options` take code, and `load_options` a library."""

    language: str
    code_options: tuple[str, ...]
    valued: str
    long_valued: str = ""
    load_options: tuple[str, ...] = ()

    def __call__(self, call: Call) -> None:
        args = ["-e" if word in ("-pe", "eval") and self.language == "javascript" else word for word in call.args]
        options = read_options(args[1:] if args[:1] == ["run"] else args, self.valued, self.long_valued)
        for library in options.values(*self.load_options):
            call.imports += re.findall(r"[\w-]+", library)
        if codes := options.values(*self.code_options):
            _run_inline(call, self.language, "\n".join(codes), options.operands)
        elif options.operands or not options.has("version", "v", "V", "help", "h"):
            _run_file_or_input(call, self.language, options.operands)


def _osascript(call: Call) -> None:
    options = read_options(call.args, "els")
    is_javascript = any(name.lower() == "javascript" for name in options.values("l"))
    language = "javascript" if is_javascript else "applescript"
    if options.has("e"):
        _run_inline(call, language, "\n".join(options.values("e")), options.operands)
    else:
        _run_file_or_input(call, language, options.operands)


def _python(call: Call) -> None:
    # Whatever follows the code or the module belongs to it, options too.
    for end in range(1, min(len(call.args), 32) + 1):
        options = read_options(call.args[:end], "cmWX")
        if options.operands or any(options.values("c", "m")):
            break
    else:
        end, options = len(call.args), read_options(call.args, "cmWX")
    if options.has("c"):
        _run_inline(call, "python", options.values("c")[0], call.args[end:])
    elif options.has("m"):
        module = options.values("m")[0]
        import_python(call, module)
        if call.unseen or module.partition(".")[0] in _MODULES_THAT_RUN_CODE:
            call.run_script(module)
            call.unseen = record.IMPORT
    elif _IDLE.search("".join(options.operands[:1])):
        call.language, call.unseen = "python", record.INTERACTIVE
    elif not options.has("V", "version", "h", "help"):
        _run_file_or_input(call, "python", options.operands + call.args[end:])
    if options.has("i"):
        # A prompt follows the code.
        call.unseen = record.INTERACTIVE


def _awk(call: Call) -> None:
    options = read_options(call.args, "fFv")
    if options.has("f"):
        call.run_script(options.values("f")[0])
    elif options.operands and (_AWK_REACHES_OUT.search(options.operands[0]) or not is_known(options.operands[0])):
        _run_inline(call, "awk", options.operands[0], options.operands[1:])


def _sqlite(call: Call) -> None:
    """Keeps each piece of SQL as a literal, and follows the dot-commands that run a shell or a file."""
    statements, operands = [], []
    words = iter(call.args)
    for word in words:
        option = word.removeprefix("-") if word.startswith("--") else word
        value = next(words, "") if option in _SQLITE_VALUED else ""
        if option == "-cmd":
            statements.append(value)
        elif option == "-init":
            call.run_script(value)
        elif option in ("-version", "-help"):
            return
        elif not word.startswith("-"):
            operands.append(word)
    statements += operands[1:]
    if len(operands) < 2 and call.unseen is None:
        statements.append(call.code_from_input() or "")
    call.language = "sql"
    call.operands = operands[:1]
    for statement in filter(None, statements):
        inline.add_literal(call, statement, is_used=True)
        if not is_known(statement.lstrip()[:1]):
            call.unseen = call.unseen or record.COMPUTED
        for verb, rest in re.findall(r"^[ \t]*\.(shell|system|read)[ \t]+(.*)", statement, re.MULTILINE):
            if verb == "read":
                call.run_script(rest)
            else:
                inline.start_line(call, rest)


def _runs_only_files(call: Call) -> None:
    """Reads a program whose code this package cannot follow, wherever it comes from."""
    files = [word for word in call.args if not re.match(r"-|//|/\w+(?::\w+)?$", word)]
    if files:
        call.run_script(files[0])
    elif not {"--version", "-version", "--info"} & set(call.args):
        call.unseen = record.SCRIPT_FILE if call.program == "make" else record.STANDARD_INPUT


def _java(call: Call) -> None:
    for option, value in pairwise(call.args):
        if option in ("-jar", "-cp", "-classpath", "--class-path"):
            call.run_script(value)
            return
    _runs_only_files(call)


def _build_tool(call: Call) -> None:
    if call.args[:1] in (["run"], ["test"], ["start"], ["exec"]):
        call.unseen = record.SCRIPT_FILE


_JAVASCRIPT = _Unparsed(
    "javascript", ("e", "p", "eval", "print"), "epr", "eval print require import", ("r", "require", "import")
)
_HANDLERS: dict[str, Handler] = {
    "osascript": _osascript,
    "swift": _Unparsed("swift", ("e",), "eIFL"),
    "ruby": _Unparsed("ruby", ("e",), "erICEF", load_options=("r",)),
    "perl": _Unparsed("perl", ("e", "E"), "eEIMmF", load_options=("M", "m")),
    "php": _Unparsed("php", ("r",), "rdc"),
    "lua": _Unparsed("lua", ("e",), "el"),
    "ipython": _Unparsed("ipython", ("c",), "c"),
    "rscript": _Unparsed("r", ("e",), "e"),
    "expect": _Unparsed("tcl", ("c",), "c"),
    "sqlite": _sqlite,
    "java": _java,
    **dict.fromkeys(("python", "pythonw", "py", "pyw", "pypy"), _python),
    **dict.fromkeys(("node", "nodejs", "deno", "bun", "jsc"), _JAVASCRIPT),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk),
    **dict.fromkeys(("wscript", "cscript", "mshta", "tclsh", "irb", "jshell", "make", "msbuild"), _runs_only_files),
    **dict.fromkeys(("autohotkey", "autoit", "dotnet", "npx"), _runs_only_files),
    **dict.fromkeys(("go", "cargo", "npm"), _build_tool),
}


def handler_for(name: str) -> Handler | None:
    """The reader of an interpreter, whatever version its name ends with: `python3.12`, `perl5.34`."""
    return _HANDLERS.get(name.rstrip("0123456789."))
