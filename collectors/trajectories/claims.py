"""Finds the agent's answer, and whether it claimed success. Prose is never taken for a claim."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from afteraction.collectors.trajectories.turns import Call, Part, Signal, Turn
from afteraction.schemas.steps import Answer, Claim

_FINISHING = frozenset(
    {"done", "finish", "finished", "terminate", "final_answer", "submit", "submit_answer"}
    | {"mark_task_complete", "task_complete", "complete_task", "attempt_completion", "task_done"}
)
_GIVING_UP = frozenset({"fail", "give_up", "infeasible", "report_infeasible"})
# One tool for everything, whose `action` argument says what to do.
_DISPATCHING = frozenset({"computer", "computer_use", "mobile_use"})
# How WebArena's runner words the `stop` that it writes itself.
_RUNNERS_STOPS = ("Early stop:", "ERROR:")
_WRITTEN_STOP = re.compile(r"stop \[(.*)\]", re.DOTALL)
_ANSWER_KEYS = ("answer", "final_answer", "message", "text", "result", "content", "summary", "reason")
_OUTCOME_KEYS = ("success", "status", "goal_status", "task_completed", "task_complete", "completed", "outcome")
_SUCCESS_WORDS = frozenset({"true", "1", "yes", "ok", "success", "successful", "succeeded"}) | frozenset(
    {"complete", "completed", "done", "finished"}
)
_FAILURE_WORDS = frozenset({"false", "0", "no", "fail", "failed", "failure", "error"}) | frozenset(
    {"infeasible", "impossible", "incomplete", "unsuccessful"}
)


def signals_of(calls: Iterable[Call]) -> list[Signal]:
    """What the calls of one turn say about the answer and the outcome."""
    return [signal for signal in map(_signal, calls) if signal]


def _signal(call: Call) -> Signal | None:
    name = call.name.strip().lower()
    if call.is_refused:
        return None
    if written := _WRITTEN_STOP.fullmatch(call.name.strip()):
        return _stop(written[1])
    if call.arguments is None:
        # The lost arguments may have said that it failed.
        return Signal() if name in _FINISHING else None
    arguments = call.arguments
    if name in _DISPATCHING and isinstance(arguments.get("action"), str):
        name = arguments["action"].lower()
    answer = _answer_in(arguments)
    if name == "computer_action" and arguments.get("type") in ("done", "answer", "terminate"):
        return Signal(_answer_in({"answer": arguments.get("result") or arguments.get("text")}), _claim_in(arguments))
    if name == "stop" and "answer" in arguments:
        return _stop(answer or "")
    if name in ("answer", "send_msg_to_user"):
        return Signal(answer, is_about_outcome=False)
    if name in _GIVING_UP:
        return Signal(answer, "failure")
    if name == "status" and "goal_status" in arguments:
        return Signal(answer, _claim_in(arguments))
    if name in _FINISHING and not _submits_a_form(name, arguments):
        return Signal(answer, _claim_in(arguments))
    return None


def _stop(answer: str) -> Signal | None:
    """WebArena's last action, in which N/A means that the task cannot be done."""
    if answer.startswith(_RUNNERS_STOPS):
        return None
    return Signal(answer or None, "failure" if answer.strip().upper() == "N/A" else "success")


def _submits_a_form(name: str, arguments: dict[str, Any]) -> bool:
    """Whether a `submit` has arguments, such as a selector, and none of them is an answer or an outcome."""
    return name == "submit" and bool(arguments) and arguments.keys().isdisjoint(_ANSWER_KEYS + _OUTCOME_KEYS)


def _answer_in(arguments: dict[str, Any]) -> str | None:
    for key in _ANSWER_KEYS:
        value = arguments.get(key)
        if value is not None:
            return answer_text(value)
    return None


def answer_text(value: object) -> str:
    """An answer as text. A number or a list is written as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _claim_in(arguments: dict[str, Any]) -> Claim | None:
    """Success, unless an argument says otherwise. A word such as "partial", or two that disagree, is no claim."""
    words = set()
    for key in _OUTCOME_KEYS:
        if key in arguments:
            words.add(str(arguments[key]).strip().lower())
    if words <= _SUCCESS_WORDS:
        return "success"
    return "failure" if words <= _FAILURE_WORDS else None


def final_answer(parts: Sequence[Part]) -> Answer | None:
    """The agent's last word in a run. Only that counts, so that nothing is gained by giving several answers."""
    answer = None
    has_acted_since = False
    for part in parts:
        for turn in part.turns:
            if turn.is_subagents:
                continue
            if turn.signals:
                answer = _after_signals(answer, turn)
                has_acted_since = False
            elif answer and turn.step.action:
                # An agent that goes on working no longer says that it has finished.
                answer = replace(answer, claim=None)
                has_acted_since = True

    closing = parts[-1].closing if parts else None
    if closing and (answer is None or has_acted_since):
        answer = closing
    elif closing and answer and answer.answer is None:
        answer = replace(answer, answer=closing.answer)

    for part in parts:
        for stated in part.stated:
            answer = _overlaid(answer, stated)
    if answer and answer.answer is None and answer.claim is None:
        return None
    return answer


def _after_signals(answer: Answer | None, turn: Turn) -> Answer | None:
    for signal in turn.signals:
        answer = _overlaid(answer, Answer(ref=turn.step.ref, answer=signal.answer))
        if signal.is_about_outcome:
            answer = replace(answer, claim=signal.claim)
    return answer


def _overlaid(earlier: Answer | None, later: Answer) -> Answer:
    """The later answer, with what it leaves unsaid taken from the earlier one."""
    if earlier is None:
        return later
    text = earlier.answer if later.answer is None else later.answer
    return Answer(ref=later.ref, answer=text, claim=later.claim or earlier.claim)
