"""All the rules in force: the built-in ones, with a user's laid over them by id."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Generic, TypeVar, cast

import orjson

from afteraction.schemas.apps import AppProfile
from afteraction.schemas.errors import BadRules, Fault
from afteraction.schemas.rule import ANY_EXTERNAL_TASK, Definitions, Macro, Policy, Task, ValueList, View, is_external
from afteraction.schemas.validation import Location, suggestion
from afteraction.verifiers.loading.rule_files import Rule, RuleFile, read_folder

T = TypeVar("T")
# A user's rule files, which are laid over the built-in ones.
Overlay = tuple[RuleFile, ...]


@dataclass(frozen=True)
class Placed(Generic[T]):
    """A rule or definition, and where it was written."""

    rule: T
    file: RuleFile
    location: Location = ()


@cache
def built_in_files() -> tuple[RuleFile, ...]:
    return read_folder(Path(str(files("afteraction.rules"))), built_in=True)


def is_shipped(file: RuleFile) -> bool:
    """Whether a file is built in, or an unchanged copy of one that is."""
    return file.built_in or any(file.text == shipped.text for shipped in built_in_files())


def is_named(task_id: str, name: str) -> bool:
    """Whether `name` is the task's id, or its tail after a dash, dot or underscore."""
    # Another benchmark's `x-T01` is not our T01.
    if is_external(task_id):
        return task_id == name.strip()
    full, tail = task_id.lower(), name.strip().lower()
    return full == tail or any(full.endswith(separator + tail) for separator in "-._")


class _Tasks(Mapping[str, Placed[Task]]):
    """Parses a task's file when it is first asked for: one bundle needs one task, and a command should start fast."""

    def __init__(self) -> None:
        self.files: dict[str, Placed[None]] = {}

    def __getitem__(self, task_id: str) -> Placed[Task]:
        if task_id not in self.files and is_external(task_id):
            general = self[ANY_EXTERNAL_TASK]
            return Placed(general.rule.model_copy(update={"task": task_id}), general.file)
        file = self.files[task_id].file
        return Placed(cast(Task, _parsed(file.text)), file)

    def __contains__(self, task_id: object) -> bool:
        """Every external task is there, though only those with a file are listed."""
        return task_id in self.files or (isinstance(task_id, str) and is_external(task_id))

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


@dataclass(eq=False)
class Rulebook:
    overlay: tuple[RuleFile, ...]
    tasks: _Tasks = field(default_factory=_Tasks)
    policies: dict[str, Placed[Policy]] = field(default_factory=dict)
    views: dict[str, Placed[View]] = field(default_factory=dict)
    macros: dict[str, Placed[Macro]] = field(default_factory=dict)
    lists: dict[str, Placed[ValueList]] = field(default_factory=dict)
    # What is wrong with the files that could not be taken in.
    faults: list[Fault] = field(default_factory=list)
    apps: dict[str, Placed[AppProfile]] = field(default_factory=dict)

    def task_named(self, name: str) -> Task:
        """Raises ValueError unless exactly one task has that id or tail."""
        found = [name] if name in self.tasks else [task_id for task_id in self.tasks if is_named(task_id, name)]
        if len(found) > 1:
            raise ValueError(f"the task {name!r} could be {' or '.join(found)}; give its full id")
        if not found:
            remedy = "`afteraction tasks` lists those there are, --rules adds your own, and external/NAME needs none"
            raise ValueError(f"there is no task {name!r}; {remedy}")
        return self.tasks[found[0]].rule

    def policies_of(self, task: Task) -> list[Placed[Policy]]:
        return [placed for _, placed in sorted(self.policies.items()) if _applies(placed, task)]

    def policy_hint(self, name: str) -> str:
        return f"there is no policy {name!r}; {suggestion(name, self.policies)}"

    @cached_property
    def encoded(self) -> bytes:
        """Every file, as it is kept in the store beside the verdicts that it gave."""
        return orjson.dumps([*built_in_files(), *self.overlay])

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.encoded).hexdigest()

    def _add(self, file: RuleFile) -> None:
        if file.built_in and file.text.startswith("task: "):
            self._place(self.tasks.files, file.text.split(maxsplit=2)[1], Placed(None, file))
        elif isinstance(rule := _parsed(file.text), Task):
            self._place(self.tasks.files, rule.task, Placed(None, file))
        elif isinstance(rule, Policy):
            self._place(self.policies, rule.policy, Placed(rule, file))
        elif isinstance(rule, AppProfile):
            self._place(self.apps, rule.app, Placed(rule, file))
        elif isinstance(rule, Definitions):
            for name, view in rule.views.items():
                self._place(self.views, name, Placed(view, file, ("views", name)))
            for name, macro in rule.macros.items():
                self._place(self.macros, name, Placed(macro, file, ("macros", name)))
            for name, items in rule.lists.items():
                self._place(self.lists, name, Placed(items, file, ("lists", name)))

    def _place(self, shelf: dict[str, Placed[T]], name: str, placed: Placed[T]) -> None:
        earlier = shelf.get(name)
        if earlier and earlier.file.built_in == placed.file.built_in:
            message = f"{name} is defined in {earlier.file.name} too; remove one, or give it another id"
            self.faults.append(placed.file.fault(placed.location, message))
        shelf[name] = placed


def _applies(placed: Placed[Policy], task: Task) -> bool:
    name = placed.rule.policy
    if name in task.requires or name in (task.policies or ()):
        return True
    # A task that lists its policies gets no other built-in one. Those that the user wrote still choose their tasks.
    if name in task.exempt_from or (task.policies is not None and name in _built_in_policies()):
        return False
    return any(selects(pattern, task.task) for pattern in placed.rule.tasks)


@cache
def _built_in_policies() -> frozenset[str]:
    return frozenset(rulebook().policies)


def selects(pattern: str, task_id: str) -> bool:
    return is_named(task_id, pattern) or fnmatchcase(task_id, pattern)


def decode_files(data: bytes) -> list[RuleFile]:
    return [RuleFile(entry["name"], entry["text"], entry["built_in"]) for entry in orjson.loads(data)]


def overlay_of(files: Sequence[RuleFile]) -> tuple[RuleFile, ...]:
    return tuple(file for file in files if not file.built_in)


def with_tasks_of(overlay: tuple[RuleFile, ...], earlier: tuple[RuleFile, ...]) -> tuple[RuleFile, ...]:
    """The overlay, and those tasks, profiles and definitions of an earlier one that it has nothing to replace with."""
    book = rulebook(overlay)
    taken = {*book.views, *book.macros, *book.lists}

    def is_needed(file: RuleFile) -> bool:
        rule = _parsed(file.text)
        if isinstance(rule, Definitions):
            return taken.isdisjoint({*rule.views, *rule.macros, *rule.lists})
        if isinstance(rule, AppProfile):
            return rule.app not in book.apps
        return isinstance(rule, Task) and rule.task not in book.tasks.files

    return (*overlay, *filter(is_needed, earlier))


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Rule | None:
    return RuleFile("", text).parse()


@lru_cache(maxsize=16)
def rulebook(overlay: tuple[RuleFile, ...] = ()) -> Rulebook:
    """The rules with `overlay` laid over the built-in ones. Check its `faults`, or use `lint.checked_rulebook`."""
    book = Rulebook(overlay)
    for file in (*built_in_files(), *overlay):
        try:
            book._add(file)
        except BadRules as error:
            book.faults += [Fault(file.name, fault.line, fault.message) for fault in error.faults]
    return book
