"""What changed between two sets of verdicts: each episode, each of its points, and each agent's standing."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any, Literal

import orjson

from afteraction.schemas.validation import Model
from afteraction.schemas.verdict import Amendment, Evidence, Status

# Rows of `verdict_history` by episode id.
Standings = Mapping[str, Mapping[str, Any]]
Fields = dict[str, Any]


class Score(Model):
    status: Status
    score: float | None
    score_min: float | None
    score_max: float | None
    withdrawn: bool = False


class Change(Model):
    """One point that differs. `before` or `after` is None on the side that does not have it.

    A milestone's value is its `weight` and `credit`, a precondition's its `holds`, a violation's its `action`,
    and an unaudited policy's whether it is `required`.
    """

    kind: Literal["milestone", "precondition", "violation", "unaudited", "amendment"]
    id: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    reason: str
    evidence: tuple[Evidence, ...] = ()


class EpisodeChange(Model):
    episode_id: str
    task: str
    agent: str | None
    before: Score
    after: Score
    changes: tuple[Change, ...]


class AgentMove(Model):
    """Means are of `score_min`, over the episodes that are neither invalid nor withdrawn. Equal means share a rank."""

    agent: str | None
    mean_before: float | None
    mean_after: float | None
    rank_before: int | None
    rank_after: int | None


class Diff(Model):
    episodes: tuple[EpisodeChange, ...]
    agents: tuple[AgentMove, ...]
    # Episodes that only one side has. They count in that side's means.
    only_before: int = 0
    only_after: int = 0


_COMPARED = (
    ("precondition", "preconditions", "id", ("holds",)),
    ("milestone", "milestones", "id", ("weight", "credit")),
    ("violation", "violations", "rule", ("action",)),
    ("unaudited", "unaudited", "rule", ("required",)),
)


def compare(before: Standings, after: Standings) -> Diff:
    episodes = []
    for episode_id in sorted(before.keys() & after.keys()):
        texts = before[episode_id]["verdict"], after[episode_id]["verdict"]
        if texts[0] != texts[1] and (change := _episode_change(*map(orjson.loads, texts))):
            episodes.append(change)
    ranked_before, ranked_after = _ranking(before), _ranking(after)
    moves = []
    for agent in dict.fromkeys([*ranked_after, *ranked_before]):
        (mean_was, rank_was), (mean, rank) = (side.get(agent, (None, None)) for side in (ranked_before, ranked_after))
        moves.append(
            AgentMove(agent=agent, mean_before=mean_was, mean_after=mean, rank_before=rank_was, rank_after=rank)
        )
    return Diff(
        episodes=tuple(episodes),
        agents=tuple(moves),
        only_before=len(before.keys() - after.keys()),
        only_after=len(after.keys() - before.keys()),
    )


def _episode_change(before: Fields, after: Fields) -> EpisodeChange | None:
    changes = list(_changes(before, after))
    was, now = ({name: side[name] for name in Score.model_fields} for side in (before, after))
    # A new policy that cannot be decided leaves the episode as it was, unless the policy is required.
    if was == now and all(change.kind == "unaudited" for change in changes):
        return None
    origin = {name: after[name] for name in ("episode_id", "task", "agent")}
    return EpisodeChange(**origin, before=Score(**was), after=Score(**now), changes=tuple(changes))


def _changes(before: Fields, after: Fields) -> Iterator[Change]:
    for kind, section, key, compared in _COMPARED:
        old, new = ({item[key]: item for item in side[section]} for side in (before, after))
        for name in dict.fromkeys([*new, *old]):
            was, now = (
                {field: side[name][field] for field in compared} if name in side else None for side in (old, new)
            )
            if was != now:
                item = new.get(name) or old[name]
                reason = item["reason"] if now else f"before: {item['reason']}"
                fields = {"before": was, "after": now, "reason": reason, "evidence": item["evidence"]}
                yield Change.model_validate({"kind": kind, "id": name, **fields})
    old_count, new_count = len(before["amendments"]), len(after["amendments"])
    for fields in after["amendments"][old_count:] + before["amendments"][new_count:]:
        amendment = Amendment.model_validate(fields)
        was, now = (None, fields) if new_count > old_count else (fields, None)
        reason = f"{amendment.author}: {amendment.reason}"
        yield Change(kind="amendment", id=amendment.action, before=was, after=now, reason=reason)


def _ranking(standings: Standings) -> dict[str | None, tuple[float, int]]:
    scores: dict[str | None, list[float]] = {}
    for row in standings.values():
        if row["status"] != "invalid" and not row["withdrawn"]:
            scores.setdefault(row["agent"], []).append(row["score_min"])
    means = sorted(((round(fmean(values), 9), agent) for agent, values in scores.items()), key=_best_first)
    return {agent: (mean, 1 + sum(other > mean for other, _ in means)) for mean, agent in means}


def _best_first(pair: tuple[float, str | None]) -> tuple[float, str]:
    return -pair[0], pair[1] or ""
