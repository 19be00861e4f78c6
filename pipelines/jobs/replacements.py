"""Lets one bundle take another's place, once a maintainer has allowed it. The old one stays in history."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from afteraction.pipelines.intake.admission import Admission
from afteraction.pipelines.intake.bundles import Bundle
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.verdict import Amendment
from afteraction.verifiers.judging.judge import amended_key, files_by_episode
from afteraction.verifiers.judging.tally import in_force
from afteraction.verifiers.loading.rulebook import is_named
from afteraction.warehouse.commits import Change
from afteraction.warehouse.log import REPLACED_FILES_OPTION
from afteraction.warehouse.store import Store


@dataclass(frozen=True)
class Replacement:
    # With the episode's owner as its submitter, even where a maintainer brought it.
    bundle: Bundle
    record: Amendment


def open_places(store: Store) -> frozenset[str]:
    """The episodes that a maintainer has allowed to be replaced, and that have not been yet."""
    allowed = set()
    for episode_id, amendments in store.state.amendments.items():
        if any(item.action == "replace" for item in in_force(amendments)):
            allowed.add(episode_id)
    return frozenset(allowed - store.erased(allowed) if allowed else ())


def replacement_by(bundle: Bundle, store: Store, admission: Admission) -> Replacement | None:
    """None unless the bundle's place is open. Raises BundleRejected if this bundle may not take it."""
    episode_id = bundle.manifest.episode_id
    if episode_id not in admission.replaceable:
        return None
    stored = store.read("episodes", [episode_id]).to_pylist()[0]
    if not _may_replace(stored, admission):
        raise BundleRejected(f"episode {episode_id!r} is another submitter's; only they or a maintainer can replace it")
    if stored["bundle_digest"] == bundle.digest or stored["bundle_digest"] in bundle.earlier_digests():
        remedy = "send the new one, or ask a maintainer for `amend --reinstate` to keep this one"
        raise BundleRejected(f"this is the very bundle that episode {episode_id!r} is waiting to replace; {remedy}")
    if not admission.is_maintainer:
        _check_same_place(bundle, stored, admission)
    reason = f"the bundle {stored['bundle_digest']} was replaced"
    if amended_key(store.state.amendments[episode_id]) is not None:
        reason += ", and the answer key that was amended for it no longer applies"
    author = bundle.submitter or "the maintainer"
    record = Amendment(episode_id=episode_id, action="replaced", author=author, reason=reason, at=datetime.now(UTC))
    owner = admission.owner_of(episode_id)
    if owner is None and admission.is_maintainer and stored["agent"] == bundle.manifest.agent:
        owner = stored["submitter"]
    return Replacement(replace(bundle, submitter=owner or bundle.submitter), record)


def _may_replace(stored: dict[str, Any], admission: Admission) -> bool:
    if admission.is_maintainer:
        return True
    if owner := admission.owner_of(stored["episode_id"]) or stored["submitter"]:
        return bool(owner == admission.submitter)
    return stored["agent"] in (admission.agents or ())


def _check_same_place(bundle: Bundle, stored: dict[str, Any], admission: Admission) -> None:
    """Otherwise an entrant could move a bad episode to another name or an easier task. The roster may move it."""
    manifest = bundle.manifest
    entry = (admission.roster or {}).get(manifest.episode_id)
    keeps_task = entry is not None or is_named(stored["task"], manifest.task)
    keeps_agent = (entry is not None and entry.agent is not None) or stored["agent"] == manifest.agent
    if not (keeps_task and keeps_agent):
        place = f"the task {stored['task']} and the agent {stored['agent']!r}"
        raise BundleRejected(f"the replacement must keep {place}; to change them, ask a maintainer to upload it")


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
