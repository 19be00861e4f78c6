"""Puts the changes in a declared store down to whoever wrote its file, where a log of processes shows that."""

from collections import defaultdict
from dataclasses import replace

from afteraction.pipelines.timeline.episode import Episode, EpisodeDevice
from afteraction.schemas.attribution import Effect


def attribute_rows(episode: Episode) -> None:
    if episode.task is None or not episode.actors:
        return
    writes: defaultdict[tuple[str, str], list[Effect]] = defaultdict(list)
    for device, _, effect in episode.effects:
        if effect.process_id and effect.kind.startswith("file.") and effect.happened is not False:
            writes[device.name, (effect.target or "").removesuffix("-journal").removesuffix("-wal")].append(effect)
    writers = {}
    for listing in episode.listings:
        if listing.declaration and listing.declaration.device_path:
            paths = _spellings(listing.declaration.device_path, listing.device)
            own = [write for path in paths for write in writes.get((listing.device.name, path), ())]
            # A server of the harness's writes for whoever asks it to.
            if {write.actor for write in own} in ({"app"}, {"agent"}):
                writers[listing.device.name, listing.name] = own[0]
    for place, (device, source, effect) in enumerate(episode.effects):
        write = writers.get((device.name, effect.sources[0]))
        if write and effect.actor is None and effect.kind.startswith("row."):
            agreed = replace(effect, actor=write.actor, cause=write.ref, sources=(*effect.sources, *write.sources))
            episode.effects[place] = (device, source, agreed)


def _spellings(path: str, device: EpisodeDevice) -> list[str]:
    return [home + path[1:] for home in device.homes] if path.startswith("~") else [path]
