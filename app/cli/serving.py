"""`serve` and `submit`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import afteraction
from afteraction.api.display import score_range
from afteraction.cli import options
from afteraction.cli.output import complain, count, print_json, print_table, say

if TYPE_CHECKING:
    from afteraction.schemas.submissions import Submissions


def serve(
    store: options.Store = None,
    host: Annotated[str, typer.Option(help="The address to listen on. All but loopback need --tokens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 for any free one.")] = 8765,
    tokens: Annotated[Path | None, typer.Option(help="A JSON Lines file of tokens, of which one is needed.")] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(help="A name that it is reached by. Repeatable. With no --tokens, a proxy lets anyone in."),
    ] = None,
    rules: options.Rules = None,
    strict: options.Strict = False,
    strict_captured: options.StrictCaptured = False,
    roster: options.Roster = None,
    trust: options.Trust = None,
    open_leaderboard: Annotated[
        bool, typer.Option("--open-leaderboard", help="Let upload tokens see the leaderboard.")
    ] = False,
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
        open_leaderboard=open_leaderboard,
    )
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    request_log = logging.getLogger("afteraction.requests")
    request_log.addHandler(handler)
    request_log.setLevel(logging.INFO)
    afteraction.serve(app, host=host, port=port, ready=lambda url: say(f"Serving {url} until Ctrl-C", errors=True))


def submit(
    url: Annotated[str, typer.Argument(help="The server, such as https://scores.example.org.")],
    bundles: Annotated[list[Path] | None, typer.Argument(help="Bundles, or folders to search for them.")] = None,
    token: Annotated[
        str | None, typer.Option(envvar="AFTERACTION_TOKEN", help="Your token. Other users can see it here.")
    ] = None,
    as_json: options.Json = False,
    status: Annotated[
        bool,
        typer.Option("--status", help="Show your episodes, rejections, what is still expected, and your standing."),
    ] = False,
) -> None:
    """Upload bundles to a server, and show their scores. Example: afteraction submit http://localhost:8765 runs/"""
    from afteraction.pipelines.intake.locations import bundles_at

    if not (bundles or status):
        raise afteraction.UsageError("name the bundles to upload, or give --status to see those that you have uploaded")
    client = afteraction.Client(url, token)
    found = [bundle for place in bundles or () for bundle in bundles_at(place)]
    rejections = 0
    for result in client.submit_all(found):
        if as_json:
            print_json([result])
        if isinstance(result, afteraction.Rejection):
            rejections += 1
            complain(f"rejected {result.bundle}: {result.reason}")
        elif not as_json:
            say(f"{result.episode_id}  {_outcome(result)}")
    if status and as_json:
        print_json([client.submissions()])
    elif status:
        _print_submissions(client.submissions())
    if rejections:
        raise typer.Exit(1)


def _outcome(result: "afteraction.Scores | afteraction.Verdict") -> str:
    if result.withdrawn:
        return "withdrawn"
    score = "" if result.score_min is None else score_range((result.score_min, result.score_max))
    return f"{result.status} {score}"


def _print_submissions(own: "Submissions") -> None:
    from afteraction.verifiers.analysis.ranks import rank_text

    def section(title: str, headers: list[str], rows: list[list[str]]) -> None:
        if rows:
            say()
            say((title, "bold"))
            print_table(headers, rows)

    say(f"{own.submitter} has {count(own.total, 'episode')} stored, and {len(own.expected):,} still expected.")
    episodes = []
    for row in own.verdicts:
        note = ", awaits its replacement" if row.replaceable else ""
        episodes.append([row.episode_id, row.task, row.agent or "", _outcome(row) + note])
    section("Episodes", ["episode", "task", "agent", "result"], episodes)
    rejections = [[f"{row.at:%Y-%m-%d %H:%M} UTC", row.bundle, row.cause] for row in own.rejections]
    section("Latest rejections", ["when", "file", "cause"], rejections)
    expected = [[row.episode_id, row.task, row.agent or ""] for row in own.expected]
    section("Still expected", ["episode", "task", "agent"], expected)
    standings = []
    for line in own.standings:
        rank = f"{rank_text(line.rank)} of {line.ranked_agents}" if line.rank else "none"
        standings.append([line.agent, rank, score_range(line.mean_score), score_range(line.mean_score_ci)])
    section("Standing", ["agent", "rank", "mean score", "95% CI"], standings)
