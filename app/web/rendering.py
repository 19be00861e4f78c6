"""Fills the templates in. Whatever a bundle holds is shown as text."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from afteraction.api.display import as_text, score_range, visible
from afteraction.api.reasons import why
from afteraction.verifiers.analysis.ranks import rank_text


@dataclass(frozen=True)
class Viewer:
    """What the frame of every page depends on."""

    # `maintainer`, `upload`, or None for someone who has not been let in.
    role: str | None = None
    open_leaderboard: bool = False
    unguarded_hosts: tuple[str, ...] = ()


# The server sets it for each request.
VIEWER: ContextVar[Viewer] = ContextVar("viewer")


def static_text(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def url(path: str, **query: object) -> str:
    """A link to one of the site's paths, such as `/episode`, from any of its pages.

    Every page is at the site's top level, so the link is relative, and holds under whatever prefix a proxy adds.
    A script writes `./episode` for the same reason.
    """
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f".{path}?{given}" if given else f".{path}"


def _shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else visible(as_text(value), one_line=False)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"url": url, "score_range": score_range, "why": why, "as_text": as_text}
    environment.globals["rank_text"] = rank_text
    # The way up to the top level. Only an error is ever shown below it.
    environment.globals["up"] = ""
    return environment


def render(page: str, **values: Any) -> str:
    return _environment().get_template(f"{page}.html").render(page=page, viewer=VIEWER.get(Viewer()), **values)
