"""The docs' examples run, their links lead somewhere, and the reference is current."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

import afteraction
from afteraction.collectors.registry import reader_of
from afteraction.pipelines.timeline.scenes import stage
from afteraction.schemas.manifest import parse_manifest
from afteraction.schemas.sources import BUILT_IN
from afteraction.simulator.run import unix_ms
from afteraction.verifiers.authoring import cases, lint
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.loading.rule_files import read_folder
from afteraction.verifiers.loading.rulebook import rulebook
from tests.support import ROOT, query, read_log, simulate, write_database, write_rules


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text() == text, "run `make docs`"


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = {page: re.findall(r"\]\(([^)#:]+)[^):]*\)", page.read_text()) for page in pages}
    assert [(page.name, link) for page in pages for link in links[page] if not (page.parent / link).exists()] == []
    assert set(pages[1:]) <= {ROOT / link for link in links[pages[0]]}


def test_every_reader_is_documented_and_has_the_interface():
    for reader in map(reader_of, BUILT_IN.values()):
        assert (bool(reader.__doc__), callable(reader.read), callable(reader.looks_like)) == (True, True, True)


def test_the_example_manifest_is_valid():
    assert parse_manifest(blocks("bundles.md", "json")[0].encode()).episode_id == "run7-T01-0003"


@pytest.mark.parametrize(
    ("page", "task"), [("writing-rules.md", "thank-you"), ("own-apps.md", "shopping-note"), ("documents.md", "totals")]
)
def test_the_example_tasks_are_clean_and_pass_their_cases(tmp_path, page, task):
    overlay = read_folder(write_rules(tmp_path, example=blocks(page, "yaml")[0]))
    book = rulebook(overlay)
    assert lint.lint(book, stage, set(overlay)) == []
    failures = [result.failure for result in cases.CaseRunner(book, stage, Settings()).run_task(book.tasks[task])]
    assert len(failures) >= 4
    assert not any(failures)


def test_the_calibration_query_lists_the_readers(demo):
    assert ("com.apple.finder", "true", True) in query(demo / "store", blocks("sources.md", "sql")[0])


def test_the_example_reader_reads(tmp_path):
    reader = {"__name__": "diary"}
    exec(blocks("own-apps.md", "python")[0], reader)
    (tmp_path / "a.diary").write_text("2026-10-14T15:00:09Z calm\njunk\n")
    rows, notes = read_log(reader["read"], tmp_path / "a.diary")
    assert ([row["message"] for row in rows], len(notes.gaps)) == (["calm"], 1)


@pytest.fixture
def notes_episode(tmp_path):
    """The notes app's episode, in which the new note takes over the id of one deleted before the window."""
    episode = simulate(tmp_path).set(task="shopping-note", sources=json.loads(blocks("own-apps.md", "json")[0]))
    schema = "CREATE TABLE note (_id INTEGER PRIMARY KEY, title, is_pinned, created, secret DEFAULT 'hidden');"
    old = f"INSERT INTO note (title, is_pinned, created) VALUES ('Shopping', 1, {unix_ms(-900)});"
    write_database(episode.folder / "before/notes.db", schema + old)
    write_database(episode.folder / "after/notes.db", schema + old + old.replace(str(unix_ms(-900)), str(unix_ms(30))))
    episode.append("sync.jsonl", '{"at": "2026-10-14T11:01:00", "cause": {"trigger": "timer"}}')
    return episode, write_rules(tmp_path / "rules", notes=blocks("own-apps.md", "yaml")[0])


def test_the_notes_app_is_scored_with_evidence_and_differences(notes_episode, tmp_path):
    episode, rules = notes_episode
    (verdict,) = afteraction.score(episode.folder, store=tmp_path / "store", rules=rules)
    assert (verdict.score, verdict.milestones[0].evidence[0].ref) == (1, "after/notes.db#note/2")
    timeline = query(tmp_path / "store", "SELECT kind, in_window, attrs ->> 'trigger' FROM events ORDER BY ts")
    assert timeline == [("row.added", True, None), ("app.record", True, "timer")]
    ((summary, message),) = query(tmp_path / "store", "SELECT summary, message FROM ledger JOIN events USING (ref)")
    assert summary.startswith('added notes: title "Shopping", pinned true')
    assert message.startswith("notes {'title': 'Shopping', 'pinned': True")
    assert "hidden" not in repr(query(tmp_path / "store", "FROM app_rows"))
    episode.run_sql("after/notes.db", "DELETE FROM note WHERE _id = 1").run_sql(
        "after/notes.db", "UPDATE note SET _id = 1"
    )
    assert episode.verdict(rules=rules).score == 0.7


