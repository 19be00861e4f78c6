"""Recording episodes live, and sealing them."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from afteraction.api.arguments import StrPath, checked_overlay
from afteraction.collectors.live.device import Device, Finding
from afteraction.collectors.live.log import now
from afteraction.pipelines.intake import recording, seals
from afteraction.schemas import params as param_types
from afteraction.schemas.errors import UsageError
from afteraction.schemas.values import file_name_for
from afteraction.verifiers.compiling.plans import Plan, plan_of
from afteraction.verifiers.loading.rulebook import rulebook

if TYPE_CHECKING:
    from afteraction.collectors.trajectories.writer import Screenshot


def _plan(task: str, rules: StrPath | None) -> Plan:
    book = rulebook(checked_overlay(rules) or ())
    try:
        return plan_of(book, book.task_named(task).task)
    except ValueError as error:
        raise UsageError(str(error)) from None


class Recorder:
    """Records the episode that runs inside its `with` block, into the folder `bundle`.

    The bundle appears whole when the block ends, however it ends. Until then `live` holds Parquet parts of the logs.
    """

    def __init__(
        self,
        task: str,
        devices: Device | Sequence[Device],
        *,
        into: StrPath = ".",
        episode_id: str | None = None,
        agent: str | None = None,
        params: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
        key: StrPath | None = None,
        rules: StrPath | None = None,
    ) -> None:
        plan = _plan(task, rules)
        episode_id = episode_id or f"{plan.task.task.rpartition('-')[2]}-{now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self.bundle = Path(into, file_name_for(episode_id)).absolute()
        self.live = self.bundle.with_name(f".{self.bundle.name}.live")
        self._key = seals.private_key(Path(key)) if key else None
        identity = {
            "episode_id": episode_id,
            "agent": agent,
            "labels": dict(labels or {}),
            "params": dict(params or {}),
        }
        listed = [devices] if isinstance(devices, Device) else list(devices)
        # Hidden until it is complete, so that `into` can be a folder that `watch` is watching.
        self._recording = recording.Recording(plan, listed, identity, self.live.with_suffix(".recording"))

    @property
    def problems(self) -> list[str]:
        """What could not be captured. The checks that need it will be unknown."""
        return self._recording.problems

    def __enter__(self) -> Self:
        run = self._recording
        if self.bundle.exists() or run.folder.exists():
            raise UsageError(f"{self.bundle} exists, or is being recorded; give another episode id")
        try:
            run.identity["params"] = recording.with_files_copied(run.plan.task, run.identity["params"], run.folder)
            self._check_params()
            run.problems += [f"{f.device} {f.check}? {f.remedy}" for f in recording.unmet_needs(run.plan, run.devices)]
            run.open(self.live)
        except BaseException:
            shutil.rmtree(run.folder, ignore_errors=True)
            raise
        return self

    def _check_params(self) -> None:
        """No params at all are allowed: a roster can supply them, and keep the answer key out of the bundle."""
        try:
            if given := self._recording.identity["params"]:
                param_types.bind(self._recording.plan.task.params, given, param_types.Surroundings("US", {}))
        except ValueError as error:
            raise UsageError(str(error)) from None

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        run = self._recording
        if error_type:
            run.identity["labels"]["ended_by"] = error_type.__name__
        try:
            run.close()
        finally:
            try:
                if self._key:
                    seals.seal_folder(run.folder, self._key)
            finally:
                run.folder.rename(self.bundle)

    def ran(self, command: str, *, device: str | None = None, at: datetime | None = None) -> None:
        """Says that the harness itself is about to run a command, by default on the first device."""
        named = [item for item in self._recording.devices if device in (None, item.name)]
        if not named:
            raise UsageError(f"no device is called {device!r}")
        named[0].own_commands.append((at or now(), command))

    def step(
        self,
        action: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        text: str | None = None,
        screenshot: "Screenshot | None" = None,
        at: datetime | None = None,
        **more: Any,
    ) -> None:
        """Says that the agent is about to act, or began to `at`. Other keywords are added to `arguments`.

        `screenshot` is an image's bytes or path, a PIL image, or an array of RGB pixels.
        """
        self._require_open("a step")
        given = {**(arguments or {}), **more} if more else arguments
        self._recording.trajectory.step(action, given, text=text, screenshot=screenshot, at=at)

    def answer(self, text: str | None = None, *, success: bool | None = None) -> None:
        """Keeps the agent's answer, and whether it says that it succeeded."""
        self._require_open("an answer")
        self._recording.trajectory.answer(text, success=success)

    def _require_open(self, what: str) -> None:
        if self._recording.parts is None or self.bundle.exists():
            raise UsageError(f"{what} can be added only while the episode is being recorded")

    def resolved(self, url: str, target: str) -> None:
        """Says where a short link led. Scoring is offline, so it can place only the links that it is told of."""
        self._recording.links[url] = target

    def events(self) -> pa.Table:
        """The events so far, in the devices' own time."""
        if self._recording.parts is None or self.bundle.exists():
            raise UsageError("events can be read only while the episode is being recorded")
        return self._recording.parts.events()


def doctor(task: str, devices: Device | Sequence[Device], *, rules: StrPath | None = None) -> list[Finding]:
    """What the devices have and lack for recording a task. It readies them as a recording would."""
    plan, listed = _plan(task, rules), [devices] if isinstance(devices, Device) else devices
    findings = [finding for device in listed for finding in device.examine(recording.wanted_of(plan, device.role))]
    return [*findings, *recording.unmet_needs(plan, listed)]


def keygen(path: StrPath) -> Path:
    """Writes a private key for sealing at `path`, and gives the path of the public key."""
    return seals.make_key(Path(path))


def seal(bundle: StrPath, *, key: StrPath) -> None:
    """Lists every file of a bundle folder with its digest, and signs the list."""
    seals.seal_folder(Path(bundle), seals.private_key(Path(key)))
