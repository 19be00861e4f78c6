"""The check language: what a milestone, precondition or policy asks of the evidence."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from afteraction.schemas.manifest import Platform
from afteraction.schemas.matching import Match
from afteraction.schemas.validation import ONE_OR_MORE, Model

Sql = Annotated[str, Field(pattern=r"\S")]
_SOURCE = re.compile(r"(?:(agent|witness)\.)?([a-z][a-z0-9_-]*)(?:\.([a-z]+))?")


class Need(Model):
    """Evidence that a check rests on, written `[witness.]kind[.aspect]`, with `or` between alternatives."""

    source: str
    # Without all of the log, even the rows that the query finds mean nothing.
    whole: bool = False
    # It matters only where the episode lists it, or has a device that should have it.
    optional: bool = False
    # It matters only on devices whose taps are delivered this way.
    input: Literal["hardware", "adb"] | None = None
    # Every device of this platform should have it, though the kind of source does not say so.
    platform: Platform | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"source": data} if isinstance(data, str) else data

    @field_validator("source")
    @classmethod
    def _well_formed(cls, source: str) -> str:
        if not all(_SOURCE.fullmatch(choice) for choice in source.split(" or ")):
            raise ValueError(f"{source!r} is not a source; write it like logcat, contacts.before or witness.signal")
        return source

    @property
    def role(self) -> str:
        return "witness" if self.source.startswith("witness.") else "agent"

    @property
    def choices(self) -> list[tuple[str, str]]:
        """Each alternative's source and aspect."""
        matches = (_SOURCE.fullmatch(choice) for choice in self.source.split(" or "))
        return [(match[2], match[3] or "") for match in matches if match]


class Comparison(Model):
    """Two queries, whose rows are matched by their `key` column."""

    found: Sql
    expected: Sql


class F1(Comparison):
    in_order: bool = False


class Penalty(Model):
    query: Sql
    points: Annotated[float, Field(gt=0)]


class Share(Comparison):
    penalty: Penalty | None = None


ROW_SHAPES = ("exists", "absent", "only", "count", "first", "last")
COMPARISON_SHAPES = ("same", "f1", "share", "ordered")
SHAPES = (*ROW_SHAPES, *COMPARISON_SHAPES, "all", "any", "credit", "matches")
BOUNDS = ("exactly", "at_least", "at_most")


class Check(Model):
    """One shape, around SQL that is written as if its episode were the only one."""

    what: str | None = None
    needs: Annotated[tuple[Need, ...], ONE_OR_MORE] = ()

    exists: Sql | None = None
    absent: Sql | None = None
    only: Sql | None = None
    count: Sql | None = None
    first: Sql | None = None
    last: Sql | None = None
    same: Comparison | None = None
    f1: F1 | None = None
    share: Share | None = None
    ordered: Comparison | None = None
    all: Annotated[tuple["Check", ...], Field(min_length=1)] | None = None
    any: Annotated[tuple["Check", ...], Field(min_length=1)] | None = None

    exactly: StrictInt | Sql | None = None
    at_least: StrictInt | Sql | None = None
    at_most: StrictInt | Sql | None = None
    within_s: Annotated[float, Field(ge=0)] | None = None
    later_than_s: Annotated[float, Field(ge=0)] | None = None

    # A query whose one row gives the credit itself, from 0 to 1.
    credit: Sql | None = None
    matches: Match | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_blank(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        # `query` is what the simplest policies call `exists`.
        fields = {("exists" if key == "query" and "exists" not in data else key): value for key, value in data.items()}
        for shape in SHAPES:
            value = fields.get(shape, True)
            if not value or (isinstance(value, str) and not value.strip()):
                raise ValueError("the check is empty; give it a query, or it would judge nothing")
        return fields

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        shapes = [shape for shape in SHAPES if getattr(self, shape) is not None]
        if not shapes:
            raise ValueError(f"the check is empty; give it one of {', '.join(SHAPES)}")
        if len(shapes) > 1:
            raise ValueError(f"the check has both {shapes[0]} and {shapes[1]}; put them in a list under `all`")
        if (self.count is not None) != bool(self.bounds):
            raise ValueError("`count` goes with exactly, at_least or at_most, and they go with nothing else")
        if self.is_timed and shapes[0] not in ROW_SHAPES:
            raise ValueError(f"within_s and later_than_s go with {', '.join(ROW_SHAPES)}")
        return self

    @property
    def shape(self) -> str:
        return next(shape for shape in SHAPES if getattr(self, shape) is not None)

    @property
    def bounds(self) -> dict[str, int | str]:
        return {name: bound for name in BOUNDS if (bound := getattr(self, name)) is not None}

    @property
    def is_timed(self) -> bool:
        return self.within_s is not None or self.later_than_s is not None
