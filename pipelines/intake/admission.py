"""The terms on which bundles are let in, so that an uploader does not grade themselves."""

from dataclasses import dataclass, replace

import orjson

from afteraction.pipelines.intake.bundles import Bundle
from afteraction.pipelines.intake.seals import check_seal
from afteraction.pipelines.timeline.normalise import task_of
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.roster import Roster, RosterEntry
from afteraction.schemas.rule import Task
from afteraction.verifiers.loading.rulebook import Rulebook
from afteraction.warehouse.store import Store

ROSTER_OPTION = "roster"


@dataclass(frozen=True)
class Admission:
    strict: bool = False
    roster: Roster | None = None
    # Public keys. If there are any, a bundle must be sealed by one of them.
    trusted: frozenset[str] = frozenset()
    submitter: str | None = None
    # Set for an uploader, whose rejection must not quote the roster's params.
    conceals_roster: bool = False

    def admit(self, bundle: Bundle) -> Bundle:
        """The bundle as it is to be judged. Raises BundleRejected."""
        sealed_by, manifest = check_seal(bundle, self.trusted), bundle.manifest
        if self.roster is not None:
            if manifest.episode_id not in self.roster:
                raise BundleRejected(f"the roster has no episode {manifest.episode_id!r}; check its id")
            manifest = manifest.model_copy(update=self.roster[manifest.episode_id].model_dump(exclude_none=True))
        return replace(bundle, manifest=manifest, sealed_by=sealed_by, submitter=self.submitter)

    def task_of(self, bundle: Bundle, book: Rulebook) -> Task:
        """Raises BundleRejected if the admitted bundle has no task, or its params do not fit it."""
        try:
            return task_of(bundle, book)
        except BundleRejected:
            if self.roster is not None and self.conceals_roster:
                raise BundleRejected("it does not fit the roster's entry for it; ask the maintainer") from None
            raise


def encode_roster(roster: Roster) -> bytes:
    return orjson.dumps([entry.model_dump() for entry in roster.values()])


def stored_roster(store: Store) -> Roster:
    """Every episode that was on a roster that the store scored with, as it was last listed."""
    hashes = [commit.options[ROSTER_OPTION] for commit in store.state.commits if ROSTER_OPTION in commit.options]
    listed = (
        fields
        for sha256 in reversed(dict.fromkeys(reversed(hashes)))
        for fields in orjson.loads(store.vault.read(sha256))
    )
    return {fields["episode_id"]: RosterEntry.model_validate(fields) for fields in listed}
