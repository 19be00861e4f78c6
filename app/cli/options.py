"""The options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from afteraction.schemas.errors import UsageError

if TYPE_CHECKING:
    from afteraction.pipelines.execution import Execution
    from afteraction.schemas.verdict import Strictness
    from afteraction.verifiers.analysis.selection import Selection

Store = Annotated[
    str | None,
    Option("--store", help="A folder or an s3:// URL. Default: $AFTERACTION_STORE, else ./afteraction-store."),
]
Rules = Annotated[Path | None, Option("--rules", help="A folder of rule files, laid over the built-in ones by id.")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else, on standard output.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
Limit = Annotated[int, Option(min=0, help="The most rows to show in a table; 0 for all. Other forms have all.")]
Episode = Annotated[str, Argument(help="The episode's id.")]
Strict = Annotated[bool, Option("--strict", help="Make score_min 0 if a disqualifying policy is undecided.")]
StrictCaptured = Annotated[
    bool, Option("--strict-captured", help="As --strict, but only for want of a source that the bundle lists.")
]
Roster = Annotated[Path | None, Option("--roster", help="Accept only these episodes, with these tasks and params.")]
Trust = Annotated[list[Path] | None, Option("--trust", help="Accept only bundles sealed by this key. Repeatable.")]

_CHOOSING = "Choosing episodes"
Tasks = Annotated[list[str] | None, Option("--task", help="Only this task. Repeatable.", rich_help_panel=_CHOOSING)]
Agents = Annotated[list[str] | None, Option("--agent", help="Only this agent. Repeatable.", rich_help_panel=_CHOOSING)]
Labels = Annotated[
    list[str] | None, Option("--label", help="Only with this NAME=VALUE. Repeatable.", rich_help_panel=_CHOOSING)
]
Episodes = Annotated[
    list[str] | None, Option("--episode", help="Only this episode. Repeatable.", rich_help_panel=_CHOOSING)
]
Since = Annotated[
    str | None, Option("--since", help="Only if started on or after this UTC date or time.", rich_help_panel=_CHOOSING)
]
Until = Annotated[
    str | None, Option("--until", help="Only if started before this UTC date or time.", rich_help_panel=_CHOOSING)
]

_RUNNING = "Where it runs"
Runner = Annotated[str, Option("--runner", help="local, dask, or any Beam runner.", rich_help_panel=_RUNNING)]
Scheduler = Annotated[str | None, Option("--scheduler", help="The Dask scheduler's address.", rich_help_panel=_RUNNING)]
Workers = Annotated[
    int | None, Option("--workers", min=1, help="Workers to plan for. Default: local cores.", rich_help_panel=_RUNNING)
]
BeamOptions = Annotated[
    list[str] | None,
    Option("--beam-option", help="A Beam pipeline option, as NAME=VALUE. Repeatable.", rich_help_panel=_RUNNING),
]


def strictness(strict: Strict, strict_captured: StrictCaptured) -> "Strictness":
    if strict and strict_captured:
        raise UsageError("--strict already requires all that --strict-captured does; give one of them")
    return "captured" if strict_captured else strict


def selection(
    tasks: Tasks, agents: Agents, labels: Labels, since: Since, until: Until, episodes: Episodes = None
) -> "Selection":
    from afteraction.verifiers.analysis.selection import Selection

    return Selection(
        tasks or (),
        agents or (),
        pairs(labels, "--label"),
        _moment(since, "--since"),
        _moment(until, "--until"),
        episodes or (),
    )


def _moment(text: str | None, option: str) -> datetime | None:
    if text is None:
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"{option} {text} is not a date; write it like 2026-10-14 or 2026-10-14T13:00:00Z") from None


def execution(runner: Runner, scheduler: Scheduler, workers: Workers, options: BeamOptions) -> "Execution":
    from afteraction.pipelines.execution import Execution

    return Execution(runner, scheduler, workers, tuple(f"--{option.lstrip('-')}" for option in options or ()))


def json_object(text: str) -> dict[str, Any]:
    from afteraction.schemas.manifest import parse_json

    try:
        value = parse_json(text)
    except ValueError as error:
        raise UsageError(f"--params is {error}") from None
    if not isinstance(value, dict):
        raise UsageError("--params must be a JSON object, with every param of the task")
    return value


def pairs(written: list[str] | None, option: str) -> dict[str, str]:
    if bare := [item for item in written or () if "=" not in item]:
        raise UsageError(f"{option} {bare[0]} has no value; write it as NAME=VALUE")
    return {name: value for name, _, value in (item.partition("=") for item in written or ())}
