"""Records the episodes of an AndroidWorld-style task, without changing how its own runner drives it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from afteraction.api.recording import Recorder
from afteraction.collectors.live.android import AndroidDevice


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
        self._wrapped, self._task, self._links, self._options = wrapped, task, links, options
        # Such harnesses act through `adb shell input`, which getevent does not see.
        self._device = replace(device or AndroidDevice(), input="adb")
        self.recorder: Recorder | None = None
        self.bundles: list[Path] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    def initialize_task(self, env: Any) -> None:
        # The runner skips `tear_down` when an episode raises.
        self.close()
        self._wrapped.initialize_task(env)
        self.recorder = Recorder(self._task, self._device, **self._options).__enter__()

    def is_successful(self, env: Any) -> Any:
        """The task's own check. The commands that it sends through `env.controller` are the harness's."""
        controller, recorder = getattr(env, "controller", None), self.recorder
        if recorder is None or controller is None:
            return self._wrapped.is_successful(env)
        send = controller.execute_adb_call

        def declared(request: Any) -> Any:
            verb, *words = list(request.generic.args) or [""]
            if verb in ("shell", "exec-out") or verb == "pull" or request.pull.path:
                recorder.ran(" ".join(words) if verb in ("shell", "exec-out") else "sync:")
            return send(request)

        controller.execute_adb_call = declared
        try:
            return self._wrapped.is_successful(env)
        finally:
            controller.execute_adb_call = send

    def tear_down(self, env: Any) -> None:
        # Tearing down restores the apps' data, so the final state is taken first.
        try:
            self.close()
        finally:
            self._wrapped.tear_down(env)

    def close(self) -> None:
        """Ends the recording, if one is running, and adds its bundle to `bundles`."""
        if recorder := self.recorder:
            self.recorder = None
            try:
                for url, target in self._links().items():
                    recorder.resolved(url, target)
            finally:
                recorder.__exit__(None)
                self.bundles.append(recorder.bundle)
