"""Prints to terminals and pipes. Text from a bundle is only ever shown, never acted on."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from afteraction.api.display import to_json, visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text


Cell = str | tuple[str, str]


@cache
def _console(*, errors: bool) -> "Console":
    from rich.console import Console

    console = Console(stderr=errors, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        # A pipe has no width, and a folded id cannot be searched for.
        console.width = 100_000
    return console


def _text(cell: Cell) -> "Text":
    from rich.text import Text

    return Text(visible(cell)) if isinstance(cell, str) else Text(visible(cell[0]), cell[1])


def say(*pieces: Cell, indent: int = 0, errors: bool = False) -> None:
    """Prints one line, in which each piece is text, or text and a style. It wraps under its own indent."""
    from rich.text import Text

    console, line = _console(errors=errors), Text().join(map(_text, pieces))
    # Commands must stay on one line, so that they can be copied.
    for part in line.wrap(console, max(20, console.width - indent)) if indent else (line,):
        part.rstrip()
        console.print(Text(" " * indent) + part, soft_wrap=True)


def complain(message: str) -> None:
    print(visible(message, one_line=False), file=sys.stderr)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, right: Sequence[str] = (), errors: bool = False
) -> None:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(_text(header), justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    console = _console(errors=errors)
    with console.capture() as captured:
        console.print(table)
    console.file.write(re.sub(r"(?m) +$", "", captured.get()))


def print_json(values: Iterable[Any]) -> None:
    """JSON Lines, which are UTF-8 whatever the terminal's encoding is."""
    sys.stdout.flush()
    for value in values:
        sys.stdout.buffer.write(f"{to_json(value)}\n".encode())
    sys.stdout.buffer.flush()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Shows progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress

    columns = (progress.SpinnerColumn(), title, progress.BarColumn(), progress.MofNCompleteColumn())
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=_console(errors=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
