"""Stores what the manifest itself says: the episode, its devices, its files and the harness's commands."""

from afteraction.collectors.json_records import pointer_step
from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice
from afteraction.schemas.limits import is_down_to_us
from afteraction.schemas.manifest import MANIFEST_NAME
from afteraction.schemas.tables import TABLES_VERSION
from afteraction.schemas.times import local_us
from afteraction.schemas.values import address
from afteraction.verifiers.compiling.plans import apps_digest, declarations_digest


def record_manifest(episode: Episode) -> None:
    _record_episode(episode)
    for place, entry in enumerate(episode.bundle.manifest.harness):
        ref = f"{MANIFEST_NAME}#/harness/{place}"
        episode.add("harness", episode.devices[entry.device], "", ref=ref, ts=entry.at, command=entry.command)
    for device in episode.devices.values():
        _record_device(episode, device)
        _record_clock_steps(episode, device)


def _record_episode(episode: Episode) -> None:
    bundle, task = episode.bundle, episode.task
    episode.rows["episodes"].append(
        {
            "episode_id": episode.id,
            "task": task and task.task,
            "agent": bundle.manifest.agent,
            "started_at": episode.window.start_us,
            "ended_at": episode.window.end_us,
            "labels": bundle.manifest.labels,
            "params": bundle.manifest.params,
            "bundle_digest": bundle.digest,
            "sealed_by": bundle.sealed_by,
            "submitter": bundle.submitter,
            "declarations_digest": task and declarations_digest(task),
            "apps_digest": apps_digest(episode.scope),
            "tables_version": TABLES_VERSION,
            "is_provisional": any(is_down_to_us(problem["reason"]) for problem in episode.rows.get("problems", ())),
        }
    )
    evidence = episode.rows["evidence"]
    for path, file in bundle.files.items():
        evidence.append({"episode_id": episode.id, "path": path, "sha256": file.sha256, "size": file.size})
    for folder in bundle.empty_folders:
        evidence.append({"episode_id": episode.id, "path": folder})


def _device_ref(device: EpisodeDevice) -> str:
    return f"{MANIFEST_NAME}#/devices/{pointer_step(device.name)}"


def _record_device(episode: Episode, device: EpisodeDevice) -> None:
    described = device.described
    episode.add(
        "devices",
        device,
        "",
        ref=_device_ref(device),
        platform=described.platform,
        input=described.input,
        timezone=described.zone.key,
        region=described.region,
        account=described.account,
        address=address(described.account, described.region) if described.account else None,
        local_start=local_us(device.wall.device_us(episode.window.start_us), described.zone),
        clock_readings=sum(reading.wall is not None for reading in described.clocks),
        homes=device.homes,
    )


def _record_clock_steps(episode: Episode, device: EpisodeDevice) -> None:
    window = episode.window
    for earlier, later, step_us in device.wall.steps():
        episode.add(
            "events",
            device,
            "clocks",
            ref=f"{_device_ref(device)}/clocks/{later.place}",
            kind="clock.change",
            message=f"the clock moved by {step_us / 1e6:+g} s between two readings",
            ts=later.host_us,
            in_window=earlier.host_us < window.end_us and later.host_us > window.start_us,
            attrs={"step_s": step_us / 1e6},
            near_edge=False,
            excused=False,
        )