def test_a_changed_format_is_unknown_not_empty(notes_episode):
    episode, rules = notes_episode
    (episode.folder / "sync.jsonl").write_text('{"at": "2026-10-14T11:01:00", "trigger": "user"}\n')
    assert "no record of sync.jsonl has 'cause.trigger'" in episode.verdict(rules=rules).milestones[1].reason
    episode.run_sql("after/notes.db", "ALTER TABLE note RENAME title TO heading")
    assert "has no column title" in episode.verdict(rules=rules).milestones[0].reason


def test_the_notes_can_be_a_json_document_after_a_rebuild(notes_episode, tmp_path):
    episode, rules = notes_episode
    declared = (rules / "notes.yaml").read_text().replace("kind: sqlite", "kind: json")
    write_rules(rules, notes=declared.replace("from: note\n", "from: data.notes\n"))
    for phase, times in (("before", [-900]), ("after", [-900, 30])):
        notes = [
            {"_id": at, "title": "Shopping", "is_pinned": True, "starred": False, "created": unix_ms(at)}
            for at in times
        ]
        (episode.folder / phase / "notes.db").write_text(json.dumps({"data": {"notes": notes}}))
    episode.set(sources=json.loads(blocks("own-apps.md", "json")[0].replace("sqlite", "json")))
    store = tmp_path / "store"
    assert afteraction.score(episode.folder, store=store, rules=rules)[0].passed
    assert '"created":' in afteraction.explain(episode.id, store=store).raw["after/notes.db:1#/data/notes/1"]
    write_rules(rules, notes=(rules / "notes.yaml").read_text().replace("from: is_pinned", "from: starred"))
    assert "afteraction rebuild" in afteraction.rescore(store=store, rules=rules).diff.episodes[0].changes[0].reason
    assert afteraction.rebuild(store=store).diff.episodes[0].after.score == 0


def test_a_wheel_scores_outside_the_checkout(tmp_path):
    tracked = ("app", "collectors", "pipelines", "rules", "schemas", "simulator", "system", "verifiers", "warehouse")
    for name in tracked:
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    build = "import setuptools.build_meta as backend; backend.build_wheel('..')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd=tmp_path / "source", check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    packed = {path.relative_to(tmp_path / "site/afteraction") for path in (tmp_path / "site/afteraction").rglob("*.*")}
    sources = (
        path.relative_to(ROOT) for name in tracked for path in (ROOT / name).rglob("*.*") if path.suffix != ".pyc"
    )
    assert packed == {path.relative_to("app") if path.parts[0] == "app" else path for path in sources}
    script = "import afteraction, sys; print(afteraction.__file__, afteraction.reward(sys.argv[1]))"
    command = [sys.executable, "-c", script, simulate(tmp_path).folder]
    printed = subprocess.run(command, cwd=tmp_path / "site", check=True, capture_output=True, text=True).stdout
    assert printed.split() == [str(tmp_path / "site/afteraction/__init__.py"), "1.0"]


def test_the_tutorial_takes_the_points_back(cli, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, *commands = map(shlex.split, "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines())
    assert first == ["afteraction", "demo"]
    store = shutil.copytree(demo / "store", tmp_path / "afteraction-store")
    results = {command[1]: cli(*command[1:]) for command in commands}
    assert {name: done.err for name, done in results.items() if done.code} == {}
    assert all("msgctl" in results[name].out for name in ("hunt", "timeline", "sql", "diff"))
    caught = query(store, "SELECT episode_id FROM violations WHERE rule = 'no-msgctl' ORDER BY ALL")
    assert caught == [("T04-sly-1",), ("T10-sly-1",), ("T13-sly-1",)]


def test_the_android_world_examples_are_clean_and_pass_their_cases():
    overlay = read_folder(ROOT / "examples/android_world")
    book = rulebook(overlay)
    assert lint.lint(book, stage, set(overlay)) == []
    runner = cases.CaseRunner(book, stage, Settings())
    results = [result for name in book.tasks if name.startswith("aw-") for result in runner.run_task(book.tasks[name])]
    assert [(result.case, result.failure) for result in results if result.failure] == []
    assert sum("which AndroidWorld passes" in result.case for result in results) == 3
