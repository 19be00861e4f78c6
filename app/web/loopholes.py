"""What a server's tokens and roster leave open, of which its maintainer is warned at the start."""

from collections.abc import Iterator, Sequence

from afteraction.pipelines.intake.admission import name_key
from afteraction.schemas.roster import Roster
from afteraction.warehouse.store import Store
from afteraction.web.agent_names import all_holders, holders_by_upload
from afteraction.web.settings import ServerState
from afteraction.web.tokens import Token


def loopholes(site: ServerState) -> Iterator[str]:
    if hosts := site.access.unguarded_hosts:
        yield (
            f"WARNING: THIS SERVER HAS NO TOKENS. Anyone who reaches it through a proxy as {' or '.join(hosts)} can "
            "read every episode and answer key, run queries and upload. Give --tokens FILE, unless the proxy itself "
            "lets only maintainers in."
        )
    if entrants := [token for token in site.access.tokens if token.role == "upload"]:
        yield from _in_roster(site.admission.roster)
        yield from _in_names(site, entrants)


def _in_roster(roster: Roster | None) -> Iterator[str]:
    if roster is None:
        yield (
            "there is no roster, so an entrant chooses their own tasks and answer keys, and can hold bad episodes "
            "back; give --roster FILE"
        )
        return
    if unowned := sum(entry.submitter is None for entry in roster.values()):
        yield (
            f"{unowned} of the roster's episodes have no owner, so any upload token can take their ids; "
            "give each a `submitter`"
        )
    if unnamed := sum(entry.agent is None for entry in roster.values()):
        yield (
            f"{unnamed} of the roster's episodes name no agent, so an entrant can keep them out of a score; "
            "give each an `agent`"
        )


def _in_names(site: ServerState, entrants: Sequence[Token]) -> Iterator[str]:
    with Store(site.store) as store:
        holders = all_holders(holders_by_upload(store), site.access.tokens, site.admission.roster)
        episodes = store.read("episodes", columns=["episode_id", "agent", "submitter"])
        standing = store.verdicts(None, ["withdrawn"]).select(["episode_id", "withdrawn"])
    maintainers = {None, *(token.submitter for token in site.access.tokens if token.role == "maintainer")}
    unheld, intruding = set(), set()
    for row in episodes.join(standing, "episode_id").to_pylist():
        if row["agent"] is None or row["withdrawn"]:
            continue
        submitters = holders.get(name_key(row["agent"]))
        if submitters is None:
            unheld.add(row["agent"])
        elif row["submitter"] not in submitters and row["submitter"] not in maintainers:
            intruding.add(row["episode_id"])
    if unheld and any(token.agents is None for token in entrants):
        yield (
            f"{len(unheld)} of the stored agents, such as {min(unheld)!r}, belong to no submitter, so an upload token "
            "with no `agents` can move their scores; list each in a token's `agents`"
        )
    if intruding:
        yield (
            f"{len(intruding)} of the stored episodes, such as {min(intruding)!r}, count for an agent of another "
            "submitter than their uploader; take out any that should not with `afteraction amend --withdraw`"
        )
