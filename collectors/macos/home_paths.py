"""Tells whether a macOS path, or a process's arguments, lead into a folder below a user's home."""

import posixpath
import re
from fnmatch import fnmatchcase
from urllib.parse import unquote

from afteraction.schemas.functions import Function

_SAME_AS_ROOT = re.compile(r"^(?:/system/volumes/data|/volumes/macintosh hd(?: - data)?|/\.nofollow)+(?=/)")
_HOME = re.compile(r"^(?:~[\w.-]*|\$home|\$\{home\}|/(?:private/)?var/root)(?=/|$)")
_SCHEME_OR_OPTION = re.compile(r"^(?:[a-z0-9+]+:(?://(?:localhost)?)?|-[a-z]+(?=[/~])|@)")
_TOKEN = re.compile(r"(?:macintosh hd|[^\s=,;()<>|&`+])+")
_SUBSTITUTION = re.compile(r"(?<=/)(?:\$\([\w -]*\)|`[\w -]*`)")
_BRACES = re.compile(r"(?<!\S)([^\s{]*+)\{([^\s{},]*+(?:,[^\s{},]*+){1,16})\}(\S*)")
_CHANGES_FOLDER = frozenset({"cd", "pushd", "-c", "--directory", "chdir", "os.chdir"})


def path_in_home(path: str, folder: str) -> bool:
    """Whether an absolute path is `~/folder` or below it, for any user, in any letter case."""
    return _is_inside(_resolved(path.lower(), "/"), folder.lower().split("/"))


def names_home_folder(arguments: list[str], cwd: str | None, folder: str) -> bool:
    """Whether any argument, or code inside one, names `~/folder` or something in it, however that is spelled."""
    wanted = folder.lower().split("/")
    # Code builds the path from pieces: Path.home() / "Library" / "Messages", or AppleScript's Library:Messages.
    pieces = r"""[\s"'/,+&:()\[\]}]+""".join(["(?:home(?:dir| folder| folder as text)?|~)", *map(re.escape, wanted)])
    bases = [(cwd or "/").lower()]
    previous = ""
    for position, argument in enumerate(unquote(argument or "").lower() for argument in arguments):
        if re.search(rf"""(?<![\w/.-]){pieces}(?=["':]|$)|\.{pieces}(?=["'/])""", argument):
            return True
        if _names_as_applescript(argument, wanted):
            return True
        # In a script, where the working folder may be anything, the folder's relative name is enough.
        if previous in ("-c", "-e", "-lc") and re.search(
            rf"(?<![\w/.-]){re.escape(folder.lower())}(?![\w.-])", argument
        ):
            return True
        unquoted = _SUBSTITUTION.sub("anyone", re.sub(r"""["'\\]""", "", argument))
        tokens = _TOKEN.findall(_BRACES.sub(_expanded, unquoted))
        # An argument that is one path with spaces in it, as opposed to a script that follows an option.
        if argument.startswith("/") and not previous.startswith("-") and not re.search("[;&|]", argument):
            tokens = [argument]
        for token in tokens:
            is_path = "/" in token or not (position == 0 or token.startswith("-") or previous == "-a")
            paths = [_resolved(token, base) for base in bases] if is_path else []
            if any(_is_inside(path, wanted) for path in paths):
                return True
            if previous in _CHANGES_FOLDER and paths:
                bases = [bases[0], paths[-1]]
            previous = token
    return False


def _names_as_applescript(code: str, folder: list[str]) -> bool:
    """AppleScript has paths with colons, from the volume down, and chains of `folder … of`, from the inside out."""
    with_colons = ":".join([r":users:[^:/\"]+", *map(re.escape, folder)])
    outermost = (
        rf'(?:folder|item) "{re.escape(folder[0])}" of (?:\(?path to )?(?:home|folder "[^"]+" of folder "users")'
    )
    if folder[0] == "library":
        outermost = rf"(?:{outermost}|\(?path to library folder from user)"
    inner = [rf'(?:folder|item) "{re.escape(name)}"' for name in reversed(folder[1:])]
    chain = " of ".join([*inner, outermost])
    return bool(re.search(rf'{with_colons}(?=[:"]|$)|{chain}', " ".join(code.split())))


def _expanded(braces: re.Match[str]) -> str:
    return " ".join(f"{braces[1]}{choice}{braces[3]}" for choice in braces[2].split(","))


def _resolved(token: str, cwd: str) -> str:
    path = posixpath.join(cwd, _HOME.sub("/users/anyone", _SCHEME_OR_OPTION.sub("", token)))
    return _HOME.sub("/users/anyone", _SAME_AS_ROOT.sub("", posixpath.normpath(re.sub("^/+", "/", path))))


def _is_inside(path: str, folder: list[str]) -> bool:
    parts = path.split("/")[1:]
    if len(parts) < 2 + len(folder) or not fnmatchcase("users", parts[0]):
        return False
    # A bare `*` in the last place names no folder in particular.
    named = parts[1 + len(folder)].strip("*?")
    return bool(named) and all(fnmatchcase(name, part) for name, part in zip(folder, parts[2:], strict=False))


FUNCTIONS = {
    "path_in_home": Function(
        {"path": "VARCHAR", "folder": "VARCHAR"}, "BOOLEAN", "A macOS path is in `~/folder`.", path_in_home
    ),
    "names_home_folder": Function(
        {"arguments": "VARCHAR[]", "cwd": "VARCHAR", "folder": "VARCHAR"},
        "BOOLEAN",
        "A macOS process's arguments name something in `~/folder`, however spelled.",
        names_home_folder,
        may_be_null=("cwd",),
    ),
}
