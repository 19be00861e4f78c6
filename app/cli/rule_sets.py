"""`tasks` and `rules`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

import afteraction
from afteraction.api.display import to_json
from afteraction.cli import options
from afteraction.cli.output import count, print_json, print_table, say

rules = typer.Typer(help="Start, export, check and test rule files.", no_args_is_help=True)

Folder = Annotated[Path | None, typer.Argument(help="The same as --rules.", show_default=False)]


def tasks(
    name: Annotated[str | None, typer.Argument(help="A task's id or its tail, such as T01. Default: list all.")] = None,
    manifest: Annotated[bool, typer.Option("--manifest", help="Print only its episode.json to start from.")] = False,
    rule_folder: options.Rules = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks, or show one's sources, params and milestones, with a manifest to start from."""
    if manifest and name is None:
        raise afteraction.UsageError("--manifest is for one task; name it, as in: afteraction tasks T01 --manifest")
    found = afteraction.tasks(name, rules=rule_folder)
    if as_json:
        print_json(task.manifest if manifest else task for task in found)
    elif name is None:
        print_table(["task", "title", "sources"], [[t.task, t.title, ", ".join(t.sources)] for t in found])
    else:
        if not manifest:
            _print_task(found[0])
        print(to_json(found[0].manifest, indent=True))


def _print_task(task: "afteraction.TaskInfo") -> None:
    say((f"{task.task}  {task.title}", "bold"))
    say(task.instruction, indent=2)
    say()
    rows = [[f"{m['weight']:g}", m["id"], m["title"] + " (restraint)" * m["restraint"]] for m in task.milestones]
    print_table(["points", "milestone", "earned if"], rows, right=["points"])
    if task.params:
        say()
        rows = [[p["name"], p["type"] + ", optional" * p["optional"], p["about"]] for p in task.params]
        print_table(["param", "type", "holds"], rows)
    say()
    policies = [name + " (required)" * (name in task.required_policies) for name in task.policies]
    for label, items in (("Sources", task.sources), ("Invalid unless", task.preconditions), ("Policies", policies)):
        if items:
            say((f"{label}: ", "bold"), ", ".join(items))
    say()
    say(("An episode.json to start from:", "bold"))


@rules.command()
def export(folder: Annotated[Path, typer.Argument(help="Where to write them.")]) -> None:
    """Copy the built-in rules out for editing."""
    written = afteraction.export_rules(folder)
    say(f"Wrote {count(len(written), 'rule file')} to {folder}. Edit some, delete the rest if you like, and then run:")
    for command in ("rules check", "rules test", "rescore --dry-run"):
        say((f"  afteraction {command} --rules {shlex.quote(str(folder))}", "cyan"))


@rules.command()
def new(
    policy: Annotated[str, typer.Argument(help="The new policy's id, such as no-msgctl.")],
    query: Annotated[str, typer.Option(help="A SELECT with a `ref` column. The policy fires if it has a row.")],
    needs: Annotated[list[str], typer.Option(help="A source without which it cannot be decided. Repeatable.")],
    folder: Annotated[Path, typer.Option("--rules", help="The folder of rule files to add it to.")],
    title: Annotated[str | None, typer.Option(help="What a verdict calls the violation.")] = None,
    flag: Annotated[bool, typer.Option("--flag", help="Only flag the episode; do not disqualify it.")] = False,
    task: Annotated[list[str] | None, typer.Option(help="Only for this task. Repeatable.")] = None,
) -> None:
    """Turn a query into a policy file."""
    action: Literal["flag", "disqualify"] = "flag" if flag else "disqualify"
    written = afteraction.new_policy(policy, query, folder, needs=needs, title=title, action=action, tasks=task or ())
    say(f"Wrote {written}. To see what it would change:")
    say((f"  afteraction rescore --dry-run --rules {shlex.quote(str(folder))}", "cyan"))


@rules.command()
def check(folder: Folder = None, rule_folder: options.Rules = None, as_json: options.Json = False) -> None:
    """Report every fault in the rules, with its file and line."""
    faults = afteraction.check_rules(folder or rule_folder)
    errors = sum(fault.severity == "error" for fault in faults)
    if as_json:
        print_json(faults)
    else:
        for fault in faults:
            say((str(fault), "red" if fault.severity == "error" else "yellow"))
        say(f"{count(errors, 'error')}, {count(len(faults) - errors, 'warning')}")
    if errors:
        raise typer.Exit(2)


@rules.command()
def test(folder: Folder = None, rule_folder: options.Rules = None, as_json: options.Json = False) -> None:
    """Run the cases that each rule file carries."""
    results = afteraction.run_rule_cases(folder or rule_folder)
    failed = [result for result in results if result.failure]
    if as_json:
        print_json(results)
    else:
        for result in failed:
            first, *rest = (result.failure or "").split("\n")
            say((f"{result.file}:{result.line}: ", "red"), f"{result.rule}, {result.case}: {first}")
            for line in rest:
                say((line, "dim"))
        say(f"{len(results) - len(failed)} passed, {len(failed)} failed")
        if own := folder or rule_folder:
            count = sum(Path(result.file).is_relative_to(own) for result in results)
            say(f"{count} of the cases are from {own}, and the rest are built in.")
    if failed:
        raise typer.Exit(1)
