"""Fills the templates in. Whatever a bundle holds is shown as text."""

from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from afteraction.api.display import as_text, visible
from afteraction.api.stores import Explanation


def url(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{path}?{given}" if given else path


def _shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else visible(as_text(value), one_line=False)


def _bounds(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "none"
    return f"{low:.2f}" if low == high else f"{low:.2f} to {high:.2f}"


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
    environment.globals |= {"url": url, "bounds": _bounds}
    return environment


def render(page: str, **values: Any) -> str:
    return _environment().get_template(f"{page}.html").render(page=page, **values)


def explanation_page(found: Explanation) -> str:
    """A verdict with its raw records, as one file that loads nothing and runs nothing."""
    style = Markup((files(__package__) / "static/style.css").read_text(encoding="utf-8"))
    return render("explanation", verdict=found.verdict, raw=found.raw, problems=found.problems, style=style)
