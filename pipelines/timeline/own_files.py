"""Follows the files that the agent makes on one device, to tell its own programs from installed ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.parsing import parse
from afteraction.collectors.places import canonical, is_open_among_installed
from afteraction.schemas import commands as record
from afteraction.schemas.commands import Command
from afteraction.schemas.values import base_name

_COPIERS = ("cp", "mv", "ln", "install", "ditto", "copy", "move", "copy-item", "move-item")
_FILLERS = ("tee", "set-content", "add-content", "out-file")
# How compilers and downloaders are told where to write, among arguments that stand one to a line.
_OUTPUT_OPTION = re.compile(r"^(?:-o\n|(?i:--?out(?:put|file|putassembly)?\n|[/-](?:out|fe):))(.+)", re.MULTILINE)
_COMPILED_ENDINGS = (".app", ".scpt")
_IN_BUNDLE = ".app/contents/"


class OwnFiles:
    """Is shown a device's command lines in order of time."""

    def __init__(self, written: Iterable[str]) -> None:
        """`written` holds the files that the log itself shows the agent writing."""
        self._written: set[str] = set()
        self._modules: set[str] = set()
        # For each script or applet that osacompile made, the osascript command that does the same.
        self._compiled: dict[str, list[str]] = {}
        for path in written:
            self._add(canonical(path))

    def follow(self, commands: Sequence[Command], executable: str | None) -> list[Command]:
        """Gives a line's commands again, with what is known of the files that they run."""
        revised: list[Command] = []
        from_applets: list[Command] = []
        for position, command in enumerate(commands):
            file = command.script_path or (executable if position == 0 else None)
            opened = command.paths if command.program == "open" else ()
            for path in filter(None, (file, *opened)):
                if words := self._compiled.get(_bundle_of(canonical(path))):
                    from_applets += parse("", args=words)
            revised.append(self._revised(command, file))
            self._note_outputs(command)
        return revised + from_applets

    def _revised(self, command: Command, file: str | None) -> Command:
        if file and _bundle_of(canonical(file)) in self._compiled:
            return replace(command, unseen=None)
        if file and (self._was_written(canonical(file)) or is_open_among_installed(file)):
            return replace(command, unseen=record.OWN_FILE, script=command.script or file)
        # A file of the agent's hides an installed module of the same name.
        if command.unseen is None and any(name.lower() in self._modules for name in command.imports):
            return replace(command, unseen=record.IMPORT)
        return command

    def _was_written(self, path: str) -> bool:
        return path in self._written or _bundle_of(path) in self._written

    def _note_outputs(self, command: Command) -> None:
        for path in _outputs(command):
            self._add(path)
            self._compiled.pop(_bundle_of(path), None)
            if words := self._script_in(path, command):
                self._compiled[path] = words

    def _script_in(self, output: str, command: Command) -> list[str] | None:
        """The osascript command that an output is worth, if it was compiled, or copied from one that was."""
        if not command.is_resolved:
            return None
        if command.program == "osacompile":
            return _as_osascript(command)
        if command.program in _COPIERS and len(command.paths) == 2 and output.endswith(_COMPILED_ENDINGS):
            return self._compiled.get(canonical(command.paths[0]))
        return None

    def _add(self, path: str) -> None:
        self._written.add(path)
        if path.endswith(".py") and "/site-packages/" not in path:
            self._modules.add(base_name(path.removesuffix("/__init__.py")).removesuffix(".py"))


def _bundle_of(path: str) -> str:
    """The application that a file is part of, or else the file."""
    bundle, is_inside, _ = path.partition(_IN_BUNDLE)
    return f"{bundle}.app" if is_inside else path


def _outputs(command: Command) -> Iterator[str]:
    words = list(command.redirects)
    if command.program in _COPIERS and command.paths:
        *sources, target = command.paths
        # The line does not say whether the target is a folder.
        copies = [f"{target}/{base_name(source)}" for source in sources]
        yield from map(canonical, (target, *copies))
    elif command.program in _FILLERS:
        words += command.args
    else:
        words += _OUTPUT_OPTION.findall("\n".join(command.args))
    names = {base_name(word.rstrip("/")) for word in words}
    for path in command.paths:
        if base_name(path) in names:
            yield canonical(path)


def _as_osascript(compiler: Command) -> list[str] | None:
    options = read_options(compiler.args, "elotcr")
    if options.operands or not options.has("e"):
        return None
    words = ["osascript"]
    for name, value in options.given:
        if name in ("e", "l"):
            words += [f"-{name}", value]
    return words
