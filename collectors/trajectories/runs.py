"""Joins an episode's trajectory files into one run: its steps in order, and then its answer."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from afteraction.collectors.source import CapturedFolder, Notes, Source
from afteraction.collectors.trajectories.claims import final_answer
from afteraction.collectors.trajectories.fields import Budget, Fields
from afteraction.collectors.trajectories.formats import read_file
from afteraction.collectors.trajectories.turns import Part
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.steps import Answer, Step


def read(source: Source, notes: Notes) -> Iterator[Step | Answer]:
    """The steps of a file and its continuations, then at most one answer. Raises Unreadable for the file itself."""
    run = _Run([source], notes)
    run.add(source, read_file(Fields(source, notes, run.budget)))
    yield from run.records()


def read_all(sources: Sequence[Source], notes: Notes) -> Iterator[Step | Answer]:
    """The same for all of an episode's files, each read once. A file that cannot be read is a problem in `notes`."""
    run = _Run(sources, notes)
    for source in sources:
        if source.name not in run.parts:
            run.add(source, run.read_or_note(source))
    yield from run.records()


class _Run:
    def __init__(self, listed: Sequence[Source], notes: Notes) -> None:
        self.budget = Budget()
        self.parts: dict[str, Part] = {}
        self._listed = {source.name: source for source in listed}
        self._notes = notes
        # The name of the file that continues each file.
        self._next: dict[str, str] = {}

    def read_or_note(self, source: Source) -> Part:
        try:
            return read_file(Fields(source, self._notes, self.budget))
        except Unreadable as error:
            self._notes.problem(source.name, str(error))
            return Part()

    def add(self, source: Source, part: Part) -> None:
        """Takes in a file that has been read, and reads the files that continue it."""
        self.parts[source.name] = part
        seen = {source.name}
        while part.continued_in:
            following = self._continuation(source, part.continued_in)
            shown = repr(part.continued_in[:200])
            if following is None:
                self._notes.cut_short(source.name, f"the run continues in {shown}; put that file beside this one")
                return
            if following.name in seen:
                self._notes.problem(source.name, f"the run continues in {shown}, which leads back here; copy it again")
                return
            self._next[source.name] = following.name
            if following.name in self.parts:
                return
            source, part = following, self.read_or_note(following)
            self.parts[source.name] = part
            seen.add(source.name)

    def _continuation(self, source: Source, written: str) -> Source | None:
        folder, own_name = posixpath.split(source.name)
        for path in _likely_paths(own_name, written):
            name = posixpath.normpath(posixpath.join(folder, path))
            if name in self._listed:
                return self._listed[name]
            if source.beside and path in source.beside.files:
                beside = _below(source.beside, posixpath.dirname(path))
                return replace(source, path=source.beside.files[path].path, name=name, beside=beside)
        return None

    def records(self) -> Iterator[Step | Answer]:
        parts = self._in_order()
        for part in parts:
            for turn in part.turns:
                yield turn.step
        if answer := final_answer(parts):
            yield answer

    def _in_order(self) -> list[Part]:
        """Each file before its continuation. Unrelated files go by time if all have times, and else as listed."""
        continuations = set(self._next.values())
        chains = []
        placed: set[str] = set()
        for first in sorted(self.parts, key=continuations.__contains__):
            chain = []
            name: str | None = first
            while name is not None and name not in placed:
                placed.add(name)
                chain.append(self.parts[name])
                name = self._next.get(name)
            chains.append(chain)

        with_steps = [chain for chain in chains if any(part.turns for part in chain)]
        without_steps = [chain for chain in chains if not any(part.turns for part in chain)]
        if all(_start_us(chain) is not None for chain in with_steps):
            with_steps.sort(key=lambda chain: _start_us(chain) or 0)
        ordered = []
        for chain in without_steps + with_steps:
            ordered += chain
        return ordered


def _start_us(chain: Sequence[Part]) -> int | None:
    for part in chain:
        for turn in part.turns:
            if turn.step.time_us is not None:
                return turn.step.time_us
    return None


def _likely_paths(own_name: str, written: str) -> Iterator[str]:
    """Where a continuation may be, relative to the file that names it."""
    path = posixpath.normpath(written.replace("\\", "/"))
    yield path
    name = posixpath.basename(path)
    yield name
    # Files that are gathered in one folder get a prefix: run7.trajectory.json, run7.trajectory.cont-1.json.
    prefix, stem, _ = own_name.rpartition(name.partition(".")[0] or name or own_name)
    if prefix and stem:
        yield prefix + name


def _below(folder: CapturedFolder, subfolder: str) -> CapturedFolder:
    if not subfolder:
        return folder
    files = {}
    for path, file in folder.files.items():
        if path.startswith(f"{subfolder}/"):
            files[path.removeprefix(f"{subfolder}/")] = file
    return CapturedFolder(files)
