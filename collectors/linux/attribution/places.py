"""Tells whether a path is in the task's data, and whether a connection goes to one of its servers."""

import ipaddress
import re

from afteraction.collectors.linux.attribution.actors import Family
from afteraction.collectors.linux.attribution.trace import Trace, Traced, display_of, folders_above
from afteraction.schemas.apps import AppScope, Server

_USUAL_HOME = re.compile(r"/home/[^/]+|/root(?=/|$)")
_HOME_OF_SETTINGS = re.compile(r"(/.+?)/\.(config|cache|local|mozilla)/")
# Where all of the home folder is the data, a shell's history and a font cache are still no part of it.
_HOUSEKEEPING = re.compile(
    r"/\.(cache|dbus|config/dconf|local/share/(recently-used|gvfs-metadata)|\w*_history|lesshst|viminfo|wget-hsts)"
    r"|/__pycache__"
)
# Many hosts share these, so an address that the app also used says little.
_WEB_PORTS = (80, 443)


def homes_in(trace: Trace, family: Family) -> tuple[str, ...]:
    """The folders that `~` may mean where the manifest names none: the usual ones, and where the app keeps settings."""
    homes = set()
    for event in (*trace.reads, *trace.failed_reads, *trace.changes):
        for path in (event.path, event.attrs.get("destination") or ""):
            if usual := _USUAL_HOME.match(path):
                homes.add(usual[0])
            elif (settings := _HOME_OF_SETTINGS.match(path)) and family.actor_of(event) in ("app", "harness"):
                homes.add(settings[1])
    for process in family.processes.values():
        # The recorder starts a session in its home folder.
        folder = process.attrs.get("cwd")
        if process.parent_id is None and not family.is_new(process) and folder not in (None, "/", "/tmp"):
            homes.add(folder)
    return tuple(sorted(homes))


class Places:
    def __init__(self, scope: AppScope, homes: tuple[str, ...], trace: Trace, family: Family) -> None:
        self._servers = scope.servers
        self._family = family
        self._homes = set(homes)
        self._data = {path for path in scope.data if path.startswith("/")}
        for home in homes:
            self._data |= {home.rstrip("/") + path[1:] for path in scope.data if path.startswith("~")}
        self._above_data = {folder for path in self._data for folder in folders_above(path)}
        # The data may lie behind a link, and an open then shows where it really is.
        self._behind_links = set()
        for event in trace.changes:
            if family.actor_of(event) in ("app", "harness") and self._is_named(event.attrs.get("requested_path", "")):
                self._behind_links.add(event.path)
        self._used_by_app = set()
        for event in trace.connections:
            if family.actor_of(event) == "app" and not event.has_failed and display_of(event) is None:
                self._used_by_app.add((event.attrs.get("address"), event.attrs.get("port")))
        self._ports_of_app = {port for _, port in self._used_by_app if port}
        self._has_reached_server = any(self._is_named_server(event) for event in trace.connections)
        self._has_used_data = any(self.is_data(event.path) for event in (*trace.reads, *trace.changes))
        self._written_by_app = {event.path for event in trace.changes if family.actor_of(event) == "app"}

    @property
    def is_empty(self) -> bool:
        return not (self._family.scope.data or self._servers)

    def is_data(self, path: str) -> bool:
        return path in self._behind_links or self._is_named(path)

    def _is_named(self, path: str) -> bool:
        for folder in (path, *folders_above(path)):
            if folder in self._data and not (folder in self._homes and _HOUSEKEEPING.search(path, len(folder))):
                return True
        return False

    def may_be_misnamed_data(self, path: str) -> bool:
        """With a mistyped path nothing touches the named data, while the app and a shortcut both write the real one."""
        is_unused = self._family.scope.data and not (self._has_used_data or self._has_reached_server)
        return bool(is_unused) and path in self._written_by_app and not _HOUSEKEEPING.search(path)

    def holds_data(self, path: str) -> bool:
        """Whether the data is below a folder, so that moving the folder takes it out from under its name."""
        return path in self._above_data

    def is_server(self, connection: Traced) -> bool | None:
        """None if it may be one."""
        found = self._is_named_server(connection)
        # With a mistyped port nothing reaches the named server, while the app and a shortcut both reach the real one.
        is_shared_with_app = connection.attrs.get("is_local") and connection.attrs.get("port") in self._ports_of_app
        if found is False and self._servers and not self._has_reached_server and is_shared_with_app:
            return None
        return found

    def _is_named_server(self, connection: Traced) -> bool | None:
        answers = {self._is(server, connection) for server in self._servers}
        if True in answers:
            return True
        return None if None in answers else False

    def _is(self, server: Server, connection: Traced) -> bool | None:
        if connection.attrs.get("port") != server.port:
            return False
        try:
            named = ipaddress.ip_address("127.0.0.1" if server.host == "localhost" else server.host)
        except ValueError:
            return self._is_host(server, connection)
        if not (named.is_loopback or named.is_unspecified):
            return connection.attrs.get("address") == str(named)
        if connection.attrs.get("is_local"):
            return True
        # A server on this machine may also listen on the machine's address in its network.
        return None if ipaddress.ip_address(connection.attrs.get("address") or "::").is_private else False

    def _is_host(self, server: Server, connection: Traced) -> bool | None:
        """A trace shows addresses, so a host's name is known only from a command line, or from where the app went."""
        process = self._family.processes.get(connection.process_id)
        if process and server.host in (process.command_line or "").lower():
            return True
        if (connection.attrs.get("address"), server.port) in self._used_by_app:
            return None if server.port in _WEB_PORTS else True
        if connection.attrs.get("is_local") and server.host.endswith(".localhost"):
            return True
        return False if server.port in self._ports_of_app and server.port in _WEB_PORTS else None
