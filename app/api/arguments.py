"""The arguments that many calls share."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.seals import trusted_key
from afteraction.schemas import params
from afteraction.schemas.errors import UsageError
from afteraction.schemas.manifest import parse_json
from afteraction.schemas.roster import Roster, RosterEntry
from afteraction.schemas.text import file_text
from afteraction.schemas.validation import complaints
from afteraction.schemas.verdict import Strictness
from afteraction.verifiers.loading.rule_files import RuleFile, read_folder
from afteraction.verifiers.loading.rulebook import is_named, rulebook
from afteraction.warehouse.storage import s3_url

M = TypeVar("M", bound=BaseModel)
StrPath = str | os.PathLike[str]

STORE_VARIABLE = "AFTERACTION_STORE"
DEFAULT_STORE = "afteraction-store"


def store_location(store: StrPath | None) -> str:
    """The store's path or s3:// URL. Raises UsageError for any other URL."""
    given = store or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE
    return s3_url(given) or str(Path(given).expanduser())


def checked_overlay(rules: StrPath | None) -> tuple[RuleFile, ...] | None:
    """The rule files in a folder, or None if none is given. Raises BadRules."""
    if rules is None:
        return None
    from afteraction.pipelines.timeline.scenes import stage
    from afteraction.verifiers.authoring.lint import checked_rulebook

    return checked_rulebook(read_folder(Path(rules)), stage).overlay


def read_models(path: StrPath, model: type[M], defaults: Mapping[str, str] | None = None) -> list[M]:
    """The objects in a file of JSON Lines, or of one JSON array. Raises UsageError, naming every bad one."""
    try:
        text = file_text(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); check the path") from None
    found, faults = parse_models(text, path, model, defaults)
    if faults:
        raise UsageError("\n".join(faults))
    return found


def parse_models(
    text: str, path: StrPath, model: type[M], defaults: Mapping[str, str] | None = None
) -> tuple[list[M], list[str]]:
    """The good objects in such a file's text, and what is wrong with the rest."""
    is_array = text.lstrip().startswith("[")
    try:
        items = [(f"{path}[{n}]", item) for n, item in enumerate(parse_json(text))] if is_array else []
    except ValueError as error:
        return [], [f"{path}: {error}"]
    items += [(f"{path}:{n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip() and not is_array]
    found, faults = [], []
    for place, item in items:
        try:
            fields = item if is_array else parse_json(item)
            found.append(model.model_validate({**(defaults or {}), **fields} if isinstance(fields, dict) else fields))
        except ValidationError as error:
            faults += [f"{place}: {message}" for _, message in complaints(error)]
        except ValueError as error:
            faults.append(f"{place}: {str(error).replace(' at line 1', '')}")
    if not items:
        faults.append(f"{path} is empty; write a JSON object on each line")
    return found, faults


def read_roster(path: StrPath) -> Roster:
    roster: Roster = {}
    for entry in read_models(path, RosterEntry):
        if roster.setdefault(entry.episode_id, entry) is not entry:
            raise UsageError(f"{path} lists the episode {entry.episode_id!r} twice; keep one")
    return roster


def admission(
    overlay: tuple[RuleFile, ...] | None, strict: Strictness, roster: StrPath | None, trust: StrPath | Sequence[StrPath]
) -> Admission:
    if strict != "captured" and isinstance(strict, str):
        raise UsageError(f'strict is {strict!r}; give True, False or "captured"')
    keys = frozenset(trusted_key(Path(key)) for key in ([trust] if isinstance(trust, str | os.PathLike) else trust))
    listed = None if roster is None else read_roster(roster)
    book = rulebook(overlay or ())
    # A fault here is the maintainer's, and must not reach an uploader as a rejection that quotes the answer key.
    for entry in (listed or {}).values():
        try:
            # With no rules given, the task may be among those that the store remembers.
            if (
                overlay is not None
                or entry.task in book.tasks
                or any(is_named(task_id, entry.task) for task_id in book.tasks)
            ):
                params.bind(book.task_named(entry.task).params, entry.params, params.Surroundings("US", {}))
        except ValueError as error:
            raise UsageError(f"{roster}: {entry.episode_id}: {error}") from None
    roster_path = None if roster is None else str(Path(roster).resolve())
    return Admission(strict if isinstance(strict, str) else bool(strict), listed, keys, roster_path=roster_path)
