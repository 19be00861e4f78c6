"""Decides which rules judge an episode: the caller's, those that the store remembers, or its own last ones."""

from functools import cached_property

from afteraction.verifiers.loading.rulebook import Overlay, decode_files, overlay_of, rulebook, with_tasks_of
from afteraction.warehouse.store import Store


def stored_overlay(store: Store, sha256: str | None) -> Overlay:
    return overlay_of(decode_files(store.vault.read(sha256))) if sha256 else ()


def remembered_overlay(store: Store) -> Overlay:
    """The rules that the store was last rescored with."""
    return stored_overlay(store, store.state.remembered_rules)


class RuleChoice:
    def __init__(self, store: Store, given: Overlay | None, *, keeps_rules: bool) -> None:
        """With `keeps_rules` and none given, each episode keeps its rules, even if the store remembers others."""
        self._store = store
        self._given = given
        self._is_chosen = given is not None or bool(store.state.remembered_rules and not keeps_rules)
        self._kept: dict[str, Overlay] = {}

    @cached_property
    def for_new(self) -> Overlay:
        return remembered_overlay(self._store) if self._given is None else self._given

    def for_stored(self, task: str, last_rules: str) -> Overlay:
        """Leaving `--rules` out never takes away a rule that an episode had."""
        if self._is_chosen and task in rulebook(self.for_new).tasks:
            return self.for_new
        if last_rules not in self._kept:
            own = stored_overlay(self._store, last_rules)
            self._kept[last_rules] = with_tasks_of(self.for_new, own) if self._is_chosen else own
        return self._kept[last_rules]
