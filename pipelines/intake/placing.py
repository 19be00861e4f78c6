"""Decides where each member of an archive is unpacked, before any of it is written."""

import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from afteraction.collectors.generic.folder_survey import Entry, Room, stand_in_for, survey, why_left_out
from afteraction.pipelines.intake.captures import Captures, is_clutter
from afteraction.pipelines.intake.folders import in_order_of_keeping
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected
from afteraction.schemas.values import bundle_path


@dataclass
class Places:
    """Paths below the folder that the archive is unpacked into."""

    # By the member's position in the archive.
    files: dict[int, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    stand_ins: list[str] = field(default_factory=list)


def twice(name: str) -> BundleRejected:
    return BundleRejected(f"the archive holds {name!r} twice; pack it again with each name once")


def safe_path(name: str) -> str:
    try:
        return bundle_path(name)
    except ValueError as error:
        raise BundleRejected(f"the archive is unsafe: {error}") from None


class Placing:
    """`members` are named by their whole paths. `top` is the manifest's folder with its slash, or nothing."""

    def __init__(self, members: Sequence[Entry], top: str, captures: Captures, packed_bytes: int) -> None:
        """Raises BundleRejected."""
        self.places = Places()
        self._top = top
        self._captures = captures
        self._captured: dict[str, Entry] = {}
        # What each captured folder holds, by its path with a closing slash.
        self._inside: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        self._positions: dict[str, int] = {}
        own_count = own_bytes = 0
        for position, member in enumerate(members):
            if not self._add_if_captured(member, position):
                self._place_own(member, position)
                own_count += 1
                own_bytes += member.size
        if own_count > limits.FILES.value:
            raise BundleRejected(limits.FILES.exceeded("the archive"))
        if fault := limits.expansion_fault("the archive", packed_bytes, own_bytes):
            raise BundleRejected(fault)
        most_bytes = packed_bytes * limits.EXPANSION.value + limits.REPETITIVE_BYTES.value
        room = Room(
            limits.FILES.value - len(self.places.files), min(most_bytes, limits.UNPACKED_BYTES.value) - own_bytes
        )
        for path in in_order_of_keeping(self._captured):
            self._place_capture(path, room)

    def _place_own(self, member: Entry, position: int) -> None:
        """Places what the harness itself wrote."""
        is_folder = stat.S_ISDIR(member.mode)
        if not (is_folder or stat.S_ISREG(member.mode)) or member.link_target:
            raise BundleRejected(f"the archive is unsafe: {member.name!r} is a link or a device; pack the file itself")
        if is_folder and member.name in (".", "./"):
            return
        path = safe_path(member.name)
        if path.count("/") > limits.NESTING.value:
            raise BundleRejected(limits.NESTING.exceeded(f"the path {path[:60]!r}"))
        if is_clutter(path):
            return
        if is_folder:
            self.places.folders.append(path)
        else:
            self.places.files[position] = path

    def _add_if_captured(self, member: Entry, position: int) -> bool:
        # A backslash separates folders only in a name that needs it to: Windows tools write no other separator.
        for spelling in (member.name, member.name.replace("\\", "/")):
            parts = [part for part in spelling.split("/") if part not in ("", ".")]
            if spelling.startswith("/") or ".." in parts:
                return False
            if self._top and (not parts or f"{safe_path(parts[0])}/" != self._top):
                continue
            inner = parts[1:] if self._top else parts
            if capture := self._captures.around("/".join(inner)):
                self._add(self._top + safe_path(capture), inner[capture.count("/") + 1 :], member, position)
                return True
        return False

    def _add(self, capture: str, parts: list[str], member: Entry, position: int) -> None:
        # Nothing this deep is kept.
        is_cut = len(parts) > limits.NESTING.value + 1
        names = [capture, *parts[: limits.NESTING.value + 1]]
        siblings, prefix = self._captured, ""
        for depth, name in enumerate(names, 1):
            is_member = depth == len(names) and not is_cut
            entry = replace(member, name=name) if is_member else Entry(name, stat.S_IFDIR, 0)
            if name in siblings and not (stat.S_ISDIR(entry.mode) and stat.S_ISDIR(siblings[name].mode)):
                raise twice(prefix + name)
            siblings[name] = entry
            if stat.S_ISDIR(entry.mode):
                prefix += f"{name}/"
                siblings = self._inside[prefix]
            else:
                self._positions[prefix + name] = position

    def _place_capture(self, path: str, room: Room) -> None:
        entry = self._captured[path]
        if cause := why_left_out(entry, room):
            self.places.stand_ins.append(stand_in_for(path, cause))
            return
        if stat.S_ISREG(entry.mode):
            self.places.files[self._positions[path]] = path
            return
        self.places.folders.append(path)
        depth = path.removeprefix(self._top).count("/") + 1
        for kept in survey(lambda prefix: self._inside[f"{path}/{prefix}"].values(), room, depth):
            place = f"{path}/{kept.path}"
            if kept.entry is None:
                self.places.stand_ins.append(place)
            elif stat.S_ISDIR(kept.entry.mode):
                self.places.folders.append(place)
            else:
                self.places.files[self._positions[f"{path}/{kept.origin}"]] = place
