"""What the models of manifests and rule files share: a base, common field types, and plain error messages."""

from collections.abc import Iterable
from datetime import datetime
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from afteraction.schemas.times import from_datetime

Location = tuple[str | int, ...]


class Model(BaseModel):
    # Validators are built on first use, so a command pays only for the models that it needs.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def aware_time(value: object) -> datetime:
    """An RFC 3339 time. Raises ValueError if it has no offset: guessing a zone would move the whole window."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            raise ValueError(f"{value!r} is not a time; write it like 2026-10-14T13:00:00Z") from None
    if not isinstance(value, datetime):
        raise ValueError(f"{value!r} is not a time; write it like 2026-10-14T13:00:00Z")
    if value.tzinfo is None:
        raise ValueError(f"{value.isoformat()} has no offset; add Z or one such as -04:00")
    from_datetime(value)
    return value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


AwareTime = Annotated[datetime, BeforeValidator(aware_time)]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
ANY_CASE = BeforeValidator(_lower)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else the list."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f"did you mean {close[0]}?"
    if not names:
        return "there are none"
    return f"use one of {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"


def complaints(error: ValidationError) -> list[tuple[Location, str]]:
    """Each of pydantic's findings as its place and a sentence that names the field."""
    found = []
    for item in error.errors():
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in item["loc"]).lstrip(".")
        if item["type"] == "missing":
            message = f"{where} is missing; add it"
        elif item["type"] == "extra_forbidden":
            message = f"{where} is not a known field; remove it or mend its spelling"
        elif item["type"] == "value_error":
            message = f"{where}{': ' if where else ''}{item['msg'].removeprefix('Value error, ')}"
        else:
            wanted = "Input should be a mapping" if item["type"] == "model_type" else item["msg"]
            message = f"{where or 'the top level'} is {item['input']!r:.60}, but {wanted[0].lower()}{wanted[1:]}"
        found.append((item["loc"], message))
    return found
