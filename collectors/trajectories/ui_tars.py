"""Tells UI-TARS's own ending from the DONE or FAIL that OSWorld's runner writes for it.

The writer: mm_agents/uitars_agent.py in https://github.com/xlang-ai/OSWorld
"""

import re

from afteraction.collectors.trajectories.claims import signals_of
from afteraction.collectors.trajectories.turns import Call, Signal

_RUNNERS_ERRORS = ("client error", "Parsing action error")
_ACTION = re.compile(r"^Action: *(\w+)\(", re.MULTILINE)
_CONTENT = re.compile(r"""\s*content=(['"])(.*)\1\s*\)""", re.DOTALL)
_ESCAPE = re.compile(r"""\\([n'"\\])""")
_GIVING_UP = ("call_user", "error_env")


def ending(signals: list[Signal], response: str) -> list[Signal]:
    """The signals of a turn's actions, corrected by what the model really replied."""
    if not signals or response.startswith(_RUNNERS_ERRORS):
        return []
    action = _ACTION.search(response)
    if action is None:
        return signals
    if action[1] == "finished":
        content = _CONTENT.match(response, action.end())
        answer = _ESCAPE.sub(_unescaped, content[2]) if content else ""
        return [Signal(answer or None, "success")]
    if action[1] in _GIVING_UP or signals_of([Call(action[1], {})]):
        return signals
    # At its step limit, the runner puts FAIL in the place of an ordinary action.
    return [signal for signal in signals if signal.claim != "failure"]


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]
