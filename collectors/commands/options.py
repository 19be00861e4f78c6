"""Separates a program's options from its operands, as getopt does."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The options in order, without their dashes, and the other words."""

    given: list[tuple[str, str]]
    operands: list[str]

    def has(self, *names: str) -> bool:
        """Whether any of these options was given."""
        return bool(self.values(*names))

    def values(self, *names: str) -> list[str]:
        """The values of these options. A plain flag's value is empty."""
        return [value for name, value in self.given if name in names]


def read_options(args: Sequence[str], valued: str = "", long_valued: str = "", *, anywhere: bool = False) -> Options:
    """Reads options up to the first operand, or among the operands too if `anywhere`.

    `valued` holds the letters that take a value, and `long_valued` such long names, with spaces between.
    """
    given: list[tuple[str, str]] = []
    operands: list[str] = []
    words = iter(args)
    for word in words:
        if word == "--":
            break
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if not equals and name in long_valued.split():
                value = next(words, "")
            given.append((name, value))
        elif word.startswith("-") and word != "-":
            for position, letter in enumerate(word[1:], start=2):
                if letter in valued:
                    given.append((letter, word[position:] or next(words, "")))
                    break
                given.append((letter, ""))
        else:
            operands.append(word)
            if not anywhere:
                break
    return Options(given, [*operands, *words])
