"""Working with rule files: listing tasks, checking and testing rules, and copying the built-in ones out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from afteraction.api.arguments import StrPath, checked_overlay
from afteraction.pipelines.timeline.scenes import stage
from afteraction.schemas.errors import Fault, UsageError
from afteraction.schemas.manifest import FORMAT
from afteraction.schemas.params import type_text
from afteraction.schemas.rule import Task
from afteraction.schemas.sources import PHASES, all_kinds
from afteraction.verifiers.authoring import cases, lint
from afteraction.verifiers.compiling.plans import plan_of
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.loading.rule_files import read_folder
from afteraction.verifiers.loading.rulebook import Rulebook, built_in_files, rulebook


def check_rules(rules: StrPath | None = None) -> list[Fault]:
    """Every error and warning in the rules, with `rules` laid over the built-in ones."""
    overlay = read_folder(Path(rules)) if rules else ()
    return lint.lint(rulebook(overlay), stage, set(overlay) or None)


def run_rule_cases(rules: StrPath | None = None) -> list[cases.CaseResult]:
    """Runs the cases that each rule file carries. Raises BadRules if the rules have errors."""
    return cases.CaseRunner(rulebook(checked_overlay(rules) or ()), stage, Settings()).run_all()


def export_rules(folder: StrPath) -> list[Path]:
    """Copies the built-in rule files out for editing. It never overwrites one that was edited."""
    files = {Path(folder, file.name): file.text.encode() for file in built_in_files()}
    try:
        if edited := [path for path, data in files.items() if path.exists() and path.read_bytes() != data]:
            raise UsageError(f"{edited[0]} differs from the built-in file, so nothing was written; give a new folder")
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written ({error.strerror}); give another folder") from None
    return list(files)


@dataclass(frozen=True)
class TaskInfo:
    task: str
    title: str
    instruction: str
    # What its checks and required policies need, as written in rule files.
    sources: tuple[str, ...]
    # Each with `name`, `type`, `optional` and `about`.
    params: tuple[dict[str, Any], ...]
    preconditions: tuple[str, ...]
    # Each with `id`, `weight`, `restraint` and `title`.
    milestones: tuple[dict[str, Any], ...]
    policies: tuple[str, ...]
    required_policies: tuple[str, ...]
    # An `episode.json` to start from.
    manifest: dict[str, Any]


def tasks(name: str | None = None, *, rules: StrPath | None = None) -> list[TaskInfo]:
    """All tasks, or the one with that id or tail."""
    book = rulebook(checked_overlay(rules) or ())
    try:
        chosen = [book.task_named(name)] if name else [placed.rule for _, placed in sorted(book.tasks.items())]
    except ValueError as error:
        raise UsageError(str(error)) from None
    return [_describe(book, task) for task in chosen]


def _describe(book: Rulebook, task: Task) -> TaskInfo:
    plan = plan_of(book, task.task)
    needs = plan.requirements
    written = (
        ("witness: " if need.role == "witness" else "") + " or ".join(choice.source for choice in need.choices)
        for need in needs
    )
    listed = [source for device in task.scene.devices.values() for source in device.sources]
    needed = {choice.source for need in needs for choice in need.choices}
    return TaskInfo(
        task=task.task,
        title=task.title,
        instruction=" ".join(task.instruction.split()),
        sources=(*dict.fromkeys(written), *(f"{name} (optional)" for name in listed if name not in needed)),
        params=tuple(
            {"name": name, "type": type_text(param.type), "optional": param.optional, "about": param.about}
            for name, param in task.params.items()
        ),
        preconditions=tuple(check.title for check in task.preconditions),
        milestones=tuple(m.model_dump(include={"id", "weight", "restraint", "title"}) for m in task.milestones),
        policies=tuple(policy.policy for policy, _ in plan.policies),
        required_policies=task.requires,
        manifest=_starter_manifest(task),
    )


def _starter_manifest(task: Task) -> dict[str, Any]:
    """Made from the task's own scene, which names its devices and their sources, and has an example answer key."""
    devices, sources = {}, []
    for name, device in task.scene.devices.items():
        devices[name] = device.model_dump(exclude={"sources"}, exclude_defaults=True) | {"timezone": "America/New_York"}
        if "getevent" in device.sources:
            reading = {"host": "2026-10-14T15:00:00Z", "wall": "2026-10-14T15:00:00Z", "monotonic_s": 302.5}
            devices[name]["clocks"] = [reading | {"error_ms": 20}]
        sources += [entry for source in device.sources for entry in _starter_sources(task, name, source)]
    return {
        "format": FORMAT,
        "episode_id": "my-first-episode",
        "task": task.task,
        "agent": "my-agent",
        "started_at": "2026-10-14T15:00:00Z",
        "ended_at": "2026-10-14T15:03:00Z",
        "params": task.scene.params,
        "devices": devices,
        "sources": sources,
    }


def _starter_sources(task: Task, device: str, source: str) -> list[dict[str, str]]:
    declared = task.sources.get(source)
    kind = all_kinds()[declared.kind if declared else source]
    entry = {"kind": kind.name, "device": device} | ({"name": source} if declared else {})
    file_name = kind.file_name or source
    if kind.is_log or kind.name == "links":
        return [entry | {"path": f"{device}/{file_name}"}]
    files = {"files": f"{device}/after/files"} if "attachments" in kind.tables else {}
    return [
        entry | {"phase": phase, "path": f"{device}/{phase}/{file_name}"} | (files if phase == "after" else {})
        for phase in PHASES
    ]
