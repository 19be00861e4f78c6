import hashlib
import json
import subprocess
import sys
import zipfile

import pytest

from afteraction.collectors import trajectories
from afteraction.collectors.raw import raw_records
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.times import from_iso
from tests.collectors.trajectories.support import png, read, source_of, write_lines
from tests.support import sample

LONG = "Inspect keeps a text of this length as an attachment. " * 5
# It runs in a process of its own, because importing Inspect patches zipfile.
MAKE_LOGS = """
import base64, pathlib, sys
from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ContentImage, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.tool import ToolCall, tool

folder, long = pathlib.Path(sys.argv[1]), sys.argv[2]

@tool
def look():
    async def execute(why: str):
        '''Takes a screenshot.

        Args:
            why: The reason.
        '''
        return ContentImage(image="data:image/png;base64," + base64.b64encode((folder / "red").read_bytes()).decode())
    return execute

def counted(output):
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return output

def reply(messages, *_):
    if messages[-1].text == "Grade it":
        return counted(ModelOutput.from_content("mockllm/model", "A grader's words"))
    if any(message.role == "tool" for message in messages):
        return counted(ModelOutput.for_tool_call("mockllm/model", "submit", {"answer": messages[1].text}))
    output = ModelOutput.for_tool_call("mockllm/model", "look", {"why": long}, content=long)
    output.message.tool_calls.append(ToolCall("second", "look", {"why": "again"}))
    return counted(output)

@scorer(metrics=[mean()])
def graded():
    async def score(state, target):
        await get_model().generate("Grade it")
        return Score(value=float("nan"))
    return score

samples = [Sample(id=name, input=f"Say {name}") for name in ("a", "b")]
task = Task(dataset=samples, solver=react(tools=[look()]), scorer=graded())
model = get_model("mockllm/model", custom_outputs=reply)
for form, epochs in (("eval", 1), ("json", 1), ("eval", 2)):
    (log,) = eval(task, model=model, epochs=epochs, log_format=form, log_dir=str(folder / "logs"), display="none")
    assert log.status == "success", log.error
    pathlib.Path(log.location).rename(folder / f"{epochs}.{form}")
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    (folder / "red").write_bytes(png("red"))
    subprocess.run([sys.executable, "-c", MAKE_LOGS, folder, LONG], check=True, cwd=folder)
    return folder


@pytest.mark.parametrize("name", ["1.eval", "1.json"])
def test_a_log_that_inspect_wrote(logs, name):
    got = read(logs / name, episode_id="b")
    looking, submitting = got.steps
    assert (looking.action, looking.text, submitting.action) == ("look, look", LONG, "submit")
    assert looking.arguments["calls"][0]["arguments"] == {"why": LONG}
    assert looking.time_us < submitting.time_us
    assert got.notes.extracted == {looking.screenshot: png("red")}
    assert looking.screenshot == hashlib.sha256(png("red")).hexdigest()
    assert (got.answers, got.notes.problems) == ([("Say b", "success")], [])
    assert trajectories.looks_like(source_of(logs / name))
    raw = raw_records(source_of(logs / name), [step.ref for step in got.steps])
    assert '"look"' in raw[looking.ref]
    assert "Say b" in raw[submitting.ref]


def test_the_logs_have_the_quirks_that_they_are_meant_to_test(logs):
    with zipfile.ZipFile(logs / "1.eval") as archive:
        assert archive.getinfo("samples/a_epoch_1.json").compress_type == 93
    text = (logs / "1.json").read_text()
    assert "NaN" in text
    assert "attachment://" in text


@pytest.mark.parametrize(("name", "episode"), [("1.eval", None), ("1.json", "c"), ("2.eval", "a")])
def test_one_of_several_samples_is_never_guessed(logs, name, episode):
    with pytest.raises(Unreadable, match=r"2 samples.*a_epoch_1.*give the episode"):
        read(logs / name, episode_id=episode)


def test_an_epoch_can_be_named(logs):
    assert read(logs / "2.eval", episode_id="a_epoch_2").steps[0].ref.startswith("2.eval/samples/a_epoch_2.json:1#")


def test_a_grader_is_told_by_its_span_in_a_log_without_origins(logs, tmp_path):
    log = json.loads((logs / "1.json").read_text())
    for event in log["samples"][0]["events"]:
        event.pop("origin", None)
    got = read(write_lines(tmp_path / "old.json", log), episode_id=log["samples"][0]["id"])
    assert [step.action for step in got.steps] == ["look, look", "submit"]


def test_a_damaged_archive_is_unreadable(logs, tmp_path):
    data = (logs / "1.eval").read_bytes()
    inside = data.index(b"samples/a_epoch_1.json") + 500
    for damaged in (data[: len(data) // 2], data[:inside] + bytes(20) + data[inside + 20 :]):
        (tmp_path / "log.eval").write_bytes(damaged)
        with pytest.raises(Unreadable, match="cut short or damaged"):
            read(tmp_path / "log.eval", episode_id="a")


def test_a_large_sample_is_not_unpacked(logs, monkeypatch):
    monkeypatch.setenv("AFTERACTION_MAX_DOCUMENT_BYTES", "5000")
    with pytest.raises(Unreadable, match="AFTERACTION_MAX_DOCUMENT_BYTES"):
        read(logs / "1.eval", episode_id="a")


def test_an_attachment_counts_each_time_that_it_is_used(tmp_path, monkeypatch):
    messages = [{"role": "assistant", "content": "attachment://" + "a" * 32}] * 20
    one = {"id": 1, "messages": messages, "attachments": {"a" * 32: "x" * 1000}}
    path = write_lines(tmp_path / "log.json", {"eval": {}, "samples": [one]})
    assert [step.text for step in read(path).steps] == ["x" * 1000] * 20
    monkeypatch.setenv("AFTERACTION_MAX_DOCUMENT_BYTES", "10000")
    with pytest.raises(Unreadable, match="text and images"):
        read(path)


def test_the_real_log():
    got = read(sample("trajectories/websearch-addition-problem.eval"), episode_id="another")
    assert [(step.time_us, step.action) for step in got.steps] == [(from_iso("2025-11-07T15:59:47.540916Z"), None)]
    ((answer, claim),) = got.answers
    assert answer.startswith("1 + 1 = 2")
    assert (claim, got.notes.problems) == (None, [])
