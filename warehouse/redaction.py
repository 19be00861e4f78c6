"""What is left of a verdict, an episode's row, a roster and a commit once an episode is erased.

A verdict and a row keep only the fields listed here, so that one added later cannot keep text by oversight.
"""

from collections.abc import Collection, Mapping
from typing import Any

import orjson

from afteraction.schemas.verdict import ERASED, Erasure, Verdict
from afteraction.warehouse.log import REPLACED_FILES_OPTION

# A label's name, and its value as JSON.
Label = tuple[str, bytes]

# The `tables_version` of an episode that has no tables.
NO_TABLES = 0

_KEPT_OF_EPISODE = ("episode_id", "task", "agent", "started_at", "ended_at", "bundle_digest", "sealed_by", "submitter")
_KEPT_OF_VERDICT = {
    *("episode_id", "task", "agent", "status", "passed", "score", "score_min", "score_max", "earned"),
    *("strict", "strict_captured", "withdrawn", "bundle_digest", "rules_digest", "scorer_version"),
}
_KEPT_OF_FINDINGS = {
    "milestones": {"id", "title", "weight", "restraint", "credit", "completed_at", "step", "unlisted"},
    "preconditions": {"id", "title", "holds"},
    "violations": {"rule", "title", "action", "step"},
    "waived": {"rule", "title", "action", "step"},
    "unaudited": {"rule", "action", "required", "unlisted"},
}


def redacted_verdict_row(row: Mapping[str, Any], erasure: Erasure) -> dict[str, Any]:
    """Of a row of `verdict_history`."""
    verdict = Verdict.model_validate_json(row["verdict"])
    fields = verdict.model_dump(include=_KEPT_OF_VERDICT)
    for section, kept in _KEPT_OF_FINDINGS.items():
        fields[section] = [item.model_dump(include=kept) | {"reason": ERASED} for item in getattr(verdict, section)]
    amendments = tuple(amendment.without_text() for amendment in verdict.amendments)
    left = Verdict(**fields, amendments=amendments, erased=True, erasure=erasure)
    return {**row, "verdict": left.model_dump_json(), "outcomes": "{}", "inputs_digest": None, "erased_at": erasure.at}


def labels_of(episode: Mapping[str, Any]) -> set[Label]:
    return {(name, orjson.dumps(value)) for name, value in orjson.loads(episode["labels"]).items()}


def redacted_episode_row(row: Mapping[str, Any], shared_labels: set[Label]) -> dict[str, Any]:
    """A label that other episodes have stays in the store anyway, and reports are grouped by it."""
    labels = {name: orjson.loads(value) for name, value in sorted(labels_of(row) & shared_labels)}
    kept = {name: row[name] for name in _KEPT_OF_EPISODE}
    return kept | {"labels": orjson.dumps(labels).decode(), "params": "{}", "tables_version": NO_TABLES}


def redacted_roster(encoded: bytes, episodes: Collection[str]) -> bytes:
    entries = orjson.loads(encoded)
    chosen = [entry for entry in entries if entry["episode_id"] in episodes]
    for entry in chosen:
        entry.update(params={}, labels=None)
    return orjson.dumps(entries) if chosen else encoded


def redacted_commit(body: bytes, episodes: Collection[str]) -> bytes:
    """An erasure records the digest of this before it writes it, so the same input must always give the same bytes."""
    fields = orjson.loads(body)
    for amendment in fields.get("amendments", ()):
        if amendment["episode_id"] in episodes:
            amendment["reason"] = ERASED
            if "params" in amendment:
                amendment["params"] = {}
    options = fields.get("options", {})
    options.pop("labels", None)
    replaced = options.get(REPLACED_FILES_OPTION, {})
    for episode_id in replaced.keys() & episodes:
        del replaced[episode_id]
    return orjson.dumps(fields)
