"""What is known while a line is being read: its variables, its streams and the commands found so far."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, Unknowns, is_known
from afteraction.collectors.commands.written_files import SHELL_SCRIPT, WrittenFiles
from afteraction.collectors.places import is_pushed
from afteraction.schemas import commands as record

MOST_CHARACTERS = 65_536
_MOST_COMMANDS = 500
_MOST_DEPTH = 24
_MOST_WORK = 2_000_000
_WORK_OF_A_STEP = 100
_CODE_VARIABLES = ("PATH", "LD_PRELOAD")


class TooComplexError(Exception):
    """A line passed a bound on size, depth or work."""


@dataclass
class Scope:
    """The state of one shell."""

    cwd: str | None = None
    parent: int | None = None
    on_phone: bool = False
    windows: bool = False
    depth: int = 0
    variables: dict[str, str] = field(default_factory=dict)
    positional: list[str] | None = None
    """`$0`, `$1` and so on, where they are known."""
    is_conditional: bool = False
    """What is being read may not run."""

    def copy(self) -> "Scope":
        """A subshell's scope, whose changes do not come back."""
        return replace(self, variables=dict(self.variables))

    def doubt_new(self, before: Mapping[str, str]) -> None:
        """Makes unknown the variables that a branch has set for the first time, now that the branch is over."""
        for name in self.variables.keys() - before.keys():
            if is_known(self.variables[name]):
                self.variables[name] = ANY_UNKNOWN

    def assign(self, name: str, value: str) -> None:
        """Sets a variable. One that may or may not have been changed is unknown."""
        if self.is_conditional and self.variables.get(name, value) != value and is_known(value):
            value = ANY_UNKNOWN
        self.variables[name] = value


@dataclass(frozen=True)
class Streams:
    """Where a command's input comes from, and the files that it is redirected to or from."""

    stdin: str | None = None
    stdin_file: str | None = None
    is_piped: bool = False
    redirects: tuple[str, ...] = ()

    def redirected(self, path: str, *, is_input: bool) -> "Streams":
        """The streams with one more file to read or write."""
        redirects = (*self.redirects, path)
        return Streams(stdin_file=path, redirects=redirects) if is_input else replace(self, redirects=redirects)


@dataclass
class Call:
    """A command while it is being read. Its strings may hold the marks of unknown values."""

    walk: "Walk"
    scope: Scope
    streams: Streams
    index: int
    cwd: str | None
    program: str | None
    path: str
    args: list[str]
    raw_args: str | None = None
    """On Windows, the arguments before they were split. cmd.exe reads them in its own way."""
    output: str | None = None
    is_wrapper: bool = False
    unseen: str | None = None
    script: str | None = None
    language: str | None = None
    code: str | None = None
    literals: list[str] = field(default_factory=list)
    used_literals: list[str] = field(default_factory=list)
    script_args: list[str] = field(default_factory=list)
    targets: list[str | None] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    operands: list[str] | None = None
    """The words that may name paths and hosts, where these are not simply its arguments."""

    def inner_scope(self) -> Scope:
        """The scope of what this command starts."""
        scope = self.scope.copy()
        scope.cwd = self.cwd
        scope.parent = self.index
        scope.depth += 1
        scope.positional = None
        return scope

    def inner_streams(self) -> Streams:
        """The input that this command hands on. Its redirections stay its own."""
        return replace(self.streams, redirects=())

    def wrap(self, words: list[str], scope: Scope | None = None) -> None:
        """Records that this command only runs another."""
        if words:
            self.is_wrapper = True
            self.operands = []
            self.output = self.walk.run(words, scope or self.inner_scope(), self.inner_streams())

    def wrap_code(self, dialect: str, code: str, scope: Scope | None = None, streams: Streams | None = None) -> None:
        """Records that this command only runs a line of shell code."""
        self.is_wrapper = True
        self.operands = []
        if not is_known(code):
            self.unseen = self.unseen or record.COMPUTED
        self.output = self.walk.read(dialect, code, scope or self.inner_scope(), streams or self.inner_streams())

    def run_script(self, path: str) -> None:
        """Records that this command runs a file."""
        self.unseen = record.SCRIPT_FILE
        self.script = path

    def run_shell_script(self, words: list[str], scope: Scope | None = None) -> None:
        """Records that this command runs a file of shell code, which is read if the line itself wrote it."""
        code = self.walk.written.text_for(self, words[0])
        if code is None:
            self.run_script(words[0])
            return
        self.script = words[0]
        scope = scope or self.inner_scope()
        scope.positional = words
        self.wrap_code("posix", code, scope)

    def run_by_name(self) -> None:
        """Records that this command's own program is a script."""
        if "/" in self.path and SHELL_SCRIPT.match(self.walk.written.text_for(self, self.path) or "#!"):
            self.run_shell_script([self.path, *self.args])
        else:
            self.run_script(self.path)

    def code_from_input(self) -> str | None:
        """The code on standard input. Where the line does not show it, records why."""
        stdin = self.streams.stdin
        if self.streams.stdin_file is not None:
            self.run_script(self.streams.stdin_file)
        elif stdin is None:
            self.unseen = record.INTERACTIVE
        elif not is_known(stdin):
            self.unseen = record.STANDARD_INPUT
            if len(stdin.strip()) == 1:
                return None
        return stdin


