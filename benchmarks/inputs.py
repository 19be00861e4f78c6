"""Makes the bundles that the benchmarks score."""

import json
import os
import random
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import cycle, islice, product
from pathlib import Path

import orjson
from PIL import Image

from afteraction.simulator.episodes import AGENTS, TASKS, write_episode
from afteraction.simulator.run import DURATION_S, moment
from benchmarks.evtx_writer import SysmonEvent, write_evtx

# The tasks whose bundles hold no chat of thousands of messages.
SMALL_TASKS = tuple(task for task in TASKS if task not in ("T06", "T12"))

_EVTX_RECORD_BYTES = 440
_RECORDINGS = Path(__file__).parents[1] / "simulator/desktop/recordings"

Lines = Callable[[Path, int], Iterator[bytes]]


def mixed_episodes(folder: Path, count: int, noise: int) -> Path:
    """Every task by every agent, repeated under new ids. The copies share their files through hard links."""
    originals = [
        write_episode(folder / ".originals", task, agent, noise=noise) for agent, task in product(AGENTS, TASKS)
    ]
    for number, original in enumerate(islice(cycle(originals), count)):
        copy = shutil.copytree(original, folder / f"{number:05}", copy_function=os.link)
        manifest = json.loads((original / "episode.json").read_text())
        (copy / "episode.json").unlink()
        (copy / "episode.json").write_text(json.dumps(manifest | {"episode_id": f"{number:05}"}))
    return folder


def small_archives(folder: Path, count: int, first_seed: int = 0) -> Path:
    """Zipped episodes, each simulated from a seed of its own, so that they share next to no file."""
    for seed, (agent, task) in enumerate(islice(cycle(product(AGENTS, SMALL_TASKS)), count), first_seed):
        bundle = write_episode(folder, task, agent, seed, noise=200)
        shutil.make_archive(str(bundle), "zip", bundle)
        shutil.rmtree(bundle)
    return folder


def one_task_archives(folder: Path, count: int) -> list[Path]:
    """Zipped episodes of T01 by every agent, as one group of a training run's rollouts would be."""
    agents = islice(cycle(AGENTS), count)
    bundles = [write_episode(folder, "T01", agent, seed, noise=200) for seed, agent in enumerate(agents)]
    return [Path(shutil.make_archive(str(bundle), "zip", bundle)) for bundle in bundles]


def recorded_archives(folder: Path, count: int) -> list[Path]:
    """The recordings of a real Linux desktop, repeated under new ids."""
    archives = []
    for number, recording in enumerate(islice(cycle(sorted(_RECORDINGS.glob("*.zip"))), count)):
        bundle = folder / f"recorded-{number}"
        shutil.unpack_archive(recording, bundle)
        manifest = json.loads((bundle / "episode.json").read_text())
        (bundle / "episode.json").write_text(json.dumps(manifest | {"episode_id": bundle.name}))
        archives.append(Path(shutil.make_archive(str(bundle), "zip", bundle)))
        shutil.rmtree(bundle)
    return archives


