"""Describes the public surface of the installed afteraction. Run with a release's Python, it records that release:

    CHECKOUT/.venv/bin/python tests/compatibility/surface.py CHECKOUT > tests/compatibility/releases/COMMIT.json

A surface maps each name to its parameters, spelt as in a signature: `["path", "*", "strict=False"]`.
"""

import dataclasses
import inspect
import json
import pkgutil
import re
import sys
import tempfile
import typing
from pathlib import Path

import pydantic
import typer
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute, iter_route_contexts

import afteraction
from afteraction.cli import application

# What the docs name in prose, where the release has it.
NAMED_IN_PROSE = (
    "afteraction.collectors.source.Notes",
    "afteraction.collectors.source.Source",
    "afteraction.schemas.errors.Unreadable",
    "afteraction.simulator.desktop.rig.isolated",
    "afteraction.simulator.desktop.rig.missing_packages",
)
# Modules that the docs offer whole.
PUBLIC_MODULES = ("afteraction", "afteraction.beam", "afteraction.schemas.rows")
# A caller only hands these on to the transforms.
OPAQUE = ("afteraction.beam.score_job", "afteraction.beam.rescore_job")
SPECIAL_METHODS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__")


def find(path):
    """What a dotted path names, or None."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        return None


def documented_paths(checkout):
    paths = {*NAMED_IN_PROSE, *PUBLIC_MODULES}
    for page in [checkout / "README.md", *checkout.glob("docs/*.md"), *checkout.glob("examples/**/*.py")]:
        text = page.read_text()
        paths.update(re.findall(r"\bafteraction(?:\.[A-Za-z]\w*)+", text))
        for module, names in re.findall(r"from (afteraction[\w.]*) import ([\w, ]+)", text):
            paths.update(f"{module}.{name.split()[0]}" for name in names.split(","))
    for module in filter(None, map(find, PUBLIC_MODULES)):
        paths.update(f"{module.__name__}.{name}" for name in _offered_by(module))
    return sorted(path for path in paths if find(path) is not None)


def _offered_by(module):
    if hasattr(module, "__all__"):
        return module.__all__
    classes = inspect.getmembers(module, inspect.isclass)
    return [name for name, value in classes if value.__module__ == module.__name__ and not name.startswith("_")]


def describe(paths):
    """The surface of these import paths, of the types that they give back, of the commands and of the routes."""
    python = PythonSurface()
    found = {path: value for path in paths if (value := find(path)) is not None}
    # A class is described under the name by which users import it, if it has one.
    python.described.update(value for value in found.values() if inspect.isclass(value))
    for path, value in found.items():
        python.add(path, value)
    return python.entries | dict(_commands(typer.main.get_command(application()), "afteraction")) | dict(_routes())


class PythonSurface:
    def __init__(self):
        self.entries = {}
        self.described = set()

    def add(self, name, value):
        if inspect.isclass(value):
            self._add_class(name, value)
        elif callable(value):
            self.entries[name] = _parameters(value)
            if name not in OPAQUE:
                self._add_types_in(inspect.signature(value).return_annotation)
        else:
            self.entries[name] = []

    def _add_class(self, name, cls):
        self.entries[name] = _constructor(cls)
        fields = _fields(cls)
        if fields:
            self.entries[f"{name} fields"] = list(fields)
        for annotation in fields.values():
            self._add_types_in(annotation)
        bases = [base.__name__ for base in cls.__mro__[1:] if issubclass(base, Exception)]
        self.entries.update({f"{name} is a {base}": [] for base in bases if base != "Exception"})
        for owner in filter(_is_ours, cls.__mro__):
            for member in vars(owner):
                if member not in fields and _is_public(member):
                    self._add_member(f"{name}.{member}", inspect.getattr_static(cls, member))

    def _add_member(self, name, member):
        function = getattr(member, "__func__", None) or getattr(member, "fget", None) or member
        if inspect.isfunction(function):
            self.add(name, function)
        else:
            self.entries[name] = []

    def _add_types_in(self, annotation):
        for argument in typing.get_args(annotation):
            self._add_types_in(argument)
        if inspect.isclass(annotation) and _is_ours(annotation) and annotation not in self.described:
            self.described.add(annotation)
            # No doc says where such a type lives, so it may move.
            self._add_class(annotation.__name__, annotation)


def _is_ours(definition):
    return definition.__module__.partition(".")[0] == "afteraction"


def _is_public(member):
    return member in SPECIAL_METHODS or not member.startswith(("_", "model_"))


def _fields(cls):
    if issubclass(cls, pydantic.BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    if dataclasses.is_dataclass(cls):
        return {field.name: field.type for field in dataclasses.fields(cls) if _is_public(field.name)}
    return dict(cls.__annotations__) if hasattr(cls, "_fields") else {}


def _constructor(cls):
    if issubclass(cls, pydantic.BaseModel):
        return ["*", *(_model_field(name, field) for name, field in cls.model_fields.items())]
    is_named_tuple = hasattr(cls, "_fields")
    has_own_constructor = inspect.isfunction(cls.__init__) and _is_ours(cls.__init__)
    return _parameters(cls) if is_named_tuple or has_own_constructor else []


def _model_field(name, field):
    return name if field.is_required() else _with_default(name, field.get_default(call_default_factory=True))


def _with_default(name, default):
    if isinstance(default, set | frozenset):
        default = sorted(default)
    # A record's text would change whenever it gained a field.
    is_plain = default is None or isinstance(default, str | bytes | int | float | tuple | list | dict | Path)
    return f"{name}={default!r}" if is_plain else f"{name}=<{type(default).__name__}>"


def _parameters(function):
    factories = {}
    if dataclasses.is_dataclass(function):
        factories = {field.name: field.default_factory for field in dataclasses.fields(function)}
    spelt = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in spelt:
            spelt.append("*")
        if parameter.kind is parameter.VAR_POSITIONAL:
            spelt += ["...=()", "*"]
        elif parameter.kind is parameter.VAR_KEYWORD:
            spelt += ["**={}"] if "*" in spelt else ["*", "**={}"]
        elif callable(factories.get(name)):
            spelt.append(_with_default(name, factories[name]()))
        elif parameter.default is not parameter.empty:
            spelt.append(_with_default(name, parameter.default))
        elif name not in ("self", "cls"):
            spelt.append(name)
    return spelt


def _commands(command, name):
    arguments, options = [], []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            # Nobody types an argument's name.
            spellings, listed = ["ARGUMENT" if parameter.nargs == 1 else "ARGUMENTS"], arguments
        else:
            value = "" if parameter.is_flag else " VALUE"
            spellings, listed = [flag + value for flag in (*parameter.opts, *parameter.secondary_opts)], options
        for spelling in spellings:
            listed.append(spelling if parameter.required else _with_default(spelling, parameter.default))
    yield f"$ {name}", [*arguments, "*", *options]
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, f"{name} {word}")


def _routes():
    if not hasattr(afteraction, "web_app"):
        return
    with tempfile.TemporaryDirectory() as folder:
        app = afteraction.web_app(store=Path(folder, "store"))
    for route in iter_route_contexts(app.routes):
        parameters = []
        if isinstance(route.original_route, APIRoute):
            fields = get_flat_params(route.dependant)
            outside_path = [field for field in fields if field.name not in route.param_convertors]
            parameters = [_model_field(field.alias, field.field_info) for field in outside_path]
        path = re.sub(r"\{.*?\}", "{}", route.path)
        for method in sorted(route.methods or ["GET"]):
            yield f"{method} {path}", ["*", *parameters]
    for name, schema in app.openapi().get("components", {}).get("schemas", {}).items():
        if "properties" in schema:
            yield f"JSON {name} fields", list(schema["properties"])


if __name__ == "__main__":
    surface = describe(documented_paths(Path(sys.argv[1])))
    lines = [f"{json.dumps(name)}: {json.dumps(surface[name])}" for name in sorted(surface)]
    print("{\n" + ",\n".join(lines) + "\n}")
