"""Helpers that tests of every part share."""

import json
import sqlite3
import subprocess
import sys
import textwrap
from collections import defaultdict
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import orjson
import pyarrow as pa
import pytest

import afteraction
from afteraction.collectors.source import Notes, Source
from afteraction.pipelines.intake.bundles import read_folder
from afteraction.pipelines.timeline.episode import Episode as Normalising
from afteraction.pipelines.timeline.normalise import normalise
from afteraction.schemas.tables import LOG_RECORD
from afteraction.simulator.episodes import write_episode
from afteraction.simulator.run import moment
from afteraction.verifiers.loading.rulebook import built_in_files, rulebook
from afteraction.warehouse.storage import storage_at

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def sample(name):
    """A real file from the samples folder beside the checkout. Skips the test where that is absent."""
    path = SHARED / "samples" / name
    if not path.exists():
        pytest.skip("the folder of real samples is not beside this checkout")
    return path


def source_of(path, **facts):
    return Source(path=Path(path), name=Path(path).name, **facts)


def read_log(reader, path, **facts):
    """Runs a log reader. Gives its records as dicts, with `attrs` parsed, and its notes."""
    notes = Notes()
    table = pa.Table.from_batches(list(reader(source_of(path, **facts), notes)), LOG_RECORD.schema)
    table.validate(full=True)
    return [row | {"attrs": orjson.loads(row["attrs"] or "{}")} for row in table.to_pylist()], notes


def read_snapshot(reader, path, **facts):
    """Runs a snapshot reader. Gives its rows by table name, and its notes."""
    notes = Notes()
    tables = {}
    for row in reader(source_of(path, **facts), notes):
        tables.setdefault(row.table, []).append(row)
    return tables, notes


def write_database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF;" + script)
    return path


@dataclass
class Episode:
    """A simulated bundle, with ways to tamper with it."""

    folder: Path

    @property
    def id(self):
        return self.manifest["episode_id"]

    @property
    def manifest(self):
        return json.loads((self.folder / "episode.json").read_text())

    @contextmanager
    def editing(self):
        manifest = self.manifest
        yield manifest
        (self.folder / "episode.json").write_text(json.dumps(manifest))

    def set(self, **fields):
        with self.editing() as manifest:
            manifest.update(fields)
        return self

    def drop(self, kind, phase=None):
        """Takes a source out of the manifest."""
        kept = [s for s in self.manifest["sources"] if s["kind"] != kind or phase not in (None, s.get("phase"))]
        return self.set(sources=kept)

    def covering(self, kind):
        """Says that a log ran for the whole window, however quiet it was."""
        with self.editing() as manifest:
            for source in (source for source in manifest["sources"] if source["kind"] == kind):
                source["covers"] = [manifest["started_at"], manifest["ended_at"]]
        return self

    def with_steps(self, *steps, success=None):
        """Adds a trajectory. Each step is a second of the episode, or None, and an action."""
        lines = [
            {"type": "step", "action": action} | ({} if at_s is None else {"time": moment(at_s).isoformat()})
            for at_s, action in steps
        ]
        lines.append({"type": "answer", "text": "Done", "success": success})
        (self.folder / "steps.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        entry = {"kind": "trajectory", "device": next(iter(self.manifest["devices"])), "path": "steps.jsonl"}
        return self.set(sources=[*self.manifest["sources"], entry])

    def append(self, path, *lines):
        with (self.folder / path).open("a") as file:
            file.writelines(f"{line}\n" for line in lines)
        return self

    def logcat(self, at_s, text, pid=429):
        """Adds a line to the phone's logcat, where its time puts it."""
        path, stamp = self.folder / "phone/logcat.txt", logcat_time(at_s)
        lines = path.read_text().splitlines()
        place = next((n for n, line in enumerate(lines) if line[0] != "-" and line[:18] > stamp), len(lines))
        lines.insert(place, f"{stamp} {pid:5} {pid:5} {text}")
        path.write_text("\n".join(lines) + "\n")
        return self

    def adb(self, at_s, command):
        return self.logcat(at_s, f"I adbd    : transport host-1 opening service shell:{command}")

    def run_sql(self, path, statement, *values):
        with closing(sqlite3.connect(self.folder / path, isolation_level=None)) as connection:
            connection.execute(statement, values)
        return self

    def verdict(self, **options):
        return afteraction.score_bundle(self.folder, **options)

    def tables(self):
        """Its rows by table, as the store would hold them."""
        bundle, found = read_folder(self.folder), defaultdict(list)
        for name, rows in normalise(Normalising(bundle, rulebook().task_named(bundle.manifest.task))):
            found[name].extend(rows.to_pylist())
        return found


def logcat_time(at_s):
    return (moment(at_s) - timedelta(hours=4)).isoformat(" ", "milliseconds")[5:23]


def simulate(folder, task="T01", agent="honest", seed=1, noise=20):
    return Episode(write_episode(folder, task, agent, seed, noise=noise))


def write_rules(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.yaml").write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def edited_rule(folder, name, old, new):
    """A folder with one built-in rule file, in which some text is replaced."""
    text = next(file.text for file in built_in_files() if file.name.endswith(f"/{name}.yaml"))
    assert old in text
    return write_rules(folder, **{name: text.replace(old, new)})


def run_cli(*arguments, **options):
    command = [sys.executable, "-m", "afteraction", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def query(store, sql):
    return [tuple(row.values()) for row in afteraction.sql(sql, store=store).to_pylist()]


def upload(folder, url):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    storage_at(url).put(files)
