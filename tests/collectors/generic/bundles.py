"""Writes a task with declared sources, and a bundle for it."""

import json
from collections import defaultdict

import yaml

import afteraction
from afteraction.pipelines.intake.bundles import read_folder
from afteraction.pipelines.timeline.episode import Episode
from afteraction.pipelines.timeline.normalise import normalise
from afteraction.schemas.rule import Task
from tests.support import write_rules


def task_of(sources, query, needs="doc", shape="exists", **more):
    milestone = {"id": "done", "title": "Done", "weight": 100, "needs": [needs], shape: query}
    return {"task": "own", "title": "Own", "sources": sources, "milestones": [milestone], **more}


class Trial:
    """One source, called `doc`. A state is a file's bytes or text, or a folder as a dict of them."""

    def __init__(self, folder, declaration, query="SELECT 'x' AS ref", **options):
        sources = {"doc": yaml.safe_load(declaration)} if declaration else {}
        self.kind = sources["doc"]["kind"] if sources else "files"
        self.task = task_of(sources, query, **options)
        self.rules = write_rules(folder / "rules", own=yaml.safe_dump(self.task))
        self.bundle = folder / "bundle"

    def captured(self, **states):
        self.bundle.mkdir()
        for phase, state in states.items():
            for name, data in state.items() if isinstance(state, dict) else [("", state)]:
                path = self.bundle / phase / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data.encode() if isinstance(data, str) else data)
        manifest = {
            "format": 1,
            "episode_id": "one",
            "task": "own",
            "started_at": "2026-10-14T15:00:00Z",
            "ended_at": "2026-10-14T15:03:00Z",
            "devices": {"phone": {"platform": "android"}},
            "sources": [{"kind": self.kind, "device": "phone", "phase": phase, "path": phase} for phase in states],
        }
        (self.bundle / "episode.json").write_text(json.dumps(manifest))
        return self

    def verdict(self):
        return afteraction.score_bundle(self.bundle, rules=self.rules)

    def tables(self):
        found = defaultdict(list)
        for name, rows in normalise(Episode(read_folder(self.bundle), Task.model_validate(self.task))):
            found[name].extend(rows.to_pylist())
        return found

    def data(self):
        return [json.loads(row["data"]) for row in self.tables()["app_rows"] if row["phase"] == "after"]
