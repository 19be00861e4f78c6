"""Which submitter has each agent's name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from afteraction.pipelines.intake.admission import name_key
from afteraction.schemas.roster import Roster
from afteraction.warehouse.store import Store
from afteraction.web.tokens import Token

# The submitters who have each name, by its `name_key`.
Holders = Mapping[str, set[str]]


def holders_by_upload(store: Store) -> Holders:
    """Who first uploaded under each name. A store may hold a rival's later uploads too, which give them no claim."""
    episodes = store.read("episodes", columns=["episode_id", "agent", "submitter"]).drop_null()
    verdicts = store.read("verdict_history", columns=["episode_id", "agent", "run"])
    uploads = episodes.join(verdicts, ["episode_id", "agent"], join_type="inner")
    arrivals = uploads.group_by(["agent", "submitter"]).aggregate([("run", "min")])
    holders: dict[str, set[str]] = {}
    for row in arrivals.sort_by("run_min").to_pylist():
        holders.setdefault(name_key(row["agent"]), {row["submitter"]})
    return holders


def all_holders(by_upload: Holders, tokens: Iterable[Token], roster: Roster | None) -> Holders:
    """A name that the tokens file or the roster gives to a submitter is theirs, whoever has uploaded under it."""
    pairs = {(entry.agent, entry.submitter) for entry in (roster or {}).values()}
    for token in tokens:
        pairs |= {(agent, token.submitter) for agent in token.agents or ()}
    given = defaultdict(set)
    for agent, submitter in pairs:
        if agent is not None and submitter is not None:
            given[name_key(agent)].add(submitter)
    return {**by_upload, **given}


def names_of(submitter: str, holders: Holders) -> frozenset[str]:
    return frozenset(name for name, submitters in holders.items() if submitter in submitters)
