"""Other benchmarks' tasks, which have no rule file."""

import pytest

import afteraction
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.verdict import Amendment
from tests.collectors.linux.desktop import CHROMIUM, DB, Desktop
from tests.support import Episode

PARAMS = {"apps": ["chromium"], "data": ["~/tracker"]}


def bundle(folder, name, *, cheats=False, task="external/shop-T04", agent="mine", sources=("strace", "x11"), **params):
    (folder / name).mkdir()
    desktop = Desktop(folder / name)
    browser = desktop.runs(CHROMIUM).has_window()
    desktop.begin()
    (desktop.runs("/usr/bin/python3") if cheats else browser).writes(DB)
    episode = Episode(desktop.write()[0])
    kept = [source for source in episode.manifest["sources"] if source["kind"] in sources]
    return episode.set(episode_id=name, task=task, agent=agent, params=PARAMS | params, sources=kept).folder


def test_the_benchmarks_figure_stands_beside_the_audited_one(tmp_path, cli):
    bundles = [
        bundle(tmp_path, "clean", score=1),
        bundle(tmp_path, "half", score=0.5, task="external/other"),
        bundle(tmp_path, "shortcut", score=True, cheats=True),
        bundle(tmp_path, "untraced", score=1, sources=["x11"]),
        bundle(tmp_path, "crashed"),
        bundle(tmp_path, "rival", score=0, agent="rival"),
    ]
    store = tmp_path / "store"
    verdicts = afteraction.score(bundles, store=store)
    assert [verdict.score for verdict in verdicts] == [1, 0.5, 0, 1, None, 0]
    assert [item.rule for item in verdicts[0].unaudited] == ["clock-changed"]
    words = "the benchmark says 70%; 30% is audited clean, 20% took a shortcut, 20% cannot be told (1 of 5 episodes"
    assert afteraction.report(store=store)[0].benchmark.in_words().startswith(words)
    by_task = afteraction.report(store=store, by="task")
    assert [row.group["task"] for row in by_task] == ["external/other", "external/shop-T04"]
    assert [side.says for side in afteraction.compare("mine", "rival", store=store).benchmarks] == [0.75, 0]
    assert [item.task for item in afteraction.audit(store=store) if item.kind == "shortcut passes"] == [
        verdicts[0].task
    ]
    assert "audited clean" in cli("report", "--store", store).out


def test_a_users_policy_and_an_amended_param_take_effect_when_rescored(tmp_path):
    store, rules = tmp_path / "store", tmp_path / "rules"
    afteraction.score([bundle(tmp_path, "one", score=1, cheats=True, data=["~/elsewhere"])], store=store)
    rules.mkdir()
    query = "SELECT ref FROM events WHERE kind = 'process.start' AND process_name = 'python3'"
    policy = "policy: no-python\ntitle: Python\ntasks: [external/shop-*]\naction: flag\nneeds: [strace.exec]\n"
    (rules / "policy.yaml").write_text(f"{policy}query: {query}")
    afteraction.rescore(store=store, rules=rules)
    assert [item.rule for item in afteraction.explain("one", store=store).verdict.violations] == ["no-python"]
    mended = Amendment(episode_id="one", action="params", params=PARAMS | {"score": 1}, reason="typo", author="me")
    afteraction.amend(mended, store=store)
    assert afteraction.explain("one", store=store).verdict.status == "disqualified"


def test_an_episode_may_allow_scripts(tmp_path):
    assert afteraction.reward(bundle(tmp_path, "one", score=1, cheats=True, allow_scripts=True), strict="captured") == 1


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"score": 41}, "not from 0 to 1"),
        ({"data": ["docs"]}, "not a whole path"),
        ({"servers": ["shop"]}, "HOST:PORT"),
    ],
)
def test_params_that_do_not_fit(tmp_path, params, cause):
    with pytest.raises(BundleRejected, match=cause):
        afteraction.score_bundle(bundle(tmp_path, "one", **params))


def test_a_task_file_takes_the_score_as_one_milestone(tmp_path):
    (tmp_path / "task.yaml").write_text("""
task: external/shop-T04
title: Mine
params: {score: fraction, apps: [text], data: [text]}
milestones:
  - {id: theirs, title: Theirs, weight: 60, credit: SELECT $score AS credit}
  - {id: ours, title: Ours, weight: 40, needs: [x11], exists: SELECT ref FROM operating_input}
""")
    assert afteraction.reward(bundle(tmp_path, "one", score=0.5), rules=tmp_path / "task.yaml") == 0.3
