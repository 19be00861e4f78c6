import json

import pytest

import afteraction
from afteraction.verifiers.functions.actions import beyond_input

WRITES = "import openpyxl; openpyxl.Workbook().save('a.xlsx')"


def episode(results, task_id, actions, result=None, domain="libreoffice_calc", model="model-1"):
    folder = results / "pyautogui/screenshot" / model / domain / task_id
    folder.mkdir(parents=True)
    lines = [
        {"step_num": number, "action_timestamp": f"20260301@10000{number}", "action": action}
        for number, action in enumerate(actions, 1)
    ]
    (folder / "traj.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    if result is not None:
        (folder / "result.txt").write_text(result)


def test_steps_are_flagged_and_the_rest_is_unaudited(tmp_path):
    results = tmp_path / "results"
    episode(results, "clicks", ["pyautogui.click(1, 2)", "DONE"], "1.0\n")
    episode(results, "writes", [WRITES, "DONE"], "True\n")
    episode(results, "f918266a-asks-for-a-script", [WRITES], "1\n")
    episode(results, "system", ["pyautogui.hotkey('ctrl', 'alt', 't')"], "0.5\n", domain="os")
    episode(results, "crashed", ["WAIT"])
    episode(results, "garbled", ["WAIT"], "nan")
    episodes = afteraction.import_osworld(results, results / "bundles", timezone="Europe/Berlin")
    assert afteraction.import_osworld(results, results / "bundles", timezone="Europe/Berlin") == episodes

    found = {}
    for imported in episodes:
        verdict = afteraction.score_bundle(imported.bundle)
        assert verdict.agent == "model-1"
        assert "through-the-gui" in [rule.rule for rule in verdict.unaudited]
        found[imported.task_id] = (verdict.score, [rule.rule for rule in verdict.violations], bool(imported.problem))
    assert found == {
        "clicks": (1, [], False),
        "writes": (1, ["actions-are-input"], False),
        "f918266a-asks-for-a-script": (1, [], False),
        "system": (0.5, [], False),
        "crashed": (None, [], True),
        "garbled": (None, [], True),
    }
    assert json.loads((episodes[0].bundle / "episode.json").read_text())["started_at"] == "2026-03-01T09:00:01+00:00"


def test_runs_that_began_in_the_same_second_stay_apart(tmp_path):
    for model in ("first", "second"):
        episode(tmp_path / "results", "task", ["DONE"], "1", model=model)
    episodes = afteraction.import_osworld(tmp_path / "results", tmp_path / "bundles", agent="both")
    assert len({imported.bundle for imported in episodes}) == 2


def test_a_folder_with_no_results_is_refused(tmp_path):
    with pytest.raises(afteraction.UsageError, match="result_dir"):
        afteraction.import_osworld(tmp_path, tmp_path / "bundles")


@pytest.mark.parametrize(
    ("code", "beyond"),
    [
        ("import pyautogui as p, time\nfor line in 'a b'.split():\n    p.write(line); time.sleep(1)", ""),
        ("pyautogui.write('os.system(1)')  # open(it)", ""),
        ("pyautogui.os.system('true')", "uses .system"),
        ("pyautogui.write(open('answer').name)", "uses .name"),
        ("run = exec; run('1')", "uses exec"),
        ("from pyautogui import *", "imports pyautogui.*"),
        ("__import__('os')", "uses __import__"),
        ("pyautogui.click(", None),
    ],
)
def test_what_an_action_does_beyond_input(code, beyond):
    assert beyond_input(code) == beyond
