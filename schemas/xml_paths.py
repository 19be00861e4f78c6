"""The paths with which a task file chooses the rows and fields of an XML document: a small part of XPath."""

import re
from dataclasses import dataclass
from functools import lru_cache

_NAME = r"[^\W\d][\w.-]*"
# A namespace's prefix may be written, and is ignored.
_PREFIX = rf"(?:{_NAME}:)?"
_STEP = re.compile(
    rf"(?P<slashes>/{{0,2}})(?:(?P<up>\.\.)|{_PREFIX}(?P<tag>{_NAME}|\*)"
    rf"""(?:\[@{_PREFIX}(?P<attribute>{_NAME})=(?P<quote>['"])(?P<value>.*?)(?P=quote)\])?)(?=/|$)"""
)
_FIELD = re.compile(
    rf"(?:(?P<steps>.+)/)?(?:@{_PREFIX}(?P<attribute>{_NAME})|(?P<function>text|own-text|name|position|document)\(\))"
)
_BARE_NAME = re.compile(rf"{_PREFIX}({_NAME})")
_BAR_OUTSIDE_BRACKETS = re.compile(r"\|(?![^\[]*\])")
PARENT = ".."
ANY_TAG = "*"


@dataclass(frozen=True)
class Step:
    """A move to the parent, or to the children or descendants that have a tag, and perhaps an attribute's value."""

    tag: str
    at_any_depth: bool = False
    attribute: str | None = None
    value: str | None = None


@dataclass(frozen=True)
class FieldPath:
    """Steps from a row's element, and what to take from the element that they lead to."""

    steps: tuple[Step, ...]
    attribute: str | None = None
    function: str = "text"


def parse_steps(path: str) -> tuple[Step, ...]:
    """Reads a path such as `gpx/wpt` or `//node[@checked='true']`. Raises ValueError if it is not one."""
    steps: list[Step] = []
    position = 0
    while position < len(path) or not steps:
        found = _STEP.match(path, position)
        if not found:
            raise ValueError(f"{path!r} is not a path in XML; write it like gpx/wpt, //node or map/*[@name='theme']")
        steps.append(Step(found["up"] or found["tag"], found["slashes"] == "//", found["attribute"], found["value"]))
        position = found.end()
    return tuple(steps)


@lru_cache(maxsize=1024)
def parse_field(written: str) -> tuple[FieldPath, ...]:
    """Reads the places that a field may come from, the preferred one first. Raises ValueError for a bad path."""
    choices = []
    for part in _BAR_OUTSIDE_BRACKETS.split(written):
        path = part.strip()
        if found := _FIELD.fullmatch(path):
            steps = parse_steps(found["steps"]) if found["steps"] else ()
            choices.append(FieldPath(steps, found["attribute"], found["function"] or "text"))
            continue
        if bare := _BARE_NAME.fullmatch(path):
            choices.append(FieldPath((), attribute=bare[1]))
        choices.append(FieldPath(parse_steps(path)))
    return tuple(choices)
