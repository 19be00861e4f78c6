"""`serve`."""

from pathlib import Path
from typing import Annotated

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import say


def serve(
    store: options.Store = None,
    host: Annotated[str, typer.Option(help="The address to listen on. All but loopback need --tokens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 for any free one.")] = 8765,
    tokens: Annotated[Path | None, typer.Option(help="A JSON Lines file of tokens, of which one is needed.")] = None,
    allow_host: Annotated[list[str] | None, typer.Option(help="A name that it is reached by. Repeatable.")] = None,
    rules: options.Rules = None,
    strict: options.Strict = False,
    strict_captured: options.StrictCaptured = False,
    roster: options.Roster = None,
    trust: options.Trust = None,
) -> None:
    """Serve the web app and the HTTP API."""
    app = afteraction.web_app(
        store=store,
        rules=rules,
        strict=options.strictness(strict, strict_captured),
        roster=roster,
        trust=trust or (),
        tokens=tokens,
        allowed_hosts=[host, *(allow_host or ())],
    )
    afteraction.serve(app, host=host, port=port, ready=lambda url: say(f"Serving {url} until Ctrl-C", errors=True))