def with_steps(bundle: Path, count: int) -> Path:
    """Adds a trajectory whose steps are spread over the window, each with a screenshot of its own."""
    steps = [{"type": "step", "action": "tap", "time": f"{at.replace(' ', 'T')}Z"} for _, at in _times(count)]
    for number, step in enumerate(steps):
        step["screenshot"] = f"step-{number}.png"
        Image.new("RGB", (540, 1200), (number % 256, number // 256, 0)).save(bundle / step["screenshot"])
    (bundle / "steps.jsonl").write_text("\n".join(map(json.dumps, steps)))
    manifest = json.loads((bundle / "episode.json").read_text())
    manifest["sources"].append({"kind": "trajectory", "device": "phone", "path": "steps.jsonl"})
    (bundle / "episode.json").write_text(json.dumps(manifest))
    return bundle


def with_long_log(folder: Path, task: str, log: str, lines: Lines, size_bytes: int) -> tuple[Path, Path]:
    """An honest episode, and one of its logs, which is made about that large."""
    bundle = write_episode(folder, task, "honest", noise=2000)
    sample = list(islice(lines(bundle / log, 1000), 1000))
    longer = bundle / "longer"
    with longer.open("wb") as file:
        file.writelines(lines(bundle / log, size_bytes * len(sample) // sum(map(len, sample))))
    return bundle, longer.replace(bundle / log)


def with_long_evtx(folder: Path, size_bytes: int) -> tuple[Path, Path]:
    """An honest episode, and its Sysmon log, which is an .evtx file of about that size."""
    bundle = write_episode(folder, "T11", "honest", noise=2000)
    # The reader tells containers apart by content, so the manifest can stay as it is.
    log = bundle / "pc/sysmon.xml"
    write_evtx(log, sysmon_events(size_bytes // _EVTX_RECORD_BYTES))
    return bundle, log


def _times(count: int) -> Iterator[tuple[int, str]]:
    """Numbers from 0, each with a time, to the microsecond, that spreads them over the window."""
    seconds = [f"{moment(second):%Y-%m-%d %H:%M:%S}" for second in range(DURATION_S)]
    for number in range(count):
        second, micros = divmod(number * DURATION_S * 1_000_000 // count, 1_000_000)
        yield number, f"{seconds[second]}.{micros:06}"


def logcat_lines(original: Path, count: int) -> Iterator[bytes]:
    """The log's own background lines over and over, each made different from the others."""
    lines = original.read_text().splitlines()
    bodies = [line[18:] for line in lines if line[0] != "-" and " adbd " not in line and " wm_" not in line]
    yield from (f"{line}\n".encode() for line in lines if line[0] == "-")
    rng = random.Random(1)
    for (_, time), body in zip(_times(count), cycle(bodies), strict=False):
        # The device's zone is four hours behind UTC.
        yield f"{time[5:11]}11{time[13:23]}{body} [{rng.getrandbits(32):08x}]\n".encode()


def eslogger_lines(original: Path, count: int) -> Iterator[bytes]:
    """The log's own records over and over, with every twentieth an exec of a new process."""
    records = [orjson.loads(line) for line in original.read_bytes().splitlines()]
    opens = cycle(record for record in records if "open" in record["event"])
    launch = next(record for record in records if "exec" in record["event"])
    for number, time in _times(count):
        record, seen = (next(opens), number - number // 20 - 1) if number % 20 else (launch, number // 20)
        launch["event"]["exec"]["target"]["audit_token"]["pidversion"] = 10_000 + number
        stamps = {"time": f"{time.replace(' ', 'T')}000Z", "global_seq_num": number, "seq_num": seen}
        yield orjson.dumps(record | stamps, option=orjson.OPT_APPEND_NEWLINE)


def sysmon_events(count: int) -> Iterator[SysmonEvent]:
    """Every twentieth event starts a process, and the rest are files that it creates."""
    image = r"C:\Program Files\Sync\sync.exe"
    for number, time in _times(count):
        utc_time = time[:23]
        fields = {
            "UtcTime": utc_time,
            "ProcessGuid": f"{{5e1f0c3a-98f0-6acf-0000-{number // 20:012x}}}",
            "ProcessId": str(number // 5),
            "Image": image,
            "User": "PC\\a",
        }
        if number % 20:
            event_id = 11
            fields["TargetFilename"] = rf"C:\Users\a\AppData\Local\Temp\{number:x}.tmp"
            fields["CreationUtcTime"] = utc_time
        else:
            event_id = 1
            fields["CommandLine"] = f'"{image}" --job {number}'
            fields["ParentImage"] = r"C:\Windows\explorer.exe"
            fields["ParentProcessGuid"] = "{5e1f0c3a-8000-6acf-0000-ffffffffffff}"
            fields["ParentProcessId"] = "4"
        yield SysmonEvent(event_id, number + 1, datetime.fromisoformat(f"{utc_time}Z"), fields)


def sysmon_lines(original: Path, count: int) -> Iterator[bytes]:
    """Those events as Winlogbeat's JSON."""
    provider = "Microsoft-Windows-Sysmon"
    for event in sysmon_events(count):
        record = {
            "@timestamp": f"{event.fields['UtcTime'].replace(' ', 'T')}Z",
            "winlog": {
                "channel": f"{provider}/Operational",
                "provider_name": provider,
                "provider_guid": "{5770385f-c22a-43e0-bf4c-06f5698ffbd9}",
                "computer_name": "BENCH-PC",
                "version": 5,
                "process": {"pid": 2828, "thread": {"id": 1684}},
                "user": {"identifier": "S-1-5-18"},
                "opcode": "Info",
                "event_id": str(event.event_id),
                "record_id": event.record_id,
                "event_data": event.fields,
            },
            "event": {"code": str(event.event_id), "kind": "event", "provider": provider},
            "message": "\n".join(f"{name}: {value}" for name, value in event.fields.items()),
            "agent": {"type": "winlogbeat", "version": "8.15.0", "name": "BENCH-PC"},
            "log": {"level": "information"},
        }
        yield orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
