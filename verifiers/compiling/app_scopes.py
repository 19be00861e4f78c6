"""Reads the constants with which a task names its apps, their data and their servers."""

import glob
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from afteraction.schemas.apps import AppProfile, AppScope, Server, data_path
from afteraction.schemas.rule import ComputedConstant, Policy, Task
from afteraction.schemas.validation import Location
from afteraction.verifiers.loading.rulebook import Rulebook

T = TypeVar("T")

_ONLY_A_PARAM = re.compile(r"\s*SELECT\s+\$(\w+)\s*", re.IGNORECASE)
_PROGRAM_FOLDERS = ("/usr/bin", "/usr/local/bin", "/usr/games", "/snap/bin")


@dataclass
class ScopeReader:
    """Gathers a scope from policies' constants, with what is wrong or doubtful in them and where."""

    book: Rulebook
    # One episode's. A constant that is written `{sql: SELECT $name}` stands for the param of that name.
    params: Mapping[str, Any] | None = None
    reads_params: bool = False
    errors: list[tuple[Location, str]] = field(default_factory=list)
    warnings: list[tuple[Location, str]] = field(default_factory=list)
    _apps: list[AppProfile] = field(default_factory=list)
    _data: list[str] = field(default_factory=list)
    _servers: list[Server] = field(default_factory=list)

    def read(self, policy: Policy, settings: Mapping[str, Any]) -> None:
        names = policy.app_constants
        if names is None:
            return
        constants = {**policy.constants, **settings}
        for name in (names.apps, names.data, names.servers):
            computed = constants.get(name or "")
            if name and isinstance(computed, ComputedConstant) and (param := _ONLY_A_PARAM.fullmatch(computed.sql)):
                self.reads_params = True
                constants[name] = (self.params or {}).get(param[1])
        place = ("policy_constants", policy.policy)
        written_apps = _as_list(constants.get(names.apps))
        if not (written_apps or self.reads_params):
            self.warnings.append((place, f"{policy.policy} has no app, so is undecided; give it `{names.apps}`"))
        for written in written_apps:
            self._add_app(written, (*place, names.apps))
        if names.data:
            self._data += self._parsed(data_path, constants.get(names.data), (*place, names.data))
        if names.servers:
            self._servers += self._parsed(Server.parse, constants.get(names.servers), (*place, names.servers))

    def scope(self) -> AppScope:
        others = [placed.rule for _, placed in sorted(self.book.apps.items()) if placed.rule not in self._apps]
        return AppScope(tuple(dict.fromkeys(self._apps)), tuple(others), tuple(self._data), tuple(self._servers))

    def _parsed(self, parse: Callable[[object], T], constant: Any, place: Location) -> list[T]:
        values = []
        for written in _as_list(constant):
            try:
                values.append(parse(written))
            except ValueError as error:
                self.errors.append((place, str(error)))
        return values

    def _add_app(self, written: Any, place: Location) -> None:
        if not isinstance(written, str):
            self.warnings.append((place, "the app's helpers cannot be told from this; give a profile's name or a path"))
            return
        name = written.strip()
        if placed := self.book.apps.get(name.lower()) or self.book.apps.get(name):
            self._apps.append(placed.rule)
            return
        paths = self._paths_of(name, place)
        for placed in self.book.apps.values():
            if any(placed.rule.has_program(path) for path in paths):
                self._apps.append(placed.rule)
                return
        globs = tuple(glob.escape(path).replace("~/", "*/", path.startswith("~/")) for path in paths)
        self._apps.append(AppProfile.model_construct(app=name, programs=globs))

    def _paths_of(self, name: str, place: Location) -> list[str]:
        if name.startswith(("/", "~/")):
            return [posixpath.normpath(name)]
        profiles = ", ".join(sorted(self.book.apps))
        warning = f"{name} is not a profile ({profiles}), so is taken for /usr/bin/{name}; give the program's path"
        self.warnings.append((place, warning))
        return [f"{folder}/{name}" for folder in _PROGRAM_FOLDERS]


def _as_list(constant: Any) -> list[Any]:
    if constant is None:
        return []
    return constant if isinstance(constant, list) else [constant]


def read_scope(
    book: Rulebook, task: Task, policies: Iterable[Policy], params: Mapping[str, Any] | None = None
) -> ScopeReader:
    reader = ScopeReader(book, params)
    for policy in policies:
        reader.read(policy, task.policy_constants.get(policy.policy, {}))
    return reader
