"""Reads rule files into their models, and finds the line of any part of one."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ValidationError

from afteraction.schemas import limits
from afteraction.schemas.apps import AppProfile
from afteraction.schemas.errors import BadRules, Fault, UsageError
from afteraction.schemas.rule import Definitions, Policy, Task
from afteraction.schemas.text import file_text
from afteraction.schemas.validation import Location, complaints

Rule = Task | Policy | Definitions | AppProfile


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Only JSON's plain values are typed. YAML 1.1 would read +15550100 and 14:35 as numbers, and NO as false."""

    yaml_implicit_resolvers: dict[str, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"-?(?:0|[1-9][0-9]*)", list("-0123456789")),
    ("float", r"-?[0-9]+\.[0-9]+", list("-0123456789")),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), _first)


@dataclass(frozen=True)
class RuleFile:
    name: str
    text: str
    built_in: bool = False

    def parse(self) -> Rule | None:
        """Gives the rule, or None for a file with nothing in it. Raises BadRules."""
        try:
            data = yaml.load(self.text, _Loader)
            # An alias inside what it refers to never ends.
            json.dumps(data, default=str, skipkeys=True)
        except (yaml.YAMLError, ValueError, AttributeError, KeyError, RecursionError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
            raise BadRules([Fault(self.name, mark.line + 1 if mark else 1, f"not valid YAML: {problem}")]) from None
        if data is None:
            return None
        fields = {str(key).lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
        try:
            return self._model(fields).model_validate(fields)
        except ValidationError as error:
            faults = [self.fault(location, message) for location, message in _innermost(complaints(error))]
            raise BadRules(faults) from None

    def _model(self, fields: dict[str, Any]) -> type[Rule]:
        if "task" in fields:
            return Task
        if "policy" in fields:
            return Policy
        if "app" in fields:
            return AppProfile
        if fields and fields.keys() <= Definitions.model_fields.keys():
            return Definitions
        hint = "start it with `task:`, `policy:` or `app:`, or give it only `views`, `macros` and `lists`"
        raise BadRules([Fault(self.name, 1, f"this is not a rule file; {hint}")])

    def fault(self, location: Location, message: str, severity: Literal["error", "warning"] = "error") -> Fault:
        return Fault(self.name, self._line(location, message), message, severity)

    @cached_property
    def _root(self) -> Any:
        return yaml.compose(self.text, _Loader)

    def _line(self, location: Location, message: str) -> int:
        """Gives the line of a part. Inside a query, that is of the first name that the message quotes."""
        node, line = self._root, self._root.start_mark.line
        for step in location:
            node, line = _descend(node, step) or (node, line)
        quoted = re.search(r'column (?:named )?"(\w+)"|"(\w+)"|(\$\w+)|(\w+)\(\)', message)
        if isinstance(node, yaml.ScalarNode) and quoted:
            name = re.compile(rf"(?<!\w){re.escape(quoted[quoted.lastindex or 0])}\b", re.IGNORECASE)
            lines = self.text.split("\n")[node.start_mark.line : node.end_mark.line + 1]
            for number, text in enumerate(lines, node.start_mark.line + 1):
                if name.search(text):
                    return number
        return int(line) + 1


def _descend(node: yaml.Node, step: str | int) -> tuple[yaml.Node, int] | None:
    """Gives a node's item or field, and its line from 0, if it has one of that index or name."""
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        item = node.value[step]
        return item, item.start_mark.line
    if isinstance(node, yaml.MappingNode):
        names = (step, "query") if step == "exists" else (str(step).lower(),)
        for key, value in node.value:
            if str(key.value).lower() in names:
                return value, key.start_mark.line
    return None


def _innermost(found: Sequence[tuple[Location, str]]) -> list[tuple[Location, str]]:
    """Drops each complaint that has another inside it. pydantic calls a list too short when one of its items fails."""
    enclosing = set()
    for location, _ in found:
        for length in range(len(location)):
            enclosing.add(location[:length])
    return [(location, message) for location, message in found if location not in enclosing]


def read_folder(folder: Path, *, built_in: bool = False) -> tuple[RuleFile, ...]:
    """Reads the rule files in or below a folder, or the one file at that path."""
    if not folder.exists():
        raise UsageError(f"{folder} does not exist; give a folder of rule files, such as `rules export` makes")
    paths = _visible_files(folder)
    found = []
    for path in paths:
        if path.suffix.lower() in (".yaml", ".yml"):
            name = path.relative_to(folder).as_posix() if built_in else str(path)
            found.append(RuleFile(name, _read_text(path, name), built_in))
    # An empty folder is how to ask for the built-in rules alone. One with other files in it is a mistake.
    if paths and not found:
        raise UsageError(f"{folder} holds no rule file, only such as {paths[0].name}; they must end in .yaml")
    return tuple(found)


def _visible_files(folder: Path) -> list[Path]:
    candidates = sorted(folder.rglob("*")) if folder.is_dir() else [folder]
    files = []
    for path in candidates:
        is_hidden = any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
        if not is_hidden and path.is_file():
            files.append(path)
    return files


def _read_text(path: Path, name: str) -> str:
    try:
        if path.stat().st_size > limits.MANIFEST_BYTES.value:
            raise UsageError(limits.MANIFEST_BYTES.exceeded(name))
        return file_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}); check its permissions") from None
