"""The commands that look after a store."""

from typing import Annotated

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import count, print_json, progress_bar, say


def verify(
    store: options.Store = None,
    head: Annotated[str | None, typer.Option(help="Also prove that history up to this digest is unchanged.")] = None,
    as_json: options.Json = False,
) -> None:
    """Recheck every stored byte, and print the digest that covers all history."""
    with progress_bar("Verifying") as progress:
        result = afteraction.verify(store=store, head=head, progress=progress)
    if as_json:
        print_json([vars(result) | {"ok": result.ok}])
    else:
        for fault in result.faults:
            say((fault, "red"))
        if result.ok:
            say(("Intact: ", "green"), f"{count(result.files, 'file')} in {count(result.commits, 'commit')}.")
            say(f"head {result.head or 'none yet'}")
        if result.redacted:
            runs = ", ".join(map(str, result.redacted))
            say(f"Commits from which text was erased: {runs}. Only a head noted since then vouches for the rest.")
        for run in result.unfinished_erasures:
            say((f"The erasure of run {run} has files left to delete; run that `afteraction erase` again.", "yellow"))
    if not result.ok:
        raise typer.Exit(1)


def backup(
    target: Annotated[str, typer.Argument(help="A folder or s3:// URL: new, empty, or an earlier backup.")],
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Copy the store, or what is new since the last backup. It is safe beside writers, and the copy is a store."""
    with progress_bar("Copying") as progress:
        result = afteraction.backup(target, store=store, progress=progress)
    if as_json:
        print_json([result])
    else:
        copied = f"{count(result.files_copied, 'file')} and {count(result.commits_copied, 'commit')}"
        say(f"Copied {copied}. {result.target} holds the store as of run {result.run}.")
        say(f"head {result.head or 'none yet'}")


def compact(store: options.Store = None, as_json: options.Json = False) -> None:
    """Merge small segments, which speeds up queries. It is safe beside readers and writers."""
    result = afteraction.compact(store=store)
    if as_json:
        print_json([result])
    elif result.run:
        say(f"Merged {count(result.files_before, 'file')} into {result.files_after:,}, as run {result.run}.")
    else:
        say("There is nothing to merge.")
