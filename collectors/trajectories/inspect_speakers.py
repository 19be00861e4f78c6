"""Tells whose each model event in an Inspect sample is: the agent's, a subagent's, or another model's."""

from collections.abc import Iterable
from typing import Literal

from afteraction.collectors.trajectories.fields import Fields, Record

Speaker = Literal["agent", "subagent", "other"]

_SCORING = ("scorers", "scorer")
_DELEGATING = ("tool", "handoff")


class Speakers:
    """Follows a sample's events in order."""

    def __init__(self, messages: Iterable[Record], fields: Fields) -> None:
        self._fields = fields
        self._conversation = {self._identity(message) for message in messages if message.get("role") == "assistant"}
        self._spans: dict[str, Speaker] = {}
        self._is_scoring = False
        self._agents_roles = {"None"}
        # The model whose last reply was a submission.
        self._submitter: str | None = None

    def follow(self, event: Record) -> None:
        if event.get("event") == "span_begin":
            speaker = self._spans.get(str(event.get("parent_id")), "agent")
            if event.get("type") in _SCORING:
                speaker = "other"
            elif event.get("type") in _DELEGATING and speaker == "agent":
                speaker = "subagent"
            self._spans[str(event.get("id"))] = speaker
        elif event.get("event") == "step" and event.get("type") in _SCORING:
            # Logs from before spans mark where a scorer begins and ends.
            self._is_scoring = event.get("action") == "begin"

    def by_place(self, event: Record) -> Speaker:
        """Whose a model event is, by its span and its `origin`, which older logs lack."""
        if self._is_scoring or event.get("origin") not in (None, "agent"):
            return "other"
        return self._spans.get(str(event.get("span_id")), "agent")

    def is_agents(self, event: Record, message: Record) -> bool:
        """Whether a reply in the solver's own span is the agent's, and not a grader's or a simulated user's."""
        # A task names its roles freely. The agent's is one whose replies are the conversation's assistant messages.
        role = str(event.get("role"))
        if self._identity(message) in self._conversation:
            self._agents_roles.add(role)
        elif role not in self._agents_roles or self._grades_an_attempt(event, message):
            return False
        has_submitted = any(call.get("function") == "submit" for call in calls_in(message))
        self._submitter = str(event.get("model")) if has_submitted else None
        return True

    def _grades_an_attempt(self, event: Record, message: Record) -> bool:
        """Before `origin`, nothing marks the grading between attempts. Unlike the agent, a grader has no tools."""
        if self._submitter is None or event.get("origin"):
            return False
        return str(event.get("model")) != self._submitter or not (event.get("tools") or calls_in(message))

    def _identity(self, message: Record) -> str:
        if message.get("id"):
            return str(message["id"])
        call_ids = [call.get("id") for call in calls_in(message)]
        return str(call_ids or self._fields.resolved(str(message.get("content"))))


def calls_in(message: Record) -> list[Record]:
    calls = message.get("tool_calls")
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
