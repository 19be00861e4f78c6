"""One simple command of a logged line, and the reasons why a command may be unseen."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from afteraction.schemas.values import base_name

SCRIPT_FILE = "script file"
STANDARD_INPUT = "standard input"
INTERACTIVE = "interactive"
COMPUTED = "computed command"
STORED_AUTOMATION = "stored automation"
SYNTAX_ERROR = "syntax error"
TOO_COMPLEX = "too large or too deep"
IMPORT = "import of a module that is not well known"
OWN_FILE = "file of the agent's own"
UNPARSED = "language that is not parsed"


@dataclass(frozen=True)
class Command:
    """A program with its arguments, as it would run. Indexes count within the result of `parse`."""

    program: str | None
    """The base name in lower case, without `.exe`. None if it is computed."""
    args: tuple[str, ...] = ()
    """Unquoted, with variables substituted. A part that is not known keeps its spelling."""
    is_resolved: bool = True
    """Every word is known."""
    is_wrapper: bool = False
    """It only runs the commands whose parent it is."""
    parent: int | None = None
    on_phone: bool = False
    """It runs through `adb shell`."""
    is_piped: bool = False
    """It reads the previous command's output."""
    fed_by: tuple[int, ...] = ()
    """The commands whose unknown output is in its arguments or its input."""
    redirects: tuple[str, ...] = ()
    """The files that it reads or writes by redirection."""
    unseen: str | None = None
    """Why it runs code that the line does not show."""
    script: str | None = None
    """The file that holds the unseen code."""
    is_interactive: bool = False
    """It is a shell or an interpreter that was started with no code at all."""
    language: str | None = None
    code: str | None = None
    """Its inline code, with literals and comments blanked."""
    literals: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """The paths that it names, normalised. A part that is not known is `*`."""
    hosts: tuple[str, ...] = ()
    apple_event_targets: tuple[str | None, ...] = ()
    """The applications that its inline code does more to than bring forward. None is one that is computed."""
    blinds: str | None = None
    injects_input: bool = False
    sms_action: str | None = None
    sms_box: str | None = None
    script_path: str | None = None
    """`script`, normalised, where that file is all the code that it runs."""
    imports: tuple[str, ...] = ()
    """The libraries that its code loads. In a language that is not parsed, every word that could name one."""
    operands: tuple[str, ...] = ()
    """The arguments and strings that it uses, without those that it only prints or searches for."""


def program_name(path: str) -> str:
    """A program's name as it is matched: no folder, no `.exe`, lower case."""
    return base_name(path).lower().removesuffix(".exe")


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Serves programs that import the parser's functions from here, where a release had them."""
        if not name.startswith("_"):
            parser = import_module("afteraction.collectors.commands")
            if name in parser.__all__:
                return getattr(parser, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
