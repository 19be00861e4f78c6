"""Typed access to the JSON that chat clients log."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from afteraction.schemas.times import Micros, from_unix

T = TypeVar("T")

_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,19}")


@dataclass(frozen=True, slots=True)
class Node:
    """A JSON object and its place. An absent or null field reads as None; one of another type raises ValueError."""

    fields: dict[str, Any]
    record_ref: str
    pointer: str = ""

    def __bool__(self) -> bool:
        return bool(self.fields)

    @property
    def ref(self) -> str:
        return f"{self.record_ref}#{self.pointer}" if self.pointer else self.record_ref

    def has(self, name: str) -> bool:
        return self.fields.get(name) is not None

    def text(self, name: str) -> str | None:
        return self._typed(name, str, "text")

    def flag(self, name: str) -> bool | None:
        return self._typed(name, bool, "true or false")

    def values(self, name: str) -> list[Any]:
        return self._typed(name, list, "a list") or []

    def integer(self, name: str) -> int | None:
        value = self.fields.get(name)
        return None if value is None else whole_number(value, name)

    def required_integer(self, name: str) -> int:
        return whole_number(self.fields.get(name), name)

    def time(self, name: str, unit_us: int) -> Micros | None:
        """Reads a time that counts units since 1970. Both apps write 0 where there is none."""
        count = self.integer(name)
        return from_unix(count, unit_us) if count else None

    def child(self, name: str) -> Self:
        """Gives the object in a field, or an empty one if the field is absent."""
        return type(self)(self._typed(name, dict, "an object") or {}, self.record_ref, f"{self.pointer}/{name}")

    def children(self, name: str) -> list[Self]:
        """Gives the objects in a list. An item that is no object comes out empty, so that the rest can be read."""
        return [
            type(self)(item if type(item) is dict else {}, self.record_ref, f"{self.pointer}/{name}/{index}")
            for index, item in enumerate(self.values(name))
        ]

    def strings(self, wanted: Collection[str]) -> list[str]:
        """Collects the text of every field with one of these names, at any depth, in order."""
        found = []
        pending: list[tuple[str, Any]] = [("", self.fields)]
        while pending:
            name, value = pending.pop()
            if type(value) is dict:
                pending += reversed(value.items())
            elif type(value) is list:
                pending += [(name, item) for item in reversed(value)]
            elif type(value) is str and name in wanted:
                found.append(value)
        return found

    def _typed(self, name: str, expected: type[T], described: str) -> T | None:
        value = self.fields.get(name)
        if value is None or isinstance(value, expected):
            return value
        raise ValueError(f"{name} is not {described}")


def whole_number(value: object, name: str) -> int:
    """Reads a 64-bit integer, which TDLib and Telegram's export may write as text. Raises ValueError."""
    number = int(value) if type(value) is str and _WHOLE_NUMBER.fullmatch(value) else value
    if type(number) is not int or abs(number) >= 2**63:
        raise ValueError(f"{name} is {'missing' if value is None else 'not a whole number'}")
    return number
