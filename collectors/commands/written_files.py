"""Remembers the files that a line writes in full, so that one which it then runs is not unseen code."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from afteraction.collectors.commands.locations import normalised_path
from afteraction.collectors.commands.unknowns import is_known

if TYPE_CHECKING:
    from afteraction.collectors.commands.state import Call

# Any other program may have changed the file since.
_WRITE_NO_FILE = frozenset({"cat", "cd", "chmod", "echo", "ls", "mkdir", "printf", "pwd", "set", "sleep", "true"})
SHELL_SCRIPT = re.compile(r"(?!#!)|#! ?/(?:usr/|system/)?bin/(?:env )?(?:ba|da|z|k)?sh(?: -[eux]+)?\n")
"""The start of a file that a shell reads when it is run by its name."""


@dataclass(frozen=True)
class _Written:
    text: str
    # The index of the command that wrote it.
    writer: int


@dataclass
class WrittenFiles:
    _files: dict[str, _Written] = field(default_factory=dict)
    _writers: set[int] = field(default_factory=set)
    open_branches: int = 0
    """How many statements are being read of which only some parts run. What those write is not sure."""

    def note(self, call: "Call", path: str, *, appends: bool) -> None:
        """Takes in that a command's output goes to a file."""
        earlier = self.text_for(call, path) if appends else ""
        if self.open_branches or earlier is None or call.output is None or not is_known(path + call.output):
            return
        text = call.walk.spend(earlier + call.output)
        self._files[normalised_path(path, call.cwd, windows=False)] = _Written(text, call.index)
        self._writers.add(call.index)

    def forget_from(self, index: int) -> None:
        """Forgets what was written by the commands from this one on, which may not have run."""
        self._writers = {writer for writer in self._writers if writer < index}

    def text_for(self, call: "Call", path: str) -> str | None:
        """What a file holds when a command comes to use it, if the line shows that."""
        written = self._files.get(normalised_path(path, call.cwd, windows=False)) if self._files else None
        if written is None or written.writer not in self._writers:
            return None
        for other in call.walk.calls[written.writer : call.index]:
            is_harmless = (other.program in _WRITE_NO_FILE or other.is_wrapper) and not other.unseen
            if other.index not in self._writers and (not is_harmless or other.streams.redirects):
                return None
        return written.text
