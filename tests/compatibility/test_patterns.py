"""Python 3.11.0 to 3.11.4 keep what a possessive group matched before it failed (CPython's gh-100061)."""

import importlib
import pkgutil
import re
from re import _parser

import pytest

import afteraction

ONE_STEP = {_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN, _parser.ATOMIC_GROUP}


def nodes(tree):
    """Every operation of a parsed pattern, with its argument."""
    if isinstance(tree, _parser.SubPattern):
        for operation, argument in tree:
            yield operation, argument
            yield from nodes(argument)
    elif isinstance(tree, tuple | list):
        for part in tree:
            yield from nodes(part)


def is_misread(pattern):
    for operation, argument in nodes(_parser.parse(pattern.pattern, pattern.flags)):
        if operation is _parser.POSSESSIVE_REPEAT:
            body = argument[2]
            # In later versions too, a capture in there can raise SystemError.
            captures = any(inner is _parser.SUBPATTERN and group[0] for inner, group in nodes(body))
            if captures or len(body) > 1 or body[0][0] not in ONE_STEP:
                return True
    return False


def patterns_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif type(value) in (tuple, list, dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from patterns_in(part)


@pytest.mark.parametrize(
    ("written", "misread"),
    [("x|y(?:ab?c)*+", True), ("(?>(a)b|c)*+", True), ("(?>ab?c)*+", False), ("([a-c]++)", False)],
)
def test_the_faulty_forms_are_told_from_the_sound_ones(written, misread):
    assert is_misread(re.compile(written)) is misread


def test_no_pattern_has_a_faulty_form():
    patterns = set()
    for module in pkgutil.walk_packages(afteraction.__path__, "afteraction."):
        if not module.name.endswith("__main__"):
            patterns.update(patterns_in(list(vars(importlib.import_module(module.name)).values())))
    assert len(patterns) > 300
    assert [pattern.pattern for pattern in patterns if is_misread(pattern)] == []
