"""How a Python function is offered to SQL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Function:
    """A pure function. It is not called with a null, unless `may_be_null` names that argument."""

    # Each argument's SQL type, by name.
    arguments: dict[str, str]
    returns: str
    about: str
    # None for a question about pictures, which the engine answers and remembers.
    call: Callable[..., Any] | None
    may_be_null: tuple[str, ...] = ()
