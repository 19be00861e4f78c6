"""`serve` and `submit`."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

import afteraction
from afteraction.cli import options
from afteraction.cli.output import complain, print_json, say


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
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    request_log = logging.getLogger("afteraction.requests")
    request_log.addHandler(handler)
    request_log.setLevel(logging.INFO)
    afteraction.serve(app, host=host, port=port, ready=lambda url: say(f"Serving {url} until Ctrl-C", errors=True))


def submit(
    url: Annotated[str, typer.Argument(help="The server, such as https://scores.example.org.")],
    bundles: Annotated[list[Path], typer.Argument(help="Bundles, or folders to search for them.")],
    token: Annotated[
        str | None, typer.Option(envvar="AFTERACTION_TOKEN", help="Your token. Other users can see it here.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Upload bundles to a server, and show their scores. Example: afteraction submit http://localhost:8765 runs/"""
    from afteraction.pipelines.intake.locations import bundles_at

    found = [bundle for place in bundles for bundle in bundles_at(place)]
    rejections = 0
    for result in afteraction.Client(url, token).submit_all(found):
        if as_json:
            print_json([result])
        if isinstance(result, afteraction.Rejection):
            rejections += 1
            complain(f"rejected {result.bundle}: {result.reason}")
        elif not as_json:
            bounds = dict.fromkeys(
                f"{bound:.2f}" for bound in (result.score_min, result.score_max) if bound is not None
            )
            say(f"{result.episode_id}  {result.status} {' to '.join(bounds)}")
    if rejections:
        raise typer.Exit(1)
