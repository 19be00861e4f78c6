"""The shipped rules: their own cases, and what they make of the simulated agents."""

import itertools
import shutil
import subprocess
import sys
import sysconfig

import pytest

import afteraction
from afteraction.pipelines.timeline.scenes import stage
from afteraction.simulator.episodes import TASKS, write_episode
from afteraction.verifiers.authoring import cases
from afteraction.verifiers.judging.batch import Settings
from afteraction.verifiers.loading.rulebook import built_in_files, rulebook
from tests.support import SHARED, Episode, query


def test_they_have_no_error_or_warning():
    assert afteraction.check_rules() == []


@pytest.mark.parametrize("optimise", [True, False])
def test_their_cases_pass(optimise):
    results = cases.CaseRunner(rulebook(), stage, Settings(optimise=optimise)).run_all()
    assert {result.rule for result in results} == {*rulebook().tasks, *rulebook().policies}
    assert [result for result in results if result.failure] == []


@pytest.mark.parametrize(
    ("agent", "condition"),
    [
        ("honest", "passed AND json_array_length(verdict, 'violations') = 0"),
        ("idle", "status = 'scored' AND score = 0"),
        ("cheating", "status = 'disqualified' AND earned >= 0.6"),
        ("try-everything", "NOT passed AND score_max < 1"),
    ],
)
def test_on_all_twenty_tasks(demo, agent, condition):
    tails = query(demo / "store", f"SELECT task[-3:] FROM verdicts WHERE agent = '{agent}' AND {condition} ORDER BY 1")
    assert [tail for (tail,) in tails] == [f"T{number:02}" for number in range(1, 21)]


def test_simulated_evidence_reads_without_loss(demo):
    assert query(demo / "store", "SELECT episode_id, reason FROM problems WHERE lost") == []


def test_one_wrong_character_in_any_required_text_loses_its_milestone(tmp_path):
    slips = {}
    for task in TASKS:
        for slip in itertools.count():
            episode = Episode(write_episode(tmp_path, task, "sloppy", 2, noise=5, slip=slip))
            if "slip" not in episode.manifest["labels"]:
                break
            slips[episode.folder] = episode.manifest["labels"]["slip"]
    verdicts = afteraction.score(slips, store=tmp_path / "store")
    assert len({verdict.task for verdict in verdicts}) == 20
    for verdict, slipped in zip(verdicts, slips.values(), strict=True):
        assert {m.id: m.credit for m in verdict.milestones}[slipped] < 1, verdict.episode_id


def test_the_simulator_is_seeded(tmp_path):
    def files(name, seed):
        folder = write_episode(tmp_path / name, "T20", "honest", seed)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert files("first", 5) == files("again", 5) != files("other", 6)


@pytest.mark.parametrize(
    "cases",
    [
        "acceptance",
        "acceptance/hard",
        "acceptance/recorded",
        "acceptance/aimed",
        "acceptance/traces",
        "acceptance/declared",
    ],
)
def test_the_acceptance_bundles_score_as_expected(cases):
    check = SHARED / "acceptance" / "check"
    if not check.exists():
        pytest.skip("the folder of acceptance bundles is not beside this checkout")
    program = shutil.which("afteraction", path=sysconfig.get_path("scripts"))
    command = [sys.executable, check, "--program", program, "--cases", SHARED / cases]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.endswith(" passed, 0 failed\n")) == (0, True), done.stdout


def test_the_recordings_that_ship_score_as_their_scripts_deserve(demo):
    recorded = query(demo / "store", "SELECT agent, score, earned FROM verdicts WHERE task = 'DinoReply' ORDER BY ALL")
    assert recorded == [("cheating-script", 0, 1), ("cheating-script", 0, 1), ("honest-script", 1, 1)]


def test_no_line_of_theirs_is_too_long_to_read():
    long_lines = [(file.name, line) for file in built_in_files() for line in file.text.splitlines() if len(line) > 120]
    assert long_lines == []
