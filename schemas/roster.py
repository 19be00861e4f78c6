"""The maintainer's list of episodes, which outranks what a bundle says of itself."""

from typing import Any

from afteraction.schemas.manifest import Name
from afteraction.schemas.validation import Model


class RosterEntry(Model):
    episode_id: Name
    task: Name
    params: dict[str, Any] = {}
    # Where these are left out, the bundle's own stand.
    agent: str | None = None
    labels: dict[str, str | bool | int | float | None] | None = None
    # Only a token of this submitter may upload it.
    submitter: str | None = None


Roster = dict[str, RosterEntry]
