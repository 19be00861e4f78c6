"""Records each episode of a BrowserGym environment."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from afteraction.attach.playwright import RecordedContext


class RecordedBrowserEnv:
    """Stands in for the environment, and leaves a bundle in `out` for each episode. Make it the outermost wrapper.

    The window opens once `reset` has set the task up. The score is the sum of the rewards, held to 0 to 1.
    """

    def __init__(
        self,
        env: Any,
        out: str | os.PathLike[str] = "bundles",
        *,
        agent: str | None = None,
        task: str | None = None,
        labels: Mapping[str, Any] | None = None,
        allow_scripts: bool = False,
    ) -> None:
        self.env = env
        # The folders of the episodes that have ended.
        self.bundles: list[Path] = []
        self._out = out
        self._task = task
        self._settings: dict[str, Any] = {"agent": agent, "labels": labels, "allow_scripts": allow_scripts}
        self._recording: RecordedContext | None = None
        self._total_reward = 0.0

    def __getattr__(self, name: str) -> Any:
        if name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        # `reset` closes the context, and its trace would go with it.
        self._finish()
        result = self.env.reset(*args, **kwargs)
        recording = RecordedContext(self.env.unwrapped.context, self._task_name(), self._out, **self._settings)
        self._recording = recording.__enter__()
        self._total_reward = 0.0
        return result

    def step(self, action: Any) -> Any:
        try:
            result = self.env.step(action)
        except BaseException:
            if self._recording:
                self._recording.score = None
            self._finish()
            raise
        _, reward, terminated, truncated, _ = result
        self._total_reward += float(reward)
        if self._recording:
            self._recording.score = min(max(self._total_reward, 0), 1)
        if terminated or truncated:
            self._finish()
        return result

    def close(self) -> None:
        try:
            self._finish()
        finally:
            self.env.close()

    def __enter__(self) -> "RecordedBrowserEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _task_name(self) -> str:
        if self._task:
            return self._task
        if spec := getattr(self.env, "spec", None):
            return str(spec.id).removeprefix("browsergym/")
        return type(self.env.unwrapped.task).__name__

    def _finish(self) -> None:
        recording, self._recording = self._recording, None
        if recording:
            recording.__exit__()
            self.bundles.append(recording.folder)
