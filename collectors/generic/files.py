"""A captured folder, whose state is its files' names, sizes, hashes and text, and what its listing adds."""

import re
from collections import defaultdict
from collections.abc import Mapping

from afteraction.collectors.documents import moves, rows_in_folder
from afteraction.collectors.generic.folder_listing import LISTING_NAME, FolderListing, parents_of, read_listing
from afteraction.collectors.generic.folder_survey import CAUSES, EMPTY_CAUSES, cause_of
from afteraction.collectors.source import CapturedFile, CapturedFolder, Notes, Source
from afteraction.schemas import limits
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import File, Folder, Row
from afteraction.schemas.states import DeviceEvidence, RowState
from afteraction.schemas.text import file_text
from afteraction.schemas.values import base_name

# No text has these. Tabs, line ends, form feeds, and the bell, backspace and escape of a terminal are left out.
_BINARY = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
# Marks, in `attrs`, the rows of a capture that has a listing.
_LISTED = "listed"


def looks_like(source: Source) -> bool:
    return source.path.is_dir()


def read(source: Source, notes: Notes) -> list[Row]:
    if not source.path.is_dir():
        raise Unreadable(f"{source.name} is a file; a `files` source is a folder")
    files = dict((source.files or CapturedFolder.of(source.path)).files)
    listing = _listing(source, files.pop(LISTING_NAME, None), notes)
    modified = listing.modified if listing else {}
    for path in sorted(modified.keys() - files.keys() - {LISTING_NAME}):
        notes.problem(f"{source.name}/{path}", "the folder's listing names this file, but it is missing; copy it again")
    _note_stand_ins(source, files, notes)
    texts = _texts(source, files, notes)
    root = source.declared[0] if source.declared else None
    rows: list[Row] = []
    folders = set(listing.folders if listing else ())
    for path, file in files.items():
        folders.update(parents_of(path))
        rows.append(
            File(
                ref=f"{source.name}/{path}",
                key=f"{path} {file.sha256}",
                path=path,
                name=base_name(path),
                hidden=_is_hidden(path),
                size=file.size,
                sha256=file.sha256,
                text=texts.get(path),
                modified_at=modified.get(path),
                root=root,
            )
        )
    for path in sorted(folders):
        ref = f"{source.name}/{path}/"
        rows.append(Folder(ref=ref, key=path, path=path, name=base_name(path), hidden=_is_hidden(path), root=root))
    for row in rows if listing else ():
        row.attrs[_LISTED] = True
    if source.declared:
        rows += rows_in_folder(source, files, source.declared[1].documents, notes)
    return rows


def _note_stand_ins(source: Source, files: dict[str, CapturedFile], notes: Notes) -> None:
    """One for a link or a pipe stays as a row, so that a new one is a stray and an old one costs nothing."""
    for path in list(files):
        cause = cause_of(path)
        if cause in EMPTY_CAUSES:
            notes.remark(f"{source.name}/{path}", f"this stands for what was left out: {CAUSES[cause]}")
        elif cause:
            notes.problem(f"{source.name}/{path}", f"this stands for what was left out: {CAUSES[cause]}")
            del files[path]


def _is_hidden(path: str) -> bool:
    return any(part.startswith(".") for part in path.split("/"))


def _listing(source: Source, file: CapturedFile | None, notes: Notes) -> FolderListing | None:
    ref = f"{source.name}/{LISTING_NAME}"
    if file is None:
        if source.declared:
            notes.problem(ref, "the listing is missing, so empty folders and times are unknown; capture it too")
        return None
    try:
        return read_listing(file.path)
    except ValueError as error:
        notes.problem(ref, f"the listing cannot be read ({error}); write it again")
        return None


def _texts(source: Source, files: Mapping[str, CapturedFile], notes: Notes) -> dict[str, str]:
    """The text of each file that is small enough, and is not binary."""
    texts = {}
    largest = limits.FILE_TEXT_BYTES.value
    bytes_left = limits.FOLDER_TEXT_BYTES.value
    for path, file in files.items():
        if file.size > largest:
            continue
        if file.size > bytes_left:
            notes.remark(f"{source.name}/{path}", limits.FOLDER_TEXT_BYTES.exceeded("the text of files from here on"))
            break
        text = file_text(file.path.read_bytes())
        if not _BINARY.search(text):
            texts[path] = text
            bytes_left -= file.size
    return texts


def reconcile(evidence: DeviceEvidence) -> None:
    """Takes back the differences that come only from one phase telling more than the other does."""
    captures: defaultdict[tuple[str, str | None], list[RowState]] = defaultdict(list)
    for state in evidence.rows:
        if isinstance(state.row, File | Folder):
            captures[state.source, state.row.root].append(state)
    for states in captures.values():
        _keep_what_is_the_same(states)
        _doubt_empty_folders(states)
    moves.reconcile(evidence)


def _keep_what_is_the_same(states: list[RowState]) -> None:
    """Rows with one key have the same path and bytes, so only two known times can make them differ."""
    by_key: defaultdict[tuple[str, str], list[RowState]] = defaultdict(list)
    for state in states:
        # A rule's case gives rows with no size, and says for itself what has changed.
        if state.change == "changed" and getattr(state.row, "size", 0) is not None:
            by_key[state.row.table, state.row.key].append(state)
    for pair in by_key.values():
        known_times = {getattr(state.row, "modified_at", None) for state in pair} - {None}
        contents = {getattr(state.row, "sha256", None) for state in pair}
        if len(pair) > 1 and len(known_times) < 2 and len(contents) == 1:
            for state in pair:
                state.change = "kept"


def _doubt_empty_folders(states: list[RowState]) -> None:
    """A folder that a phase with no listing lacks may have been there, empty."""
    listed = {state.phase for state in states if state.row.attrs.get(_LISTED)}
    unlisted = {state.phase for state in states} - listed
    for state in states if listed and unlisted else ():
        if isinstance(state.row, Folder) and state.phase in listed and state.change in ("added", "removed"):
            state.change = None
            state.is_new = None if state.phase == "after" else False
