"""Which submitter has each agent's name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from afteraction.pipelines.intake.admission import name_key
from afteraction.schemas.roster import Roster
from afteraction.warehouse.store import Store
from afteraction.web.tokens import Token

# The submitters who have each name, by its `name_key`.
Holders = Mapping[str, set[str]]


def _holders(pairs: Iterable[tuple[str | None, str | None]]) -> Holders:
    holders = defaultdict(set)
    for agent, submitter in pairs:
        if agent is not None and submitter is not None:
            holders[name_key(agent)].add(submitter)
    return dict(holders)


def holders_by_upload(store: Store) -> Holders:
    """Who has uploaded episodes under each name."""
    rows = store.read("episodes", columns=["agent", "submitter"]).to_pylist()
    return _holders({(row["agent"], row["submitter"]) for row in rows})


def all_holders(by_upload: Holders, tokens: Iterable[Token], roster: Roster | None) -> Holders:
    """A name that the tokens file or the roster gives to a submitter is theirs, whoever has uploaded under it."""
    given = {(entry.agent, entry.submitter) for entry in (roster or {}).values()}
    for token in tokens:
        given |= {(agent, token.submitter) for agent in token.agents or ()}
    return {**by_upload, **_holders(given)}


def names_of(submitter: str, holders: Holders) -> frozenset[str]:
    return frozenset(name for name, submitters in holders.items() if submitter in submitters)
