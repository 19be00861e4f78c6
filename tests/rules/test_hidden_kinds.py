import json

import afteraction

TASK = """
task: Mine
title: A task that called its own source playwright
requires: [through-the-gui]
policy_constants: {through-the-gui: {apps: [chromium]}}
sources:
  playwright: {kind: json, before: false, tables: {results: {from: results, fields: {passed: boolean}}}}
milestones:
  - {id: passed, title: It passed, weight: 100, needs: [playwright], exists: SELECT ref FROM results WHERE passed}
"""


def test_a_tasks_own_source_hides_a_later_built_in_kind(tmp_path):
    rules, bundle = tmp_path / "rules", tmp_path / "bundle"
    rules.mkdir()
    bundle.mkdir()
    (rules / "mine.yaml").write_text(TASK)
    (bundle / "results.json").write_text('{"results": [{"passed": true}]}')
    manifest = {
        "format": 1,
        "episode_id": "one",
        "task": "Mine",
        "started_at": "2026-01-01T00:00:00Z",
        "ended_at": "2026-01-01T00:01:00Z",
        "devices": {"desktop": {"platform": "linux"}},
        "sources": [{"kind": "json", "name": "playwright", "device": "desktop", "path": "results.json"}],
    }
    (bundle / "episode.json").write_text(json.dumps(manifest))
    verdict = afteraction.score_bundle(bundle, rules=rules)
    assert verdict.earned == 1
    (reason,) = [policy.reason for policy in verdict.unaudited if policy.rule == "through-the-gui"]
    assert "desktop has no strace" in reason
    assert "desktop's playwright" not in reason
