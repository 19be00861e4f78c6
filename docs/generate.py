"""Writes the reference pages from the code and the rules. A test fails if they are out of date: run `make docs`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

import afteraction
from afteraction.api.catalogue import Relation, relations
from afteraction.cli import application
from afteraction.schemas import limits, params, snapshot_tables, sources
from afteraction.schemas.manifest import Manifest
from afteraction.verifiers.functions.registry import built_in_functions
from afteraction.verifiers.loading.rulebook import rulebook

FOLDER = Path(__file__).resolve().parent
NOTICE = "<!-- Made by `make docs`. Do not edit. -->"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(str(c).split()).replace("|", "\\|") for c in row) + " |" for row in lines
    )


def _columns(relation: Relation, shown: Iterable[str]) -> str:
    rows = ([f"`{c['name']}`", c["type"], c["about"]] for c in relation.columns if c["name"] in set(shown))
    return table(["Column", "Type", "Holds"], rows)


def tables_page() -> Iterator[str]:
    yield "# Tables and views"
    yield "`afteraction sql` reads all of these, and rules all but the results. Times are UTC."
    found = {relation.name: relation for relation in relations()}
    for kind, title in (("evidence", "Evidence"), ("result", "Results")):
        yield f"## {title}"
        for relation in (r for r in found.values() if r.kind == kind and r.name not in snapshot_tables.SNAPSHOT_TABLES):
            yield f"### {relation.name}\n\n{relation.about}"
            if relation.columns:
                yield _columns(relation, [column["name"] for column in relation.columns])
    yield "## Snapshots\n\nEach of these has a row for `before` and one for `after`, with these columns and its own."
    yield _columns(found["calls"], snapshot_tables.SNAPSHOT_COLUMNS)
    for name, snapshot in snapshot_tables.SNAPSHOT_TABLES.items():
        yield f"### {name}\n\n{snapshot.about}"
        yield _columns(found[name], set(snapshot.schema.names) - snapshot_tables.SNAPSHOT_COLUMNS)
    yield "## Views\n\n`afteraction schema NAME` prints a view's SQL."
    yield table(["View", "Holds"], ([f"`{r.name}`", r.about] for r in found.values() if r.kind == "view"))


def functions_page() -> Iterator[str]:
    book = rulebook()
    yield "# Functions, lists and param types"
    yield "## Functions\n\nRules and `sql` can call these. Each gives null if it cannot tell, or is given null."
    rows = [[f"`{name}({', '.join(f.arguments)})`", f.returns, f.about] for name, f in built_in_functions().items()]
    rows += [[f"`{name}({', '.join(m.rule.args)})`", "macro", m.rule.about] for name, m in book.macros.items()]
    yield table(["Function", "Gives", "Meaning"], rows)
    yield "## Lists\n\nA rule reads one as `$name`. A file in `--rules` with `lists: {name: [...]}` replaces it."
    rows = [
        [f"`{name}`", p.rule.about, ", ".join(f"`{item}`" for item in p.rule.items)] for name, p in book.lists.items()
    ]
    yield table(["List", "Holds", "Built in"], rows)
    yield "## Param types\n\n`[type]` is a list, and `{name: type, ...}` an object."
    yield table(["Type", "Holds"], ([f"`{name}`", scalar.about] for name, scalar in params.SCALARS.items()))


def tasks_page() -> Iterator[str]:
    yield "# Tasks"
    yield "`afteraction tasks ID` prints one of these, with an `episode.json` to start from. (R) marks restraint."
    for task in afteraction.tasks():
        yield f"## {task.task}: {task.title}\n\n{task.instruction.replace('<', '&lt;')}"
        rows = ([f"{m['weight']:g}", f"`{m['id']}`", m["title"] + " (R)" * m["restraint"]] for m in task.milestones)
        yield table(["Points", "Milestone", "Earned if"], rows)
        facts = [f"Sources: {', '.join(task.sources)}."]
        facts += [
            f"`params.{p['name']}` ({p['type']}{', optional' * p['optional']}): {p['about']}" for p in task.params
        ]
        facts += [f"Invalid unless: {title}." for title in task.preconditions]
        facts += [f"Requires the policy `{name}`." for name in task.required_policies]
        yield "\n".join(f"- {fact}" for fact in facts)


def policies_page() -> Iterator[str]:
    yield "# Policies"
    yield (
        "Each looks only inside the window and at the agent's devices, and passes over what `harness` excuses. A "
        "blocked or failed attempt counts. [Sources](../sources.md) says what each log can and cannot show."
    )
    tasks = afteraction.tasks()
    for name, placed in sorted(rulebook().policies.items()):
        policy = placed.rule
        own, others = (
            [t.task.rpartition("-")[2] for t in tasks if (name in t.policies) == has] for has in (True, False)
        )
        scope = ", ".join(own) if len(own) < len(others) else "all" + f" but {', '.join(others)}" * bool(others)
        default = "unless its `policies` leave it out" if "*" in policy.tasks else "only if it asks for it"
        yield (
            f"## {name}\n\n{policy.title}. Action: `{policy.action}`. Built-in tasks: {scope or 'none'}. "
            f"A task of your own gets it {default}.\n\n{policy.about.strip()}"
        )


def limits_page() -> Iterator[str]:
    yield "# Limits"
    yield (
        "Each bounds untrusted input, and an environment variable changes it. A bundle past one is rejected. A "
        "file past one is a problem, and a query past one fails, so the checks that need them are unknown."
    )
    yield table(["Variable", "Default", "Bounds"], ([f"`{x.variable}`", f"{x.default:,}", x.about] for x in limits.ALL))


def kinds_page() -> Iterator[str]:
    yield "# Kinds of source"
    rows = (
        [
            f"`{kind.name}`",
            "log" if kind.is_log else "snapshot",
            kind.about,
            f"`{kind.file_name}{'/' * kind.is_folder}`" if kind.file_name else "",
            ", ".join(kind.tables),
            ", ".join(f"`{kind.name}.{aspect}`" for aspect in kind.aspects),
        ]
        for kind in sources.BUILT_IN.values()
    )
    yield table(["Kind", "Is a", "Holds", "Usual name", "Fills", "Aspects"], rows)


def _commands(group: Any, prefix: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
            continue
        yield f"## {prefix} {name}\n\n{' '.join(command.help.split())}"
        names = (p.opts[0] if p.opts[0].startswith("-") else p.opts[0].upper() for p in command.params)
        yield table(["Argument", "Meaning"], ([f"`{n}`", p.help] for n, p in zip(names, command.params, strict=True)))


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Exit status: 0 done, whatever the scores; 1 something was rejected or failed, and the rest was done; "
        "2 wrong usage or bad rules. Progress and errors go to standard error."
    )
    yield from _commands(typer.main.get_command(application()), "afteraction")


def pages() -> dict[Path, str]:
    makers = (commands_page, functions_page, kinds_page, limits_page, policies_page, tables_page, tasks_page)
    made = {f"{make.__name__.removesuffix('_page')}.md": "\n\n".join([NOTICE, *make()]) for make in makers}
    made["episode.schema.json"] = json.dumps(Manifest.model_json_schema(), indent=1)
    return {FOLDER / "reference" / name: f"{text}\n" for name, text in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
