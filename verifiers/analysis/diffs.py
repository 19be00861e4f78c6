"""What changed between two sets of verdicts: each episode, each of its points, and each agent's standing."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any, Literal, NamedTuple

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
    """Means are of `score_min`, over the same episodes as in a report. Equal means share a rank."""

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


class _Section(NamedTuple):
    """A list in a verdict, the field that identifies its items, and the fields in which they can differ."""

    kind: str
    name: str
    key: str
    compared: tuple[str, ...]

    def items_of(self, verdict: Fields) -> dict[str, Fields]:
        return {item[self.key]: item for item in verdict[self.name]}

    def value_of(self, item: Fields | None) -> Fields | None:
        if item is None:
            return None
        return {name: item[name] for name in self.compared}


_SECTIONS = (
    _Section("precondition", "preconditions", "id", ("holds",)),
    _Section("milestone", "milestones", "id", ("weight", "credit")),
    _Section("violation", "violations", "rule", ("action",)),
    _Section("unaudited", "unaudited", "rule", ("required",)),
)


def compare(before: Standings, after: Standings) -> Diff:
    """Finds the episodes whose verdicts differ, and how each agent's mean and rank moved."""
    episodes = []
    for episode_id in sorted(before.keys() & after.keys()):
        old_text = before[episode_id]["verdict"]
        new_text = after[episode_id]["verdict"]
        if old_text == new_text:
            continue
        change = _episode_change(orjson.loads(old_text), orjson.loads(new_text))
        if change:
            episodes.append(change)
    return Diff(
        episodes=tuple(episodes),
        agents=tuple(_agent_moves(before, after)),
        only_before=len(before.keys() - after.keys()),
        only_after=len(after.keys() - before.keys()),
    )


def _agent_moves(before: Standings, after: Standings) -> Iterator[AgentMove]:
    ranked_before = _ranking(before)
    ranked_after = _ranking(after)
    for agent in dict.fromkeys([*ranked_after, *ranked_before]):
        old_mean, old_rank = ranked_before.get(agent, (None, None))
        mean, rank = ranked_after.get(agent, (None, None))
        yield AgentMove(agent=agent, mean_before=old_mean, mean_after=mean, rank_before=old_rank, rank_after=rank)


def _score_of(verdict: Fields) -> Score:
    return Score(**{name: verdict[name] for name in Score.model_fields})


def _episode_change(before: Fields, after: Fields) -> EpisodeChange | None:
    changes: list[Change] = []
    for section in _SECTIONS:
        changes += _section_changes(section, before, after)
    changes += _amendment_changes(before["amendments"], after["amendments"])
    old_score = _score_of(before)
    new_score = _score_of(after)
    # A new policy that cannot be decided leaves the episode as it was, unless the policy is required.
    if old_score == new_score and all(change.kind == "unaudited" for change in changes):
        return None
    return EpisodeChange(
        episode_id=after["episode_id"],
        task=after["task"],
        agent=after["agent"],
        before=old_score,
        after=new_score,
        changes=tuple(changes),
    )


def _section_changes(section: _Section, before: Fields, after: Fields) -> Iterator[Change]:
    old = section.items_of(before)
    new = section.items_of(after)
    for name in dict.fromkeys([*new, *old]):
        was = section.value_of(old.get(name))
        now = section.value_of(new.get(name))
        if was != now:
            item = new.get(name) or old[name]
            reason = item["reason"] if now else f"before: {item['reason']}"
            fields = {"before": was, "after": now, "reason": reason, "evidence": item["evidence"]}
            yield Change.model_validate({"kind": section.kind, "id": name, **fields})


def _amendment_changes(old: list[Fields], new: list[Fields]) -> Iterator[Change]:
    """Yields the amendments that only one side has. They are only ever appended."""
    for fields in new[len(old) :]:
        yield _amendment_change(Amendment.model_validate(fields), before=None, after=fields)
    for fields in old[len(new) :]:
        yield _amendment_change(Amendment.model_validate(fields), before=fields, after=None)


def _amendment_change(amendment: Amendment, before: Fields | None, after: Fields | None) -> Change:
    reason = f"{amendment.author}: {amendment.reason}"
    return Change(kind="amendment", id=amendment.action, before=before, after=after, reason=reason)


def _ranking(standings: Standings) -> dict[str | None, tuple[float, int]]:
    """Gives each agent's mean and rank, best first."""
    scores: dict[str | None, list[float]] = {}
    for row in standings.values():
        if row["status"] != "invalid" and not row["withdrawn"]:
            scores.setdefault(row["agent"], []).append(row["score_min"])
    means = {agent: round(fmean(values), 9) for agent, values in scores.items()}
    ranking = {}
    for agent in sorted(means, key=lambda agent: (-means[agent], agent or "")):
        ahead = sum(mean > means[agent] for mean in means.values())
        ranking[agent] = (means[agent], ahead + 1)
    return ranking
