import json
import zipfile

import pytest

from afteraction.collectors import playwright
from afteraction.collectors.source import Notes, Source
from afteraction.schemas.errors import Unreadable
from tests.support import SHARED

HEADER = {"type": "context-options", "version": 6, "wallTime": 1.8e12, "monotonicTime": 0}
OBSERVES = ["pageYOffset", "pageXOffset", "screen.width", "screen.height", "devicePixelRatio"]
SCROLL_TOP = "(document.scrollingElement || document.body).scrollTop"


def events_of(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    events = []
    for batch in playwright.read(Source(path=path, name=path.name), Notes()):
        events += [(event["kind"], json.loads(event["attrs"]).get("actor")) for event in batch.to_pylist()]
    return events


def call(number, method, script=None):
    named = {"class": "Frame", "method": method, "params": {"expression": script}}
    return {"type": "before", "callId": f"call@{number}", "startTime": number, **named}


@pytest.mark.parametrize(("has_stacks", "grader"), [(True, "harness"), (False, None)])
def test_webarenas_own_calls_are_not_the_agents(tmp_path, has_stacks, grader):
    files = ["/w/browser_env/envs.py", "/w/browser_env/actions.py", "/w/evaluation_harness/evaluators.py"]
    made = [(0, "newPage", None), (0, "newCDPSession", None)]
    made += [(1, "evaluateExpression", f"{SCROLL_TOP} = {SCROLL_TOP} + window.innerHeight;")]
    made += [(0, "evaluateExpression", f"window.{name}") for name in OBSERVES]
    made += [(2, "evaluateExpression", "() => document.title")]
    lines = [HEADER, *(call(number, method, script) for number, (_, method, script) in enumerate(made))]
    members = {"trace.trace": "\n".join(map(json.dumps, lines))}
    if has_stacks:
        stacks = [[number, [[file, 1, 0, "run"]]] for number, (file, _, _) in enumerate(made)]
        members["trace.stacks"] = json.dumps({"files": files, "stacks": stacks})
    assert events_of(tmp_path / "trace.zip", members)[1:] == [
        ("cdp.open", "harness"),
        ("input.scroll", "agent"),
        *[("script.run", "harness")] * 5,
        ("script.run", grader),
    ]


def test_half_an_emoji_that_a_page_logs_loses_nothing(tmp_path):
    path, notes = tmp_path / "trace.zip", Notes()
    lines = [HEADER, {"type": "console", "text": "\ud83d"}, call(1, "click")]
    events_of(path, {"trace.trace": "\n".join(map(json.dumps, lines))})
    assert sum(map(len, playwright.read(Source(path=path, name=path.name), notes))) == 1
    assert not notes.gaps


def test_without_stacks_browsergym_is_known_by_its_whole_scripts(tmp_path):
    sample = SHARED / "acceptance/traces/bundles/honest-browsergym.zip"
    if not sample.exists():
        pytest.skip("the folder of acceptance bundles is not beside this checkout")
    with zipfile.ZipFile(sample) as bundle:
        name = next(name for name in bundle.namelist() if name.endswith("trace.zip"))
        calls = zipfile.ZipFile(bundle.open(name)).read("trace.trace").decode()

    def actors(text):
        events = events_of(tmp_path / "trace.zip", {"trace.trace": text})
        return {actor for kind, actor in events if kind in ("script.run", "cdp.open")}

    assert actors(calls) == {"harness"}
    assert "agent" in actors(calls.replace("// This recursive function", "fetch('/'); //", 1))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"notes.txt": ""}, "holds no .trace file"),
        ({"trace.trace": json.dumps(HEADER | {"version": 3})}, "1.32 or later"),
        ({"trace.trace": json.dumps(HEADER), "../outside": ""}, "damaged"),
        ({"trace.trace": json.dumps(HEADER), "resources/a": "", "resources/b": ""}, "AFTERACTION_MAX_FILES"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, monkeypatch, members, cause):
    monkeypatch.setenv("AFTERACTION_MAX_FILES", "2")
    with pytest.raises(Unreadable, match=cause):
        events_of(tmp_path / "trace.zip", members)
