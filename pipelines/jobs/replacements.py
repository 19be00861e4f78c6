"""Lets one bundle take another's place, once a maintainer has allowed it. The old one stays in history."""

from datetime import UTC, datetime

from afteraction.pipelines.intake.bundles import Bundle
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.judging.judge import files_by_episode
from afteraction.verifiers.judging.tally import in_force
from afteraction.warehouse.commits import Change
from afteraction.warehouse.log import REPLACED_FILES_OPTION
from afteraction.warehouse.store import Store


def amendment_for(store: Store, bundle: Bundle) -> Amendment | None:
    """The record that this bundle replaces a stored one, if it may and it differs."""
    episode_id = bundle.manifest.episode_id
    if not any(item.action == "replace" for item in in_force(store.state.amendments.get(episode_id, ()))):
        return None
    earlier = store.bundle_digests([episode_id])[episode_id]
    if earlier == bundle.digest or store.erased([episode_id]):
        return None
    reason = f"the bundle {earlier} was replaced"
    author = bundle.submitter or "the maintainer"
    return Amendment(episode_id=episode_id, action="replaced", author=author, reason=reason, at=datetime.now(UTC))


def note_replaced_files(store: Store, change: Change) -> None:
    if replaced := [amendment.episode_id for amendment in change.amendments]:
        change.options[REPLACED_FILES_OPTION] = files_by_episode(store.tables_of(replaced))


def files_as_of(store: Store, episode_id: str, run: int | None) -> dict[str, str]:
    """The hash of each file of the bundle that an episode had after a run, by path. By default, of today's."""
    was_replaced = any(item.action == "replaced" for item in store.state.amendments.get(episode_id, ()))
    for commit, _ in store.history() if was_replaced and run is not None else ():
        if commit.number > (run or 0) and (files := commit.options.get(REPLACED_FILES_OPTION, {}).get(episode_id)):
            return dict(files)
    return files_by_episode(store.tables_of([episode_id])).get(episode_id, {})
