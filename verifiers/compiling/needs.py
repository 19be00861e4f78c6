"""Resolves what a check says that it needs into sources, aspects and phases."""

from collections.abc import Mapping
from dataclasses import dataclass

from afteraction.schemas.checks import Need
from afteraction.schemas.declarations import Declaration
from afteraction.schemas.sources import DECLARED_KINDS, PHASES, all_kinds, built_in_with, source_kind
from afteraction.schemas.validation import suggestion


@dataclass(frozen=True)
class Choice:
    """One source that would meet a need."""

    source: str
    aspects: tuple[str, ...]
    is_log: bool
    platform: str | None
    is_declared: bool = False

    def can_vouch_on(self, platform: str) -> bool:
        """A browser's trace says nothing of what else was done on a computer."""
        return self.platform != "browser" or platform == "browser"


@dataclass(frozen=True)
class Requirement:
    choices: tuple[Choice, ...]
    role: str
    whole: bool
    optional: bool
    input: str | None
    # No rule asked for it. It may hold what a source that one did ask for lacks.
    is_companion: bool = False
    platform: str | None = None


def resolve(need: Need, declared: Mapping[str, Declaration]) -> list[Requirement]:
    """Gives the need, and one for each companion of its source. Raises ValueError for what does not exist."""
    choices = tuple(_choice(source, aspect, declared) for source, aspect in need.choices)
    found = [Requirement(choices, need.role, need.whole, need.optional, need.input, platform=need.platform)]
    if len(choices) != 1 or choices[0].source in declared or "after" not in choices[0].aspects:
        return found
    kind = source_kind(choices[0].source)
    for companion in kind.companions if kind else ():
        choice = _choice(companion, "after", declared)
        found.append(Requirement((choice,), need.role, whole=False, optional=True, input=need.input, is_companion=True))
    return found


def _choice(source: str, aspect: str, declared: Mapping[str, Declaration]) -> Choice:
    built_in = built_in_with(source, aspect)
    declaration = None if built_in else declared.get(source)
    kind = built_in or source_kind(declaration.kind if declaration else source)
    if kind is None or (source in DECLARED_KINDS and not declaration):
        known = [*(all_kinds().keys() - set(DECLARED_KINDS)), *declared]
        raise ValueError(f'there is no source "{source}"; {suggestion(source, known)}')
    aspects = tuple(kind.aspects) if kind.is_log else (*PHASES, *kind.aspects)
    if aspect and aspect not in aspects:
        raise ValueError(f'{source} has no aspect "{aspect}"; {suggestion(aspect, aspects)}')
    if declaration and not declaration.before:
        if aspect == "before":
            raise ValueError(f"{source} is declared with `before: false`; remove that, or need only {source}")
        return Choice(source, ("after",), is_log=False, platform=None, is_declared=True)
    if aspect or kind.is_log:
        return Choice(source, (aspect,), kind.is_log, kind.platform, is_declared=bool(declaration))
    undated = declaration.undated if declaration else kind.undated
    return Choice(source, PHASES if undated else ("after",), is_log=False, platform=None, is_declared=bool(declaration))
