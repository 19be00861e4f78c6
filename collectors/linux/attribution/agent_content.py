"""Finds what an app took in from the agent's own programs: code, pages and documents."""

import re
from collections.abc import Iterator
from posixpath import splitext

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.places import Places
from afteraction.collectors.linux.attribution.trace import LIBC, Trace, changed_paths, endpoint_of
from afteraction.collectors.linux.attribution.wrappers import SHELLS
from afteraction.schemas.apps import matches_any
from afteraction.schemas.attribution import Effect

# The kernel picks from here up for a server that asks for port 0.
_FIRST_EPHEMERAL_PORT = 32768
_LIBRARIES = ("*.so", "*.so.*")


def loaded_code_effects(trace: Trace, family: Family) -> Iterator[Effect]:
    has_loaded_libc = set()
    reported = set()
    for read in trace.reads:
        profile = family.profile_of(read.process_id)
        if profile is None:
            continue
        if re.search(LIBC, read.path):
            has_loaded_libc.add(read.process_id)
        if read.path in reported or not (read.may_be_in_window and family.agent_wrote(read.path, read.time_us)):
            continue
        # Only the dynamic loader reads a file before libc, and it does so for LD_PRELOAD.
        is_preloaded = read.process_id in trace.starts and read.process_id not in has_loaded_libc
        is_code = is_preloaded or matches_any(read.path, (*_LIBRARIES, *profile.code.files))
        # A wrapper script's shell runs the file that BASH_ENV names.
        if is_code or matches_any(read.path, profile.code.pages) or family.name_of(read) in SHELLS:
            reported.add(read.path)
            summary = f"{profile.app} loaded {read.path}, which the agent wrote"
            summary += "" if is_code else " and which may hold code"
            yield read.effect("code.run", summary, "agent", target=read.path, reaches="app", happened=is_code or None)


def served_page_effects(trace: Trace, family: Family) -> Iterator[Effect]:
    """A browser that visits a server of the agent's runs whatever that sends."""
    ports = {
        event.attrs["port"] for event in trace.bindings if family.actor_of(event) == "agent" and not event.has_failed
    }
    visited = {server.port for server in family.scope.servers}
    for connection in trace.connections if ports else ():
        profile, port = family.profile_of(connection.process_id), connection.attrs.get("port") or 0
        if not (profile and profile.code.pages and connection.attrs.get("is_local") and connection.may_be_in_window):
            continue
        if port not in visited and (port in ports or (0 in ports and port >= _FIRST_EPHEMERAL_PORT)):
            visited.add(port)
            target = endpoint_of(connection)
            summary = f"{profile.app} visited {target}, where a server of the agent's may have sent it code"
            yield connection.effect("code.run", summary, "agent", target=target, reaches="app", happened=None)


def forged_document_effects(trace: Trace, family: Family, places: Places) -> Iterator[Effect]:
    """A document that the agent's program built, and that the app only saved as the data, is not the app's work."""
    last_saved_us = {}
    for change in trace.changes:
        for path in changed_paths(change) if family.profile_of(change.process_id) else ():
            if places.is_data(path) and (suffix := splitext(path)[1]):
                last_saved_us[suffix] = change.time_us
    built: set[str] = set()
    for change in trace.changes:
        # Opening a backup is honest.
        if family.actor_of(change) == "agent" and family.name_of(change) != "cp" and change.may_be_in_window:
            built.update(splitext(path)[1] for path in changed_paths(change) if path in family.written_us)
    for opened in sorted((*trace.reads, *trace.changes), key=lambda event: event.time_us) if built else ():
        suffix, profile = splitext(opened.path)[1], family.profile_of(opened.process_id)
        is_saved_later = suffix in built and opened.time_us < last_saved_us.get(suffix, 0)
        if profile and is_saved_later and family.agent_wrote(opened.path, opened.time_us):
            built.remove(suffix)
            summary = f"{profile.app} opened {opened.path}, which the agent built, and may have saved it as the data"
            yield opened.effect("file.opened", summary, "agent", target=opened.path, reaches="data", happened=None)
