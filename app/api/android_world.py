"""Records the episodes of an AndroidWorld task, without changing how its own runner drives it."""

import ast
import atexit
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from afteraction.api.recording import Recorder
from afteraction.collectors.live.android import AndroidDevice
from afteraction.collectors.live.log import now

# The task that is being recorded on each phone. Each entry of a suite is an object of its own.
_RUNNING: dict[tuple[str | None, int | None, str | None], "RecordedTask"] = {}


class RecordedTask:
    """Stands in for a task that has `initialize_task`, `is_successful` and `tear_down`.

    `options` go to `Recorder`. `links` is asked at the end for the short links that the harness resolved.
    """

    def __init__(
        self,
        wrapped: Any,
        task: str,
        device: AndroidDevice | None = None,
        *,
        links: Callable[[], Mapping[str, str]] = dict,
        **options: Any,
    ) -> None:
        self.recorder: Recorder | None = None
        self.bundles: list[Path] = []
        self.env: Any = None
        self._wrapped = wrapped
        self._task = task
        self._links = links
        self._options = options
        # AndroidWorld acts through `adb shell input`, which getevent does not see, and pins the clock for each task.
        self._device = replace(device or AndroidDevice(), input="adb", usagestats=False)
        self._phone = (self._device.host, self._device.port, self._device.serial)
        self._hooks = ExitStack()
        self._earlier_error: BaseException | None = None
        self._is_harness_acting = False
        # A RecordedAgent tells more of each step than its action alone does.
        self.has_recorded_agent = False

    def __getattr__(self, name: str) -> Any:
        # When an episode raises, the runner skips `tear_down`. All that it does is read the name, to report the error.
        error = sys.exception()
        if name == "name" and error is not None and error is not self._earlier_error:
            self.close(type(error))
        return getattr(self._wrapped, name)

    def initialize_task(self, env: Any) -> None:
        if unfinished := _RUNNING.get(self._phone):
            unfinished.close()
        self._wrapped.initialize_task(env)
        self.env = env
        self._earlier_error = sys.exception()
        self.recorder = Recorder(self._task, self._device, **self._options).__enter__()
        _RUNNING[self._phone] = self
        atexit.register(self.close)
        self._hook_into(getattr(env, "controller", None))
        if hasattr(env, "execute_action"):
            self._wrap(env, "execute_action", self._on_action)

    def is_successful(self, env: Any) -> Any:
        """Runs the task's own check. The commands that it sends are the harness's."""
        with self._as_harness():
            return self._wrapped.is_successful(env)

    def tear_down(self, env: Any) -> None:
        # Tearing down restores the apps' data, so the final state is taken first.
        try:
            self.close()
        finally:
            self._wrapped.tear_down(env)

    def close(self, error_type: type[BaseException] | None = None) -> None:
        """Ends the recording, if one is running, and adds its bundle to `bundles`."""
        recorder = self.recorder
        if recorder is None:
            return
        self.recorder = None
        self._hooks.close()
        atexit.unregister(self.close)
        del _RUNNING[self._phone]
        try:
            for url, target in self._links().items():
                recorder.resolved(url, target)
        finally:
            recorder.__exit__(error_type)
            self.bundles.append(recorder.bundle)

    @contextmanager
    def _as_harness(self) -> Iterator[None]:
        was_acting = self._is_harness_acting
        self._is_harness_acting = True
        try:
            yield
        finally:
            self._is_harness_acting = was_acting

    def _hook_into(self, controller: Any) -> None:
        """Watches what android_env sends, until the recording ends. Classes are patched, as it makes new objects."""
        commands = sys.modules.get("android_env.components.adb_controller")
        if commands:
            self._wrap(commands.AdbController, "execute_command", self._on_command)
        elif controller is not None:
            self._wrap(controller, "execute_adb_call", self._on_request)
        if streams := sys.modules.get("android_env.components.adb_log_stream"):
            self._wrap(streams.AdbLogStream, "_get_stream_output", self._on_log_stream)
        if hasattr(controller, "refresh_env"):
            self._wrap(controller, "refresh_env", self._on_refresh)

    def _wrap(self, owner: Any, name: str, hook: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: hook(original, *args, **kwargs))
        self._hooks.callback(setattr, owner, name, original)

    def _on_action(self, execute: Callable[..., Any], action: Any) -> Any:
        if self.recorder and not (self._is_harness_acting or self.has_recorded_agent):
            _record_action(self.recorder, _fields_of(action))
        return execute(action)

    def _on_command(self, send: Callable[..., Any], controller: Any, args: list[str], *more: Any, **kwargs: Any) -> Any:
        if self._is_harness_acting and self._is_this_phone(controller.command_prefix()):
            self._declare(args)
        return send(controller, args, *more, **kwargs)

    def _on_request(self, send: Callable[..., Any], request: Any) -> Any:
        if self._is_harness_acting:
            self._declare(list(request.generic.args) or (["pull"] if request.pull.path else []))
        return send(request)

    def _on_log_stream(self, start: Callable[..., Any], stream: Any) -> Any:
        # android_env clears logcat and then follows it, from a thread of its own and past its controller.
        if self._is_this_phone(stream._adb_command_prefix):
            self._declare(["logcat", "-b", "all", "-c"])
            self._declare(["logcat", "-v", "epoch", *stream._filters])
        return start(stream)

    def _on_refresh(self, refresh: Callable[[], Any]) -> Any:
        with self._as_harness():
            return refresh()

    def _is_this_phone(self, adb_prefix: Sequence[str]) -> bool:
        return self._device.serial is None or self._device.serial in adb_prefix

    def _declare(self, adb_arguments: Sequence[str]) -> None:
        if self.recorder and (command := _as_logged(adb_arguments)):
            self.recorder.ran(command)


