"""Finds other programs at an app's control channels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.trace import Trace, Traced, display_of, endpoint_of
from afteraction.schemas.apps import AppProfile, matches_any
from afteraction.schemas.attribution import Effect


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
