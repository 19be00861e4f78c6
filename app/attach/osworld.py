"""Records each episode of OSWorld's `DesktopEnv` as a bundle."""

import atexit
import functools
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from afteraction.attach.bundle import ExternalBundle, checked_score
from afteraction.attach.osworld_guest import Guest, Reading, Started
from afteraction.attach.osworld_tasks import TaskSettings, task_name
from afteraction.schemas.errors import CaptureError, UsageError

_LOG = logging.getLogger(__name__)
_DEVICE = "desktop"
_STEPS = "traj.jsonl"
# The controller's methods that look at the guest, and those that run the agent's code.
_OBSERVING = ("get_", "start_recording", "end_recording")
_ACTING = ("run_", "execute")


class RecordedDesktopEnv:
    """Stands in for a `DesktopEnv`, and writes a bundle into `out` for each task that it is reset to.

    An episode's evidence is fetched at the next `reset`, at `close`, or when Python exits. `bundles` lists the folders.
    """

    def __init__(
        self,
        env: Any,
        out: str | os.PathLike[str],
        *,
        agent: str | None = None,
        labels: Mapping[str, Any] | None = None,
        settings: TaskSettings | None = None,
    ) -> None:
        if getattr(env, "os_type", "Ubuntu") != "Ubuntu":
            raise UsageError(f"the guest runs {env.os_type}; only an Ubuntu guest can be recorded")
        # Runners set attributes of the environment, so ours go around `__setattr__`.
        vars(self).update(_env=env, _recording=_Recording(Path(out), agent, labels or {}, settings or TaskSettings()))
        atexit.register(self._recording.finish)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._env, name, value)

    def __enter__(self) -> "RecordedDesktopEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def bundles(self) -> list[Path]:
        return list(self._recording.bundles)

    def reset(self, task_config: Mapping[str, Any] | None = None, *args: Any, **options: Any) -> Any:
        self._recording.finish()
        observation = self._env.reset(task_config, *args, **options)
        if task_config is not None:
            self._recording.begin(self._env, task_config)
        return observation

    def step(self, action: Any, *args: Any, **options: Any) -> Any:
        episode = self._recording.episode
        if episode is None:
            return self._env.step(action, *args, **options)
        episode.drop_score()
        with episode.agent_at_work(action) as step:
            result = self._env.step(action, *args, **options)
            with _never_fatal("a screenshot was not kept"):
                step.screenshot = result[0].get("screenshot")
        return result

    def evaluate(self, *args: Any, **options: Any) -> Any:
        episode = self._recording.episode
        if episode is None:
            return self._env.evaluate(*args, **options)
        with episode.harness_at_work():
            score = self._env.evaluate(*args, **options)
        episode.take_score(score)
        return score

    def close(self) -> None:
        try:
            self._recording.finish()
        finally:
            self._env.close()


class _Recording:
    """The episodes of one environment, of which one at most is open."""

    def __init__(self, out: Path, agent: str | None, labels: Mapping[str, Any], settings: TaskSettings) -> None:
        self._out, self._agent, self._labels, self._settings = out, agent, labels, settings
        self.episode: _Episode | None = None
        self.bundles: list[Path] = []
        self._has_ever_started = False

    def begin(self, env: Any, task: Mapping[str, Any]) -> None:
        """Raises only until it has worked once: that is a fault of the set-up, which every task would meet."""
        if not self._has_ever_started:
            self._begin(env, task)
            self._has_ever_started = True
            return
        with _never_fatal("this task gets no bundle"):
            self._begin(env, task)

    def _begin(self, env: Any, task: Mapping[str, Any]) -> None:
        params = self._settings.params(task)
        guest = Guest(env.controller.http_server)
        started: Started | CaptureError
        try:
            started = guest.start(getattr(env, "client_password", None))
        except CaptureError as error:
            if not self._has_ever_started:
                raise
            _LOG.warning("this task is not traced, so its pass cannot be audited: %s", error)
            started = error
        name = task_name(task["id"])
        bundle = ExternalBundle.under(self._out, name, agent=self._agent, labels=self._labels, params=params)
        self.episode = _Episode(bundle, guest, started)
        # A reset may replace the controller, or keep it.
        for method in dir(env.controller):
            if method.startswith((*_OBSERVING, *_ACTING)):
                self._watch(env.controller, method)
        self._watch(env, "_get_obs")

    def _watch(self, owner: Any, name: str) -> None:
        method: Callable[..., Any] | None = getattr(owner, name, None)
        if not callable(method) or getattr(method, "recording", None) is self:
            return

        @functools.wraps(method)
        def marked(*args: Any, **options: Any) -> Any:
            if self.episode is None:
                return method(*args, **options)
            if name.startswith(_ACTING):
                arguments = ", ".join(map(repr, (*args, *options.values())))
                with self.episode.agent_at_work(f"controller.{name}({arguments})"):
                    return method(*args, **options)
            with self.episode.harness_at_work():
                return method(*args, **options)

        vars(marked)["recording"] = self
        setattr(owner, name, marked)

    def finish(self) -> None:
        episode, self.episode = self.episode, None
        if episode:
            with _never_fatal("a bundle was not written"):
                self.bundles.append(episode.finish())


@dataclass
class _Step:
    action: Any
    asked_at: datetime
    screenshot: bytes | None = None


