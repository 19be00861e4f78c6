"""Appends a maintainer's corrections, and judges their episodes again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from afteraction.pipelines.jobs.job import Outcome
from afteraction.pipelines.jobs.rescore import RescoreJob
from afteraction.pipelines.jobs.rule_choice import RuleChoice
from afteraction.pipelines.jobs.stored import Terms
from afteraction.schemas import params
from afteraction.schemas.errors import StoreError, UsageError
from afteraction.schemas.validation import suggestion
from afteraction.schemas.verdict import Amendment, Verdict
from afteraction.verifiers.judging.judge import files_by_episode
from afteraction.verifiers.judging.tally import AMENDMENT_RULE
from afteraction.verifiers.loading.rulebook import rulebook
from afteraction.warehouse.commits import Change, Transaction
from afteraction.warehouse.store import Store


@dataclass(frozen=True, kw_only=True)
class AmendJob(RescoreJob):
    """Appends all of its amendments or none."""

    @property
    def operation(self) -> str:
        return "amend"

    def complete(self, change: Change, transaction: Transaction, outcome: Outcome) -> None:
        if failures := outcome.failures():
            raise StoreError(f"nothing was amended: {min(failures)} cannot be judged: {failures[min(failures)]}")
        if erased := transaction.store.erased({amendment.episode_id for amendment in self.terms.amendments}):
            raise StoreError(f"nothing was amended: {min(erased)} has just been erased")
        change.amendments += self.terms.amendments


def amend_job(store: Store, amendments: Sequence[Amendment]) -> AmendJob:
    """Raises UsageError, naming every amendment that makes no sense."""
    dated = tuple(amendment.model_copy(update={"at": datetime.now(UTC)}) for amendment in amendments)
    if faults := _faults(store, dated):
        raise UsageError("\n".join([*faults, "Nothing was amended."]))
    return AmendJob(store=store.location, terms=Terms(keeps_rules=True, amendments=dated))


class _NoOtherFiles(dict[str, str]):
    """A bundle may lack a file that its own answer key names. A maintainer's correction must name one that it has."""

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self:
            raise ValueError(f"the bundle has no file {key!r}; {suggestion(key, self)}")
        return self[key]


def _faults(store: Store, amendments: Sequence[Amendment]) -> list[str]:
    episodes = {amendment.episode_id for amendment in amendments}
    standings = {row["episode_id"]: row for row in store.verdicts(episodes, ["task", "rules", "verdict"]).to_pylist()}
    choice = RuleChoice(store, None, keeps_rules=True)
    faults = []
    for amendment in amendments:
        try:
            store.require_evidence(amendment.episode_id)
            standing = standings[amendment.episode_id]
            if amendment.action == "params":
                task = rulebook(choice.for_stored(standing["task"], standing["rules"])).tasks[standing["task"]].rule
                files = files_by_episode(store.tables_of([amendment.episode_id]))[amendment.episode_id]
                # Whether a number fits does not depend on its region.
                params.bind(task.params, amendment.params or {}, params.Surroundings("US", _NoOtherFiles(files)))
            elif amendment.action == "replaced":
                raise ValueError("`replaced` is what scoring records; use `replace` to allow it")
            elif amendment.action == "waive":
                _check_waiver(amendment, Verdict.model_validate_json(standing["verdict"]))
        except (StoreError, ValueError) as error:
            faults.append(f"{amendment.episode_id}: {error}")
    return faults


def _check_waiver(amendment: Amendment, verdict: Verdict) -> None:
    fired = [violation.rule for violation in verdict.violations if violation.rule != AMENDMENT_RULE]
    if amendment.rule not in fired:
        remedy = f"it has {', '.join(fired)}" if fired else "use --reinstate to take back an earlier amendment"
        raise ValueError(f"there is no violation of {amendment.rule!r} to waive; {remedy}")
