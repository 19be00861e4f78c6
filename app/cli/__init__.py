"""The command line. A command parses its arguments, calls the API and prints."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from afteraction.cli import (
    comparing,
    erasing,
    exports,
    history,
    imports,
    inspection,
    maintenance,
    queries,
    recording,
    rule_sets,
    scoring,
    serving,
)
from afteraction.cli.output import complain
from afteraction.schemas.errors import AfteractionError, UsageError
from afteraction.schemas.version import VERSION

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Score": (scoring.demo, scoring.demo_desktop, scoring.score, scoring.watch, serving.submit),
    "Sum up": (history.report, comparing.compare, comparing.audit),
    "Record": (recording.record, recording.doctor, recording.keygen, recording.seal),
    "Investigate": (
        serving.serve,
        inspection.explain,
        queries.timeline,
        queries.sql,
        queries.hunt,
        inspection.schema,
        inspection.read,
    ),
    "Change": (history.rescore, history.amend, history.diff, history.rebuild),
    "Rules": (rule_sets.tasks,),
    "Store": (maintenance.verify, maintenance.backup, maintenance.compact, erasing.erase),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"afteraction {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Judge computer-use agents after the fact, from recorded evidence. Start with: afteraction demo"""


def application(asked: str | None = None) -> typer.Typer:
    """All the commands, or only the one asked for, since building each takes a noticeable time."""
    app = typer.Typer(callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    commands = [(panel, command) for panel, listed in _PANELS.items() for command in listed]
    chosen = [(panel, command) for panel, command in commands if command.__name__.replace("_", "-") == asked]
    for panel, command in chosen or commands:
        app.command(rich_help_panel=panel)(command)
    if not chosen:
        app.add_typer(imports.imports, name="import", rich_help_panel="Record")
        app.add_typer(rule_sets.rules, name="rules", rich_help_panel="Rules")
        app.add_typer(exports.export, name="export", rich_help_panel="Store")
    return app


def _exit_cleanly(number: int, _: object) -> None:
    """Unwinds as Ctrl-C does, so that unpacked evidence is not left in the temporary folder."""
    sys.exit(128 + number)


def main() -> None:
    signal.signal(signal.SIGTERM, _exit_cleanly)
    # Imports and batches make millions of objects and few cycles. Collecting less often saves a fifth of the time.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8 whatever the locale is, and a terminal gets escapes for what it cannot show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        application(next(iter(sys.argv[1:]), None))(prog_name="afteraction")
    except AfteractionError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename or 'a file'}: {error.strerror or error}; mend that and run the command again")
        sys.exit(1)
    except MemoryError:
        complain("out of memory, and nothing was stored; try fewer --workers")
        sys.exit(1)
    finally:
        # Spares the interpreter a last search for cycles as it exits.
        gc.freeze()
