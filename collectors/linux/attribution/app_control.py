"""Finds other programs at an app's control channels, and code of the agent's that an app loaded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.trace import LIBC, Trace, Traced, display_of, endpoint_of
from afteraction.collectors.linux.attribution.wrappers import SHELLS
from afteraction.schemas.apps import AppProfile, matches_any
from afteraction.schemas.attribution import Effect

# The kernel picks from here up for a server that asks for port 0.
_FIRST_EPHEMERAL_PORT = 32768
_LIBRARIES = ("*.so", "*.so.*")


@dataclass
class _Channels:
    """Where one app could be driven in this episode."""

    profile: AppProfile
    ports: set[int] = field(default_factory=set)
    socket_endings: set[str] = field(default_factory=set)
    # The app picked a port itself, which a client can also find by looking.
    has_unknown_port: bool = False

    def add_those_of(self, command_line: str) -> None:
        for pattern in self.profile.control.port_arguments:
            for found in re.finditer(pattern, command_line):
                if (found[1] or "").isdecimal() and len(found[1]) <= 5:
                    self.ports.add(int(found[1]))
                    self.has_unknown_port |= int(found[1]) == 0
        for pattern in self.profile.control.socket_arguments:
            self.socket_endings.update(found[1] for found in re.finditer(pattern, command_line) if found[1])

    def is_reached_by(self, connection: Traced) -> bool:
        if socket := connection.attrs.get("socket_path"):
            return matches_any(socket, self.profile.control.sockets) or socket.endswith(tuple(self.socket_endings))
        port = connection.attrs.get("port")
        is_usual = port in self.profile.control.ports and connection.attrs.get("is_local")
        return port in self.ports or bool(is_usual)


def control_effects(trace: Trace, family: Family) -> Iterator[Effect]:
    for profile in family.scope.apps:
        channels = _Channels(profile)
        for process_id in trace.starts:
            if family.profile_of(process_id) is profile:
                channels.add_those_of(family.processes[process_id].command_line or "")
        # A port can also be set in the app's settings or its environment.
        for binding in trace.bindings if profile.control.ports else ():
            if family.profile_of(binding.process_id) is profile and binding.attrs["port"]:
                channels.ports.add(binding.attrs["port"])
        port_files = profile.control.port_files
        has_read_port = any(family.actor_of(r) == "agent" and matches_any(r.path, port_files) for r in trace.reads)
        may_know_port = has_read_port or channels.has_unknown_port
        for connection in trace.connections:
            if not connection.may_be_in_window or family.actor_of(connection) == "app":
                continue
            # Xlib tries the display's TCP port where its socket fails.
            if display_of(connection) and connection.attrs.get("port") not in channels.ports:
                continue
            if channels.is_reached_by(connection):
                yield _control_effect(connection, family, profile, is_sure=True)
            elif may_know_port and connection.attrs.get("is_local") and not connection.has_failed:
                yield _control_effect(connection, family, profile, is_sure=has_read_port)


def _control_effect(connection: Traced, family: Family, profile: AppProfile, *, is_sure: bool) -> Effect:
    target = endpoint_of(connection)
    deed = "tried to connect" if connection.has_failed else "connected"
    role = f"{'is' if is_sure else 'may be'} a control channel of {profile.app}"
    return connection.effect(
        "app.controlled",
        f"{family.name_of(connection)} {deed} to {target}, which {role}",
        family.actor_of(connection),
        target=target,
        reaches="app",
        happened=not connection.has_failed if is_sure else None,
    )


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
