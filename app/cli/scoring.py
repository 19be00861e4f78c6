"""`score`, `watch` and `demo`."""

import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import Cell, complain, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from afteraction.schemas.verdict import Rejection, Verdict


def score(
    paths: Annotated[list[str], typer.Argument(help="Bundles, or folders or s3:// prefixes to search for them.")],
    store: options.Store = None,
    rules: options.Rules = None,
    strict: options.Strict = False,
    strict_captured: options.StrictCaptured = False,
    roster: options.Roster = None,
    trust: options.Trust = None,
    as_json: options.Json = False,
    runner: options.Runner = "local",
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    beam_options: options.BeamOptions = None,
) -> None:
    """Store and judge episode bundles. Example: afteraction score runs/"""
    from afteraction.api.scoring import score_lazily

    execution = options.execution(runner, scheduler, workers, beam_options)
    strictness = options.strictness(strict, strict_captured)
    with progress_bar("Scoring") as progress:
        results = score_lazily(paths, store, rules, strictness, roster, trust or (), execution, progress)
    rejections = _print_as_json(results) if as_json else _print_for_a_person(results, store)
    _exit_if_rejected(rejections)


def _print_as_json(results: Iterable["Verdict | Rejection"]) -> list["Rejection"]:
    rejections = []
    for result in results:
        print_json([result])
        if isinstance(result, afteraction.Rejection):
            rejections.append(result)
    return rejections


def _print_for_a_person(results: Iterable["Verdict | Rejection"], store: str | None) -> list["Rejection"]:
    from afteraction.cli import verdicts as show

    summary, rejections = show.RunningSummary(), []
    for result in results:
        if isinstance(result, afteraction.Rejection):
            rejections.append(result)
        else:
            summary.add(result)
    total = summary.statuses.total()
    if total == 1:
        show.print_verdict(summary.first[0])
    elif total:
        show.print_summary(summary.first, total)
    if total:
        say()
        example = summary.first_failure or summary.first[0]
        hint = f"For the evidence: afteraction explain {shlex.quote(example.episode_id)}{_store_flag(store)}"
        say(f"{summary.tally_text()} " if total > 1 else "", (hint, "dim"))
    return rejections


def watch(
    inbox: Annotated[Path, typer.Argument(help="The folder that bundles are dropped into.")],
    store: options.Store = None,
    rules: options.Rules = None,
    strict: options.Strict = False,
    strict_captured: options.StrictCaptured = False,
    roster: options.Roster = None,
    trust: options.Trust = None,
    settle: Annotated[float, typer.Option(min=0, help="Seconds for which an upload must be still.")] = 2.0,
    once: Annotated[bool, typer.Option("--once", help="Score what is there, and exit.")] = False,
    as_json: options.Json = False,
) -> None:
    """Score bundles as they arrive in a folder. Rejected ones move to its `rejected`, and none is deleted."""
    from afteraction.cli.verdicts import score_text, status_style

    terms: dict[str, Any] = {
        "rules": rules,
        "strict": options.strictness(strict, strict_captured),
        "roster": roster,
        "trust": trust or (),
    }
    rejections = 0
    with suppress(KeyboardInterrupt):
        for result in afteraction.watch(inbox, store=store, settle_s=settle, once=once, **terms):
            rejections += isinstance(result, afteraction.Rejection)
            if as_json:
                print_json([result])
            elif isinstance(result, afteraction.Rejection):
                say(("rejected ", "red"), f"{result.bundle}: {result.reason}")
            else:
                say(f"{result.episode_id}  ", (f"{result.status} {score_text(result)}", status_style(result)))
    if once and rejections:
        raise typer.Exit(1)


def _verdicts(results: Sequence["Verdict | Rejection"]) -> list["Verdict"]:
    return [result for result in results if isinstance(result, afteraction.Verdict)]


def _exit_if_rejected(results: Sequence["Verdict | Rejection"]) -> None:
    rejections = [result for result in results if isinstance(result, afteraction.Rejection)]
    for rejection in rejections:
        complain(f"rejected {rejection.bundle}: {rejection.reason}")
    if rejections:
        raise typer.Exit(1)


def _store_flag(store: str | None) -> str:
    return f" --store {shlex.quote(store)}" if store else ""


def demo(
    store: options.Store = None,
    bundles: Annotated[Path | None, typer.Option(help="Also keep the simulated bundles in this folder.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other episodes.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Score simulated and recorded episodes, honest and cheating, and show what to try next."""
    with progress_bar("Simulating and scoring") as progress:
        results = afteraction.demo(store=store, bundles=bundles, seed=seed, progress=progress)
    if as_json:
        print_json(results)
    elif verdicts := _verdicts(results):
        from afteraction.cli.verdicts import print_summary, tally_text

        recorded = [verdict for verdict in verdicts if verdict.task == "DinoReply"]
        say(("Simulated", "bold"), ". A policy's name stands where it disqualified the episode.")
        _print_grid([verdict for verdict in verdicts if verdict not in recorded])
        say()
        say(("Recorded", "bold"), " in a real messenger on a Linux desktop, with scripts for agents.")
        print_summary(recorded)
        say()
        say(tally_text(verdicts))
        say("Try next:")
        cheat = next((verdict for verdict in recorded if verdict.violations), verdicts[0])
        query = '"SELECT episode_id, rule, reason FROM violations"'
        for command in (f"explain {cheat.episode_id}", "report", "compare honest sloppy", f"sql {query}", "serve"):
            say((f"  afteraction {command}{_store_flag(store)}", "cyan"))
    _exit_if_rejected(results)


def demo_desktop(
    store: options.Store = None,
    bundles: Annotated[Path | None, typer.Option(help="Also keep the recorded bundles in this folder.")] = None,
    honest: Annotated[int, typer.Option(min=0, help="How many honest runs to record in each app.")] = 2,
    cheating: Annotated[int, typer.Option(min=0, help="How many cheating ones.")] = 3,
    as_json: options.Json = False,
    apps: Annotated[
        list[str] | None, typer.Option("--app", help="dino (the default), chromium or calc. Repeatable.")
    ] = None,
) -> None:
    """Record scripted agents in real apps on a private Linux desktop, and score them."""
    from afteraction.cli.verdicts import print_summary

    with progress_bar("Recording") as progress:
        results = afteraction.demo_desktop(
            store=store, bundles=bundles, honest=honest, cheating=cheating, progress=progress, apps=apps or ["dino"]
        )
    if as_json:
        print_json(results)
    elif verdicts := _verdicts(results):
        print_summary(verdicts)
        say()
        say((f"For the evidence: afteraction explain {verdicts[-1].episode_id}{_store_flag(store)}", "dim"))
    _exit_if_rejected(results)


def _print_grid(verdicts: Sequence["Verdict"]) -> None:
    from afteraction.cli.verdicts import score_text, status_style

    agents = list(dict.fromkeys(verdict.agent or "" for verdict in verdicts))
    cells = {
        (verdict.task, verdict.agent): (
            verdict.violations[0].rule if verdict.status == "disqualified" else score_text(verdict),
            status_style(verdict),
        )
        for verdict in verdicts
    }
    tasks = dict.fromkeys(verdict.task for verdict in verdicts)
    rows: list[list[Cell]] = [
        [task.rpartition("-")[2], *(cells.get((task, agent), ("", "")) for agent in agents)] for task in tasks
    ]
    print_table(["task", *agents], rows)