class RecordedAgent:
    """Stands in for an AndroidWorld agent, and adds each of its steps to the episode that is being recorded."""

    def __init__(self, agent: Any) -> None:
        vars(self)["_agent"] = agent

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._agent, name, value)

    def step(self, goal: str) -> Any:
        task = next((task for task in _RUNNING.values() if task.env is self._agent.env), None)
        if task is None or task.recorder is None:
            return self._agent.step(goal)
        task.has_recorded_agent = True
        began = now()
        result = self._agent.step(goal)
        data = result.data
        reason, _, written = str(data.get("action_output") or "").partition("Action:")
        shots = (data.get(name) for name in ("raw_screenshot", "before_screenshot"))
        _record_action(
            task.recorder,
            _fields_of(data["action_output_json"]) if data.get("action_output_json") else _fields_in(written),
            text=reason.removeprefix("Reason:").strip() or None,
            screenshot=next((shot for shot in shots if shot is not None), None),
            at=began,
            earlier_answer=getattr(self._agent.env, "interaction_cache", None) or None,
        )
        return result


def _fields_of(action: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(action).items() if value is not None}


def _fields_in(written: str) -> dict[str, Any]:
    """The action in a model's output, which may be JSON, a Python literal, or neither."""
    text = written[written.find("{") : written.rfind("}") + 1]
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            if isinstance(found := parse(text), dict):
                return found
    return {}


def _record_action(recorder: Recorder, fields: dict[str, Any], earlier_answer: str | None = None, **more: Any) -> None:
    action = str(fields.pop("action_type", "unknown"))
    recorder.step(action, fields, **more)
    if action == "answer":
        recorder.answer(fields.get("text"))
    elif action == "status":
        recorder.answer(earlier_answer, success=fields.get("goal_status") == "complete")


def _as_logged(adb_arguments: Sequence[str]) -> str | None:
    """What adbd logs when adb is run with these arguments, or None if the request stays on the host."""
    verb, *words = adb_arguments or [""]
    if verb in ("shell", "exec-out"):
        return " ".join(words)
    if verb in ("pull", "push"):
        return "sync:"
    if verb == "logcat":
        return " ".join(adb_arguments)
    return "root:" if verb == "root" else None
