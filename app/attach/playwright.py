"""Records an episode from any Playwright context, of the sync or the async API."""

import os
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar

from afteraction.attach.bundle import ExternalBundle, checked_score
from afteraction.schemas.errors import CaptureError

T = TypeVar("T")
_DEVICE = "browser"


class RecordedContext:
    """Traces a browser context for the length of a `with` or `async with` block, and leaves a bundle in `out`.

    Every call in the block is the agent's, unless it is made through `as_harness`.
    """

    def __init__(
        self,
        context: Any,
        task: str,
        out: str | os.PathLike[str] = "bundles",
        *,
        agent: str | None = None,
        episode_id: str | None = None,
        labels: Mapping[str, Any] | None = None,
        allow_scripts: bool = False,
        screenshots: bool = True,
    ) -> None:
        self._context = context
        self._screenshots = screenshots
        self._bundle = ExternalBundle.under(out, task, episode_id=episode_id, agent=agent, labels=labels or {})
        self._bundle.devices[_DEVICE] = {"platform": "browser"}
        if allow_scripts:
            self._bundle.params["allow_scripts"] = True
        self._score: float | None = None
        self._started_at = datetime.now(timezone.utc)
        self._ended_at: datetime | None = None

    @property
    def folder(self) -> Path:
        """The bundle."""
        return self._bundle.folder

    @property
    def score(self) -> float | None:
        """What the benchmark's checker gave, from 0 to 1. It may be set after the block too."""
        return self._score

    @score.setter
    def score(self, score: SupportsFloat | None) -> None:
        self._score = None if score is None else checked_score(score)
        if self._ended_at:
            self._bundle.write(self._started_at, self._ended_at, self._score)

    def as_harness(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Calls a function that sets up, observes or grades. The reader knows its calls by this name on their stack."""
        return function(*args, **kwargs)

    async def as_harness_async(self, function: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> T:
        """`as_harness`, for the async API."""
        return await function(*args, **kwargs)

    def __enter__(self) -> "RecordedContext":
        with self._starting():
            for tracing in self._tracings().values():
                tracing.start(screenshots=self._screenshots, snapshots=True)
        return self

    def __exit__(self, *_: object) -> None:
        for name, tracing in self._tracings().items():
            with self._saving(name) as path:
                tracing.stop(path=path)
        self._finish()

    async def __aenter__(self) -> "RecordedContext":
        with self._starting():
            for tracing in self._tracings().values():
                await tracing.start(screenshots=self._screenshots, snapshots=True)
        return self

    async def __aexit__(self, *_: object) -> None:
        for name, tracing in self._tracings().items():
            with self._saving(name) as path:
                await tracing.stop(path=path)
        self._finish()

    def _tracings(self) -> dict[str, Any]:
        """By the file that each writes. Since 1.63, only a second trace shows what `page.request` sends."""
        tracings = {"trace.zip": self._context.tracing}
        of_requests = getattr(self._context.request, "tracing", self._context.tracing)
        if of_requests is not self._context.tracing:
            tracings["requests.zip"] = of_requests
        return tracings

    @contextmanager
    def _starting(self) -> Iterator[None]:
        self._started_at = datetime.now(timezone.utc)
        try:
            yield
        except Exception as error:
            self.folder.rmdir()
            remedy = "give an open context that nothing else is tracing"
            raise CaptureError(f"tracing cannot start ({_first_line(error)}); {remedy}") from error

    @contextmanager
    def _saving(self, name: str) -> Iterator[Path]:
        """Lists a trace even if it is lost, so that the episode is undecided rather than clean."""
        source = {"kind": "playwright", "device": _DEVICE, "path": name}
        self._bundle.sources.append(source)
        try:
            yield self.folder / name
        except Exception as error:  # noqa: BLE001 - Playwright is not imported here, and the run must go on
            source["note"] = f"it could not be saved ({_first_line(error)}); close the context only after recording"
            warnings.warn(f"{self.folder / name}: {source['note']}", stacklevel=4)

    def _finish(self) -> None:
        self._ended_at = datetime.now(timezone.utc)
        self._bundle.write(self._started_at, self._ended_at, self._score)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
