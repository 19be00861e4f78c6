"""Erasing episodes for good."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from afteraction.api.arguments import StrPath, store_location
from afteraction.schemas.errors import UsageError
from afteraction.schemas.verdict import Erasure
from afteraction.verifiers.analysis.selection import Selection
from afteraction.warehouse import erasing, purging
from afteraction.warehouse.commits import Overtaken, Transaction, writing
from afteraction.warehouse.store import Store

WAIT_SECONDS = 30.0


@dataclass(frozen=True)
class Erased:
    """What an erasure did, or in a dry run would do. `run` is None if it had nothing new to erase."""

    episodes: tuple[str, ...]
    already_erased: tuple[str, ...]
    # How many raw files go. One that another episode shares does not.
    files: int = 0
    run: int | None = None
    # Other writers that are at work, or stopped too lately to tell. Their uncommitted files may hold copies.
    other_writers: int = 0


def erase(
    episodes: str | Iterable[str] = (),
    *,
    reason: str,
    author: str | None = None,
    store: StrPath | None = None,
    select: Selection | None = None,
    dry_run: bool = False,
    wait_s: float = WAIT_SECONDS,
) -> Erased:
    """Removes the evidence of the chosen episodes, and all text derived from it, for good. Their scores stand.

    It also completes any erasure that was stopped. Commands that are under way get `wait_s` to end, before files go.
    """
    select = select or Selection()
    named = [episodes] if isinstance(episodes, str) else list(episodes)
    select = replace(select, episodes=[*select.episodes, *named])
    if not any(vars(select).values()):
        raise UsageError("say what to erase: name episodes, or choose them by agent, task, label or age")
    erasure = Erasure(author=getpass.getuser() if author is None else author, reason=reason, at=datetime.now(UTC))
    if not (erasure.author.strip() and reason.strip()):
        raise UsageError("an erasure needs an author and a reason; say why with --reason")
    with Store(store_location(store)) as opened:
        chosen = set(select.ids(opened))
        if dry_run:
            return _planned(opened, chosen)[0]
        with writing(opened) as transaction:
            result = _committed(transaction, chosen, erasure)
            purging.purge(transaction, wait_s)
        return replace(result, other_writers=len(opened.storage.writers().keys() - {transaction.writer}))


def _planned(store: Store, chosen: set[str]) -> tuple[Erased, erasing.Plan | None]:
    already = store.erased(chosen)
    plan = erasing.plan(store, chosen - already) if chosen - already else None
    files = len(plan.removal.evidence) if plan else 0
    return Erased(tuple(sorted(chosen - already)), tuple(sorted(already)), files), plan


def _committed(transaction: Transaction, chosen: set[str], erasure: Erasure) -> Erased:
    while True:
        result, plan = _planned(transaction.store, chosen)
        if plan is None:
            return result
        with suppress(Overtaken):
            return replace(result, run=erasing.commit_erasure(transaction, plan, erasure))
