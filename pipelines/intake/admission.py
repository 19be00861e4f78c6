"""The terms on which bundles are let in, so that an uploader does not grade themselves."""

import unicodedata
from dataclasses import dataclass, replace

from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.intake.rosters import stored_roster as stored_roster  # It was released from here.
from afteraction.pipelines.intake.seals import as_sealed, check_seal
from afteraction.schemas import params
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.manifest import MANIFEST_NAME
from afteraction.schemas.roster import Roster, RosterEntry
from afteraction.schemas.rule import Task
from afteraction.schemas.verdict import Strictness
from afteraction.verifiers.loading.rulebook import Rulebook

# A server takes this rejection as its cue to settle who has the name, and then tries the bundle again.
NEW_AGENT_NAME = "the agent's name is new for this submitter"


def name_key(agent: str) -> str:
    """Names that differ only in case, spacing, a character's form or an invisible one would pass for one on a page."""
    seen = "".join(character for character in agent if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", seen).casefold().split())


@dataclass(frozen=True)
class Admission:
    strict: Strictness = False
    roster: Roster | None = None
    # Public keys. If there are any, a bundle must be sealed by one of them.
    trusted: frozenset[str] = frozenset()
    # Whose token brought the bundles, and the agents that it is tied to, if it is.
    submitter: str | None = None
    agents: frozenset[str] | None = None
    # Set for an uploader, whose rejection must not quote the roster's params.
    conceals_roster: bool = False
    # Set where nothing is stored: an episode that the roster lacks then stands on its own manifest.
    admits_unlisted: bool = False
    # Where the roster was read from, by which a later edition of it is known.
    roster_path: str | None = None
    # Stored episodes whose places are open to another bundle. A maintainer may upload those for their owners.
    replaceable: frozenset[str] = frozenset()
    # By `name_key`: the agents' names that other submitters have, and, if no new one may be taken, this one's.
    taken_names: frozenset[str] = frozenset()
    own_names: frozenset[str] | None = None

    @property
    def is_maintainer(self) -> bool:
        return not self.conceals_roster

    def owner_of(self, episode_id: str) -> str | None:
        """The submitter that the roster gives an episode to."""
        entry = self.roster.get(episode_id) if self.roster else None
        return entry.submitter if entry else None

    def admit(self, bundle: Bundle) -> Bundle:
        """The bundle as it is to be judged. Raises BundleRejected."""
        bundle = as_sealed(bundle)
        sealed_by = check_seal(bundle, self.trusted)
        manifest = bundle.manifest
        entry = self.roster.get(manifest.episode_id) if self.roster else None
        if entry and (self.admits_unlisted or self._may_upload(entry)):
            manifest = manifest.model_copy(update=entry.model_dump(exclude_none=True, exclude={"submitter"}))
        elif entry and not self.conceals_roster:
            owner = entry.submitter or f"the agent {entry.agent}"
            raise BundleRejected(f"the roster gives episode {manifest.episode_id!r} to {owner}; use a token of theirs")
        elif self.roster is not None and not self.admits_unlisted:
            # Someone else's episode gets the same answer, so that an uploader cannot learn which ids there are.
            raise BundleRejected(f"the roster has no episode {manifest.episode_id!r}; check its id")
        if self.agents is not None and manifest.agent not in self.agents:
            remedy = f"set `agent` to {' or '.join(sorted(self.agents))}"
            raise BundleRejected(
                f"{MANIFEST_NAME}: this token cannot upload for the agent {manifest.agent!r}; {remedy}"
            )
        self._check_name(manifest.agent)
        return replace(bundle, manifest=manifest, sealed_by=sealed_by, submitter=self.submitter)

    def _check_name(self, agent: str | None) -> None:
        if agent is None:
            return
        if name_key(agent) in self.taken_names:
            remedy = "set `agent` to a name of your own, or ask the maintainer to list it in your token's `agents`"
            raise BundleRejected(f"{MANIFEST_NAME}: the agent's name {agent!r} belongs to another submitter; {remedy}")
        if self.own_names is not None and name_key(agent) not in self.own_names:
            raise BundleRejected(NEW_AGENT_NAME)

    def _may_upload(self, entry: RosterEntry) -> bool:
        if entry.agent is not None and name_key(entry.agent) in self.taken_names:
            return False
        is_own = self.submitter is None or entry.submitter in (None, self.submitter)
        is_own = is_own or (self.is_maintainer and entry.episode_id in self.replaceable)
        return is_own and (self.agents is None or entry.agent is None or entry.agent in self.agents)

    def task_of(self, bundle: Bundle, book: Rulebook) -> Task:
        """Raises BundleRejected if the admitted bundle has no task, or its params do not fit it."""
        manifest = bundle.manifest
        try:
            task = book.task_named(manifest.task)
            # Whether a number fits does not depend on its region.
            params.bind(task.params, manifest.params, params.Surroundings("US", {}))
        except ValueError as error:
            if self.roster is not None and self.conceals_roster:
                raise BundleRejected("it does not fit the roster's entry for it; ask the maintainer") from None
            raise BundleRejected(f"{MANIFEST_NAME}: {error}") from None
        return task