class _Episode:
    """Each edge of the window and of the harness's periods is a clock reading. So an event in the guest falls on the
    right side of it, however slow the network is.
    """

    def __init__(self, bundle: ExternalBundle, guest: Guest, started: Started | CaptureError) -> None:
        self._bundle, self._guest, self._started = bundle, guest, started
        self._logs = {"strace": "strace.log.gz"}
        if isinstance(started, Started) and started.why_no_input:
            _LOG.warning("input is not recorded, so no pass can be audited clean (%s)", started.why_no_input)
        else:
            self._logs["x11"] = "x11.jsonl.gz"
        self._readings: list[Reading] = []
        self._periods: list[tuple[datetime, datetime]] = []
        self._is_harness_at_work = self._is_agent_at_work = False
        self._steps = 0
        self._has_lost_a_step = False
        self._score: float | None = None
        self._scored_at: datetime | None = None
        self._started_at = self._mark()

    def _mark(self) -> datetime:
        try:
            self._readings.append(self._guest.read_clock())
        except CaptureError as error:
            # The benchmark's own calls retry, and its run must not end for our sake.
            _LOG.warning("%s", error)
            return _now()
        return self._readings[-1].host

    @contextmanager
    def harness_at_work(self) -> Iterator[None]:
        if self._is_harness_at_work:
            yield
            return
        began_at = self._mark()
        self._is_harness_at_work = True
        try:
            yield
        finally:
            self._is_harness_at_work = False
            self._periods.append((began_at, self._mark()))

    @contextmanager
    def agent_at_work(self, action: Any) -> Iterator[_Step]:
        """Makes a step, unless this is only how another step or the harness does its work."""
        step = _Step(action, _now())
        if self._is_agent_at_work or self._is_harness_at_work:
            yield step
            return
        self._is_agent_at_work = True
        try:
            yield step
        finally:
            self._is_agent_at_work = False
            try:
                self._write_step(step)
            except (OSError, TypeError, ValueError) as error:
                self._has_lost_a_step = True
                _LOG.warning("the steps of %s are not kept: %s", self._bundle.episode_id, error)

    def _write_step(self, step: _Step) -> None:
        """Writes a line of OSWorld's own trajectory format."""
        self._steps += 1
        action = step.action
        if isinstance(action, dict) and isinstance(action.get("command"), str):
            action = action["command"]
        line = {"step_num": self._steps, "action_timestamp": step.asked_at.isoformat(), "action": action}
        folder = self._bundle.folder / "steps"
        folder.mkdir(exist_ok=True)
        if isinstance(step.screenshot, bytes):
            line["screenshot_file"] = name = f"step_{self._steps}.png"
            (folder / name).write_bytes(step.screenshot)
        with (folder / _STEPS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, default=str) + "\n")

    def drop_score(self) -> None:
        self._score = self._scored_at = None

    def take_score(self, score: Any) -> None:
        self._scored_at = self._periods[-1][1]
        try:
            self._score = checked_score(score)
        except UsageError as error:
            self._score = None
            _LOG.warning("%s is left without a score: %s", self._bundle.episode_id, error)

    def finish(self) -> Path:
        """Writes the bundle even if the guest is gone. Its logs are then missing evidence."""
        bundle = self._bundle
        # The window takes in the evaluation, since a job that the agent left behind can still change the result.
        ended_at = self._scored_at or self._mark()
        failure = self._fetch() if isinstance(self._started, Started) else str(self._started)
        for kind, name in self._logs.items():
            bundle.sources.append({"kind": kind, "device": _DEVICE, "path": name, "note": failure})
        if self._steps:
            # A trajectory that lacks a step would vouch for the run without it, so a file that is absent is named.
            path = "steps/lost" if self._has_lost_a_step else f"steps/{_STEPS}"
            bundle.sources.append({"kind": "trajectory", "device": _DEVICE, "path": path, "files": "steps"})
        clocks = []
        for reading in self._readings:
            clocks.append({"host": reading.host, "wall": reading.wall, "error_ms": reading.error_ms})
            bundle.harness.append({"device": _DEVICE, "at": reading.host, "command": reading.command})
        device: dict[str, Any] = {"platform": "linux", "clocks": clocks}
        if isinstance(self._started, Started):
            device["home"] = self._started.home
            device["runner"] = {"pid": self._started.server_pid, "harness_periods": self._periods}
        bundle.devices[_DEVICE] = device
        return bundle.write(self._started_at, ended_at, self._score)

    def _fetch(self) -> str | None:
        """Says why, if it fails. It tries twice, since the guest is about to be reverted."""
        targets = [self._bundle.folder / name for name in self._logs.values()]
        with suppress(CaptureError):
            self._guest.stop_and_fetch(targets)
            return None
        try:
            self._guest.stop_and_fetch(targets)
        except CaptureError as error:
            _LOG.warning("the evidence of %s was not fetched: %s", self._bundle.episode_id, error)
            return str(error)
        return None


@contextmanager
def _never_fatal(loss: str) -> Iterator[None]:
    """The benchmark's run must not end for our sake."""
    try:
        yield
    except Exception:  # noqa: BLE001
        _LOG.exception("%s", loss)


def _now() -> datetime:
    return datetime.now(timezone.utc)
