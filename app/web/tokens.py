"""The tokens file. A token works only while it is on a valid line of it."""

import logging
import re
import threading
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from afteraction.api.arguments import parse_models
from afteraction.api.display import visible
from afteraction.schemas.errors import UsageError
from afteraction.schemas.text import file_text
from afteraction.schemas.validation import ONE_OR_MORE, Model

# Strings are matched too, so that a `#` or `//` inside one is passed over.
_STRING_OR_COMMENT = re.compile(r'(?P<string>"(?:\\.|[^"\\\n])*")|(?:#|//).*|/\*[\s\S]*?(?:\*/|\Z)')


class Token(Model):
    """A line of the tokens file."""

    token: Annotated[str, Field(min_length=16, repr=False)]
    submitter: str
    role: Literal["upload", "maintainer"] = "upload"
    # The only agents whose bundles it may upload. Default: any whose name is not another submitter's.
    agents: Annotated[tuple[str, ...], ONE_OR_MORE, Field(min_length=1)] | None = None


class TokenFile:
    """Is read at every use, since a file's size and time can stay the same through an edit."""

    def __init__(self, path: Path) -> None:
        """Raises UsageError if the file has any fault. Later, a fault costs only the tokens that it touches."""
        self._path = path
        self._lock = threading.Lock()
        self._data: bytes | None = None
        self._tokens: tuple[Token, ...] = ()
        self.faults: list[str] = []
        self._read()
        if self.faults:
            raise UsageError("\n".join(self.faults))

    def current(self) -> tuple[Token, ...]:
        with self._lock:
            known = self.faults
            self._read()
            for fault in self.faults:
                if fault not in known:
                    message = "%s. Only tokens on valid lines work now, and there are %d"
                    logging.getLogger("afteraction").warning(message, visible(fault), len(self._tokens))
            return self._tokens

    def _read(self) -> None:
        try:
            data = self._path.read_bytes()
        except OSError as error:
            self._data, self._tokens = None, ()
            self.faults = [f"{self._path} cannot be read ({error.strerror}); check the path"]
            return
        if data != self._data:
            self._tokens, self.faults = _parse(file_text(data), self._path)
            self._data = data


def _parse(text: str, path: Path) -> tuple[tuple[Token, ...], list[str]]:
    """The usable tokens, and the faults. One that is listed twice could act as either line, so is unusable."""
    # A comment leaves its line ends behind, so that faults keep their line numbers.
    text = _STRING_OR_COMMENT.sub(lambda found: found["string"] or "\n" * found[0].count("\n"), text)
    found, faults = parse_models(text, path, Token)
    by_secret = defaultdict(list)
    for token in found:
        by_secret[token.token].append(token)
    usable = []
    for first, *others in by_secret.values():
        if others:
            names = f"for {first.submitter} and for {others[0].submitter}"
            faults.append(f"{path} lists one token twice, {names}; give each line a token of its own")
        else:
            usable.append(first)
    return tuple(usable), faults
