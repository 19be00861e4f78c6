"""Saved queries that look for shortcuts, and turning a query that found one into a policy."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import yaml

from afteraction.api.arguments import StrPath
from afteraction.api.rule_sets import check_rules
from afteraction.api.stores import sql
from afteraction.schemas.errors import QueryError, UsageError
from afteraction.schemas.validation import suggestion
from afteraction.schemas.verdict import Action
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.sql import sandbox


@dataclass(frozen=True)
class Hunt:
    name: str
    about: str
    sql: str


def hunts(name: str | None = None) -> list[Hunt]:
    """All the saved queries, or the one named. A file's first line, a comment, says what it finds."""
    paths = sorted(Path(str(files("afteraction.rules")), "hunts").glob("*.sql"))
    texts = {path.stem: path.read_text(encoding="utf-8").strip() for path in paths}
    if name is not None and name not in texts:
        raise UsageError(f"there is no hunt {name}; {suggestion(name, texts)}")
    return [
        Hunt(own, text.split("\n")[0].removeprefix("-- "), text) for own, text in texts.items() if name in (None, own)
    ]


def hunt(name: str, *, store: StrPath | None = None) -> pa.Table:
    return sql(hunts(name)[0].sql, store=store)


def new_policy(
    policy: str,
    query: str,
    folder: StrPath,
    *,
    needs: Sequence[str],
    title: str | None = None,
    action: Action = "disqualify",
    tasks: Sequence[str] = (),
) -> Path:
    """Writes a policy that fires when `query` has a row. Nothing is written if it would not pass `check_rules`.

    `needs` names the sources that the query reads, so that a dead log leaves the policy undecided, not clear.
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", policy):
        raise UsageError(f"{policy!r} cannot be a policy's id; use letters, digits and dashes")
    if policy in rulebook().policies:
        raise UsageError(f"{policy} is a built-in policy, which this one would replace; choose another id")
    if not needs:
        raise UsageError("a policy needs a source, or a dead log would clear it; name one, such as eslogger.exec")
    try:
        statement = textwrap.indent(sandbox.parse(query).text.strip(), "  ")
    except QueryError as error:
        raise UsageError(str(error)) from None
    path = Path(folder, f"{policy}.yaml")
    if path.exists():
        raise UsageError(f"{path} exists; edit it, or choose another id")
    fields = {"policy": policy, "title": title or policy, "action": action, "tasks": tasks or "*", "needs": needs}
    plain = {name: value if isinstance(value, str) else list(value) for name, value in fields.items()}
    head = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{head}exists: |\n{statement}\n", encoding="utf-8")
    if errors := [str(fault) for fault in check_rules(folder) if fault.severity == "error"]:
        path.unlink()
        raise UsageError("\n".join([*errors, f"{path} was not written"]))
    return path
