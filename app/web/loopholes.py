"""What a server's tokens and roster leave open, of which its maintainer is warned at the start."""

from collections.abc import Iterator

from afteraction.pipelines.intake.admission import name_key
from afteraction.warehouse.store import Store
from afteraction.web.agent_names import all_holders, holders_by_upload
from afteraction.web.settings import ServerState


def loopholes(site: ServerState) -> Iterator[str]:
    if hosts := site.access.unguarded_hosts:
        yield (
            f"WARNING: THIS SERVER HAS NO TOKENS. Anyone who reaches it through a proxy as {' or '.join(hosts)} can "
            "read every episode and answer key, run queries and upload. Give --tokens FILE, unless the proxy itself "
            "lets only maintainers in."
        )
    entrants = [token for token in site.access.tokens if token.role == "upload"]
    if not entrants:
        return
    entries = (site.admission.roster or {}).values()
    if unowned := sum(entry.submitter is None for entry in entries):
        yield (
            f"{unowned} of the roster's episodes have no owner, so any upload token can take their ids; "
            "give each a `submitter`"
        )
    if unnamed := sum(entry.agent is None for entry in entries):
        yield (
            f"{unnamed} of the roster's episodes name no agent, so an entrant can keep them out of a score; "
            "give each an `agent`"
        )
    if any(token.agents is None for token in entrants) and (names := _names_without_holder(site)):
        yield (
            f"{len(names)} of the stored agents, such as {min(names)!r}, belong to no submitter, so an upload token "
            "with no `agents` can move their scores; list each in a token's `agents`"
        )


def _names_without_holder(site: ServerState) -> list[str]:
    with Store(site.store) as store:
        holders = all_holders(holders_by_upload(store), site.access.tokens, site.admission.roster)
        agents = store.read("episodes", columns=["agent"])["agent"].unique().drop_null().to_pylist()
    return [agent for agent in agents if name_key(agent) not in holders]