Handler = Callable[[Call], None]
Reader = Callable[["Walk", str, Scope, Streams], str]
Language = Callable[[Call, str], None]


def _pushed_code(scope: Scope) -> str | None:
    """A pushed file or folder from which the environment makes a phone's programs take their code."""
    for name in _CODE_VARIABLES:
        first = scope.variables.get(name, "").partition(":")[0]
        if is_pushed(first, None):
            return first
    return None


@contextmanager
def _unseen_on_failure(call: Call) -> Iterator[None]:
    """Keeps a failure to the one command, so that the rest of the line is still read."""
    try:
        yield
    except (TooComplexError, RecursionError):
        raise
    except Exception:  # noqa: BLE001 - the agent writes the code, and can find whatever a parser fails on
        call.unseen = call.unseen or record.TOO_COMPLEX


class Walk:
    """Collects the commands of one line, within bounds."""

    def __init__(
        self,
        handler_for: Callable[[str], Handler | None],
        readers: Mapping[str, Reader],
        languages: Mapping[str, Language],
    ) -> None:
        self.calls: list[Call] = []
        self.unknowns = Unknowns()
        self.written = WrittenFiles()
        self.renamed: dict[str, str] = {}
        """The real names of programs that run under another, by the word that starts them."""
        self.quotes_were_lost = False
        """The line may be an argument list joined by spaces, so `sh -c` takes all that follows."""
        self._handler_for = handler_for
        self._readers = readers
        self._languages = languages
        self._work = 0

    def spend(self, text: str = "") -> str:
        """Counts one step that produced `text`, and returns the text."""
        self.afford(len(text))
        return text

    def afford(self, characters: int) -> None:
        """Counts one step before it builds a text of this length."""
        self._work += _WORK_OF_A_STEP + characters
        if self._work > _MOST_WORK or characters > MOST_CHARACTERS:
            raise TooComplexError

    def interpret(self, call: Call, language: str, code: str) -> None:
        """Reads inline code, and records what it does on the command that runs it."""
        with _unseen_on_failure(call):
            self._languages[language](call, self.spend(code))

    def read(self, dialect: str, code: str, scope: Scope, streams: Streams) -> str:
        """Reads shell code, and returns what it prints."""
        if scope.depth > _MOST_DEPTH:
            raise TooComplexError
        return self._readers[dialect](self, self.spend(code), scope, streams)

    def run(self, words: list[str], scope: Scope, streams: Streams, raw_args: str | None = None) -> str:
        """Records one simple command and all that it starts, and returns what it prints."""
        if len(self.calls) >= _MOST_COMMANDS or scope.depth > _MOST_DEPTH:
            raise TooComplexError
        # Each word may become a path that starts with the working folder.
        self._work += len(scope.cwd or "") * len(words)
        self.afford(sum(map(len, words)) + len(words) - 1)
        name = record.program_name(self.renamed.get(words[0], words[0]))
        call = self.add(name, words, scope, streams)
        call.raw_args = raw_args
        is_pattern = name not in ("[", "[[", "?") and any(character in name for character in "*?[")
        if is_pattern or not is_known(name):
            call.program = None
            call.unseen = record.COMPUTED
        elif handler := self._handler_for(name):
            with _unseen_on_failure(call):
                handler(call)
            # A pushed file may only have the name of a tool. One that takes code or a command is read as that tool.
            if is_pushed(words[0], None) and not (call.language or call.is_wrapper or call.unseen):
                call.run_script(words[0])
        elif "/" in words[0] and (self._was_written(words[0]) or is_pushed(words[0], scope.cwd)):
            call.run_by_name()
        if pushed := _pushed_code(scope):
            call.run_script(pushed)
        if call.output is None:
            return self.unknowns.add(f"$({' '.join(words)})", (call.index,))
        return self.spend(call.output)

    def _was_written(self, path: str) -> bool:
        """Whether the line itself filled this file, which then is no installed program."""
        for call in self.calls[:-1]:
            files = [*call.streams.redirects, *(call.args[:8] if call.program in ("tee", "chmod") else ())]
            if path in files or path.removeprefix("./") in files:
                return True
        return False

    def add(self, program: str | None, words: list[str], scope: Scope, streams: Streams) -> Call:
        """Records a command without looking into it."""
        call = Call(self, scope, streams, len(self.calls), scope.cwd, program, words[0], words[1:])
        self.calls.append(call)
        return call

    def add_unseen(self, reason: str, scope: Scope) -> None:
        """Records that part of the line could not be read."""
        self.add(None, [ANY_UNKNOWN], scope, Streams()).unseen = reason
