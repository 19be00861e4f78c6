"""Who could have written a file, going by where it is on a Mac, on Windows or on a phone."""

import posixpath
import re

_ALIAS = re.compile(r"^(?:/system/volumes/data)?(?:/private(?=/(?:tmp|var|etc)/))?")
_WINDOWS_FOLDER = re.compile(r"^(?:%windir%|%systemroot%|/systemroot)(?=/)")
_OPERATING_SYSTEM = re.compile(r"/(?:system|bin|sbin|usr(?!/local/)|etc|library/apple)/|c:/windows/")
_ADMINISTRATORS = re.compile(r"/library/|c:/program files(?: \(x86\))?/|c:/programdata/microsoft/windows defender")
_OPEN_AMONG_INSTALLED = re.compile(
    r"c:/windows/(?:sys(?:tem32|wow64)/)?(?:temp|tasks|tracing|fxstmp|spool|com/dmp|registration|microsoft/crypto)/"
    r"|/applications/(?!.*\.app/)"
)
_OPEN_TO_ALL = re.compile(
    r"/(?:tmp|var/tmp|var/folders|volumes|library/caches)/"
    r"|[a-z]:/(?:te?mp/|programdata/[^/]+$|[^/]+$)|.*/appdata/local/temp/"
    rf"|{_OPEN_AMONG_INSTALLED.pattern}"
)
_HOME = re.compile(r"~|(?:[a-z]:)?/users/|/var/root/")
# Where installers and package managers put programs inside a home folder.
_INSTALLED_AT_HOME = re.compile(
    r"/(?:appdata/(?:local|roaming)/[^/]+|applications|library/(?:python|android|application support)|platform-tools"
    r"|\.(?:local|pyenv|nvm|cargo|rbenv|asdf|bun|deno)|\.?venv|scoop|(?:ana|mini)conda3?|miniforge3)/"
)


def canonical(path: str) -> str:
    """One spelling for each file: lower case, `/`, no `..`, and `/tmp` for `/private/tmp`."""
    path = _WINDOWS_FOLDER.sub("c:/windows", path.lower().replace("\\", "/").removeprefix("//?/"))
    return _ALIAS.sub("", posixpath.normpath(path))


def is_operating_systems(path: str) -> bool:
    """Whether the file came with the operating system."""
    path = canonical(path)
    return bool(_OPERATING_SYSTEM.match(path)) and not _OPEN_TO_ALL.match(path)


def is_protected(path: str) -> bool:
    """Whether an ordinary user cannot write there."""
    path = canonical(path)
    return bool(_OPERATING_SYSTEM.match(path) or _ADMINISTRATORS.match(path)) and not _OPEN_TO_ALL.match(path)


def is_users_own(path: str) -> bool:
    """Whether it is where a user keeps files, and where nothing gets installed."""
    path = canonical(path)
    return bool(_OPEN_TO_ALL.match(path) or (_HOME.match(path) and not _INSTALLED_AT_HOME.search(path)))


def is_open_among_installed(path: str) -> bool:
    """Whether it is in a corner that users can write to, inside a folder of installed software."""
    return _OPEN_AMONG_INSTALLED.match(canonical(path)) is not None


def is_pushed(path: str, cwd: str | None) -> bool:
    """Whether it is in one of the folders of a phone that adb can write to."""
    return canonical(posixpath.join(cwd or "/", path)).startswith(("/data/local/", "/sdcard/", "/storage/"))
