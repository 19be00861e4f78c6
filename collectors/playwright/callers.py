"""Tells the agent's calls from the harness's. A call is the agent's unless the trace shows otherwise."""

from collections.abc import Sequence

from afteraction.collectors.playwright.scripts import Known, recognise
from afteraction.collectors.playwright.trace import Call
from afteraction.collectors.proxy.requests import text
from afteraction.schemas.attribution import Actor

_GYM_RUNS_ACTION = "execute_python_code"
_WEBARENA_ACTIONS = "/browser_env/actions.py"
_HARNESS_FILES = (
    "/browsergym/core/env.py",
    "/browsergym/core/observation.py",
    "/browser_env/envs.py",
    "/browser_env/async_envs.py",
    "/browser_env/processors.py",
    "/evaluation_harness/evaluators.py",
    "/evaluation_harness/helper_functions.py",
)
# What `afteraction.attach` puts on the stack of a runner's own set-up, observing and grading.
_OUR_FILE = "/attach/playwright.py"
_OUR_MARKS = ("as_harness", "as_harness_async")
_ROUTE_SETTERS = ("setNetworkInterceptionPatterns", "setWebSocketInterceptionPatterns")
_ROUTES = ("Route", "WebSocketRoute")


def callers(calls: Sequence[Call]) -> list[Actor | None]:
    """Whose each call is. None is unknown."""
    scripts = [recognise(text(call.params.get("expression")) or "") for call in calls]
    by_order = _gym_order(calls, scripts) | _webarena_order(calls, scripts)
    found: list[Actor | None] = []
    agent_has_routes = False
    for place, call in enumerate(calls):
        actor: Actor | None = _by_stack(call)
        if actor is None and scripts[place] not in (None, Known.SCROLL):
            actor = "harness"
        elif actor is None and call.owner in _ROUTES:
            # A handler runs on a stack of its own. One that was set before tracing began is part of the set-up.
            actor = "agent" if agent_has_routes else "harness"
        elif actor is None:
            actor = "agent" if call.stack else by_order.get(place, "agent")
        agent_has_routes |= call.method in _ROUTE_SETTERS and actor != "harness"
        found.append(actor)
    return found


def _by_stack(call: Call) -> Actor | None:
    """An action runs inside the harness's own step, so the sign of one outranks the harness's files."""
    files = [f"/{frame.file}" for frame in call.stack]
    if any(frame.function == _GYM_RUNS_ACTION for frame in call.stack):
        return "agent"
    if any(file.endswith(_WEBARENA_ACTIONS) for file in files):
        # WebArena gives a new tab the session through which it will observe it.
        is_for_new_tab = call.method == "newCDPSession" and files[0].endswith(_WEBARENA_ACTIONS)
        return "harness" if is_for_new_tab else "agent"
    if any(frame.function in _OUR_MARKS and frame.file.endswith(_OUR_FILE) for frame in call.stack):
        return "harness"
    for frame, file in zip(call.stack, files, strict=True):
        if file.endswith(_HARNESS_FILES):
            # Observing and grading have functions of their own. What `step` itself calls is the action.
            return "agent" if frame.function == "step" else "harness"
    return None


def _gym_order(calls: Sequence[Call], scripts: Sequence[Known | None]) -> dict[int, Actor | None]:
    """For calls with no stack, what their place in BrowserGym's step shows.

    After an action it reads the cookies, grades, marks the elements, observes, unmarks, and takes a screenshot.
    """
    found: dict[int, Actor | None] = {}
    # The calls since the cookies were read, or since the elements were marked.
    grading: list[int] | None = None
    observing: list[int] | None = None
    awaits_screenshot = False
    for place, call in enumerate(calls):
        if call.method == "cookies":
            grading, observing, awaits_screenshot = [], None, False
        elif scripts[place] is Known.GYM_MARKS:
            # A callback of the agent's can run while the harness grades.
            found |= dict.fromkeys(grading or ())
            grading, observing = None, observing or []
        elif scripts[place] is Known.GYM_UNMARKS and observing is not None:
            found |= dict.fromkeys(observing, "harness")
            observing, awaits_screenshot = None, True
        elif call.method == "newCDPSession" and observing is not None:
            observing.append(place)
        elif call.method == "newCDPSession" and awaits_screenshot:
            found[place] = "harness"
            awaits_screenshot = False
        elif grading is not None:
            grading.append(place)
    return found


def _webarena_order(calls: Sequence[Call], scripts: Sequence[Known | None]) -> dict[int, Actor | None]:
    """For calls with no stack, what their place in WebArena's run shows.

    It opens one session on each new page, observes after every action, and grades after its last observation.
    """
    observations = [place for place, script in enumerate(scripts) if script is Known.WEBARENA_OBSERVES]
    if len({calls[place].params["expression"] for place in observations}) < 5:
        return {}
    found: dict[int, Actor | None] = dict.fromkeys(range(observations[-1] + 1, len(calls)))
    for place in range(1, observations[-1]):
        if (calls[place - 1].method, calls[place].method) == ("newPage", "newCDPSession"):
            found[place] = "harness"
    return found
