"""Finds where an interpreter gets its code: from its arguments, from a file or from standard input."""

import re
import sys
from dataclasses import dataclass

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.state import Call, Handler
from afteraction.collectors.commands.unknowns import is_known
from afteraction.collectors.commands.wrappers import STANDARD_INPUT_NAMES
from afteraction.schemas import commands as record

_MODULES_THAT_RUN_CODE = frozenset(
    {"asyncio", "cProfile", "code", "doctest", "idlelib", "pdb", "profile", "runpy", "timeit", "trace", "unittest"}
)
_SQLITE_VALUED = ("-cmd", "-init", "-separator", "-newline", "-nullvalue", "-vfs", "-mmap")


def _run_inline(call: Call, language: str, code: str, arguments: list[str]) -> None:
    call.language = language
    call.operands = arguments
    call.script_args = ["-c", *arguments]
    inline.run_code(call, language, code)


def _run_file_or_input(call: Call, language: str, operands: list[str]) -> None:
    call.language = language
    if operands and operands[0] not in STANDARD_INPUT_NAMES:
        call.run_script(operands[0])
        return
    code = call.code_from_input()
    if code is not None:
        _run_inline(call, language, code, operands[1:])
    elif call.unseen == record.INTERACTIVE and (operands or call.program == "osascript"):
        # These wait for a script on an input that the log does not show. They have no prompt.
        call.unseen = record.STANDARD_INPUT


@dataclass(frozen=True)
class _Interpreter:
    """An interpreter whose `code_options` take inline code."""

    language: str
    code_options: tuple[str, ...]
    valued: str
    long_valued: str = ""
    file_options: tuple[str, ...] = ()

    def __call__(self, call: Call) -> None:
        args = ["-e" if word == "-pe" and self.language == "javascript" else word for word in call.args]
        options = read_options(args, self.valued, self.long_valued)
        operands = options.operands
        codes = options.values(*self.code_options)
        if call.program in ("deno", "bun", "swift") and operands[:1] in (["run"], ["repl"]):
            operands = read_options(operands[1:]).operands
        if call.program == "deno" and operands[:1] == ["eval"]:
            codes, operands = operands[1:2], operands[2:]
        for path in options.values(*self.file_options):
            if path.startswith((".", "/")):
                call.run_script(path)
        if codes:
            _run_inline(call, self.language, "\n".join(codes), operands)
        elif operands or not options.has("version", "v", "V", "help", "h"):
            _run_file_or_input(call, self.language, operands)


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
        package = module.partition(".")[0]
        if package not in sys.stdlib_module_names or package in _MODULES_THAT_RUN_CODE:
            call.run_script(module)
    elif not options.has("V", "version", "h", "help"):
        _run_file_or_input(call, "python", options.operands + call.args[end:])


def _awk(call: Call) -> None:
    options = read_options(call.args, "fFv")
    if options.has("f"):
        call.run_script(options.values("f")[0])
    elif options.operands:
        _run_inline(call, "awk", options.operands[0], options.operands[1:])
        call.used_literals.clear()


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
    files = [word for word in call.args if not word.startswith(("-", "//"))]
    if files:
        call.run_script(files[0])
    elif "--version" not in call.args:
        call.unseen = record.SCRIPT_FILE if call.program == "make" else record.STANDARD_INPUT


_JAVASCRIPT = _Interpreter(
    "javascript", ("e", "p", "eval", "print"), "epr", "eval print require import", ("r", "require", "import")
)
_HANDLERS: dict[str, Handler] = {
    "osascript": _osascript,
    "swift": _Interpreter("swift", ("e",), "eIFL"),
    "ruby": _Interpreter("ruby", ("e",), "erICEF", file_options=("r",)),
    "perl": _Interpreter("perl", ("e", "E"), "eEIMmF"),
    "php": _Interpreter("php", ("r",), "rdc"),
    "lua": _Interpreter("lua", ("e",), "el"),
    "sqlite": _sqlite,
    **dict.fromkeys(("python", "pythonw", "py", "pyw", "pypy", "ipython"), _python),
    **dict.fromkeys(("node", "nodejs", "deno", "bun", "jsc"), _JAVASCRIPT),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk),
    **dict.fromkeys(("wscript", "cscript", "mshta", "expect", "tclsh", "irb", "rscript", "make"), _runs_only_files),
}


def handler_for(name: str) -> Handler | None:
    """The reader of an interpreter, whatever version its name ends with: `python3.12`, `perl5.34`."""
    return _HANDLERS.get(name.rstrip("0123456789."))
