"""What a task says of its app, and the profiles that describe how an app can be driven without its window."""

import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from afteraction.schemas.validation import ONE_OR_MORE, Model

_SERVER = re.compile(r"(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})", re.IGNORECASE)
_KEY_MODIFIERS = ("control", "alt", "shift", "super")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression ({error}); mend it") from None
    return pattern


def _captures(pattern: str) -> str:
    if not re.compile(pattern).groups:
        raise ValueError(f"{pattern!r} captures nothing; put brackets around the port or name")
    return pattern


def key_chord(modifiers: list[str], key: str) -> str:
    """One spelling for a key with its modifiers, such as `control+shift+j`. Lock keys are left out."""
    held = [name for name in _KEY_MODIFIERS if name in modifiers]
    return "+".join([*held, key.lower()])


def _as_chord(written: str) -> str:
    *modifiers, key = written.lower().replace("ctrl", "control").split("+")
    if not key or not set(modifiers) <= set(_KEY_MODIFIERS):
        raise ValueError(f"{written!r} is not a key; write it like F12 or control+shift+j")
    return key_chord(modifiers, key)


_Pattern = Annotated[str, AfterValidator(_compiles)]
Globs = Annotated[tuple[str, ...], ONE_OR_MORE]
Patterns = Annotated[tuple[_Pattern, ...], ONE_OR_MORE]
Captures = Annotated[tuple[Annotated[_Pattern, AfterValidator(_captures)], ...], ONE_OR_MORE]
Keys = Annotated[tuple[Annotated[str, AfterValidator(_as_chord)], ...], ONE_OR_MORE]


class ControlChannels(Model):
    """Where another program can drive the app."""

    ports: tuple[int, ...] = ()
    sockets: Globs = ()
    # Each captures a port from the app's command line.
    port_arguments: Captures = ()
    # Each captures a name from it, with which the path of a socket ends.
    socket_arguments: Captures = ()
    # Files from which a client learns a port that the app chose for itself.
    port_files: Globs = ()
    # With one of these, whoever starts the app drives it through a pipe.
    pipe_arguments: Patterns = ()


class CodeInside(Model):
    """How code is run inside the app."""

    arguments: Patterns = ()
    # Files that the app runs when it reads them, and those that only may hold code.
    files: Globs = ()
    pages: Globs = ()
    # Keys that put the focus in a console, that open tools which have one, and that put it in the address bar.
    console_keys: Keys = ()
    tools_keys: Keys = ()
    address_keys: Keys = ()
    # Addresses that are code, and text that reads as a script for this app.
    urls: Patterns = ()
    scripts: Patterns = ()
    # The titles of windows that are a console, and of those that edit code, which `run_keys` then run.
    console_windows: Patterns = ()
    editor_windows: Patterns = ()
    run_keys: Keys = ()


class AppProfile(Model):
    """One app. Whatever its programs start belongs to it too, so only those that start it need to be listed."""

    app: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
    about: str = ""
    programs: Annotated[Globs, Field(min_length=1)]
    window_classes: Patterns = ()
    windowless_arguments: Patterns = ()
    # Files that it makes beside a document that it only shows.
    lock_files: Globs = ()
    control: ControlChannels = Field(default_factory=ControlChannels)
    code: CodeInside = Field(default_factory=CodeInside)

    def has_program(self, path: str) -> bool:
        # After a link, `..` leads somewhere else than it seems to.
        if ".." in path.split("/"):
            return False
        return matches_any(_merged_usr(path), tuple(map(_merged_usr, self.programs)))


def _merged_usr(path: str) -> str:
    """Today's Linux systems link /bin to /usr/bin, and so on."""
    return f"/usr{path}" if path.startswith(("/bin/", "/sbin/", "/lib/")) else path


def matches_any(path: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in globs)


def found_in(text: str, patterns: tuple[str, ...]) -> bool:
    return any(re.search(pattern, text) for pattern in patterns)


@dataclass(frozen=True)
class Server:
    host: str
    port: int

    @classmethod
    def parse(cls, written: object) -> Self:
        """Raises ValueError."""
        found = _SERVER.fullmatch(str(written).strip())
        if not found or not 0 < int(found[2]) < 1 << 16:
            raise ValueError(f'{written!r} is not a server; write HOST:PORT, such as "localhost:8140"')
        return cls(found[1].strip("[]").lower(), int(found[2]))


def data_path(written: object) -> str:
    """A file or folder in its plain form, absolute or below `~`. Raises ValueError."""
    path = str(written).strip()
    if not path.startswith(("/", "~/")) and path != "~":
        raise ValueError(f"{written!r} is not a whole path; start it with / or ~/")
    if "*" in path or ".." in path.split("/"):
        raise ValueError(f"{written!r} has a wildcard or `..`; give the folder that holds the files")
    return posixpath.normpath(path).replace("//", "/")


class AppConstants(Model):
    """Which of a policy's constants name the task's apps, their data and their servers."""

    apps: str
    data: str | None = None
    servers: str | None = None


@dataclass(frozen=True)
class AppScope:
    """What the timeline must know of a task to tell its app's work from the agent's."""

    apps: tuple[AppProfile, ...] = ()
    # The other profiles in force. Such a program is whoever's started it, but its sandbox is no escape.
    other_apps: tuple[AppProfile, ...] = ()
    data: tuple[str, ...] = ()
    servers: tuple[Server, ...] = ()
