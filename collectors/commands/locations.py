"""Finds the paths and the hosts that a command's words name."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from afteraction.collectors.commands.options import read_options
from afteraction.collectors.commands.unknowns import masked

_PRINTERS = frozenset(
    {"echo", "print", "printf", "say", "logger", "log", "alias", "rem", "title", "pgrep", "pkill", "killall", "pidof"}
    | {"write-output", "write-host", "write-warning", "write-error", "write-verbose", "set-clipboard", "input"}
    | {":", "tasklist", "get-command"}
    # PowerShell's filters compare words. The commands in their blocks have records of their own.
    | {"where-object", ".contains", ".startswith", ".endswith", ".indexof", ".ismatch"}
)
_SEARCHERS = frozenset({"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "sed", "awk", "gawk", "jq"})
_WINDOWS_SEARCHERS = frozenset({"findstr", "select-string", "find"})
_FILLERS = frozenset({"set-content", "add-content"})
_DOWNLOADERS = frozenset({"curl", "wget", "http", "https", "invoke-webrequest", "invoke-restmethod", "nc", "ncat"})
# Their packages and components look like relative paths: com.android.settings/.Settings.
_ANDROID_TOOLS = frozenset(
    {"am", "pm", "cmd", "wm", "dumpsys", "settings", "content", "service", "getprop", "setprop", "monkey"}
)
# A bare word after one of these is a verb, a name or a key, and no file in the working folder.
_TAKE_NO_BARE_FILES = frozenset(
    {"date", "sleep", "kill", "ps", "defaults", "launchctl", "which", "man", "sysctl", "read", "set", "tr", "shortcuts"}
    | _DOWNLOADERS
)
# A bare word after one of these is a file, even where the working folder is not known.
_TAKE_FILES = frozenset({"cat", "cp", "mv", "ln", "ls", "rm", "tee", "touch", "cd", "sqlite3"}) | _SEARCHERS
_SPECIAL_OPERANDS = _PRINTERS | _SEARCHERS | _WINDOWS_SEARCHERS | _DOWNLOADERS | _FILLERS | {"git", "tar", "osacompile"}
_CURL_TEXT_OPTIONS = "data data-raw data-binary data-urlencode json header referer user-agent form write-out"

_URL = re.compile(r"(?<![a-z0-9+.-])([a-z][a-z0-9+.-]{1,15})://([^\s'\"<>]*)", re.IGNORECASE)
_NETWORK_SCHEMES = frozenset({"http", "https", "ws", "wss", "ftp", "ftps", "sftp", "ssh", "tcp", "smb"})
_BARE_HOST = re.compile(r"(?:[^/@\s]+@)?(?:[\w-]+(?:\.[\w-]+)+\.?|localhost)(?::[0-9]+)?(?:[/?#].*)?", re.DOTALL)
_DRIVE = re.compile(r"[A-Za-z]:")
_LOOKS_LIKE_A_FILE = re.compile(r"[/\\]|^~|^\.\.?$|[^.\s]\.[A-Za-z][\w-]{0,9}$")
_INNER_PATH = re.compile(
    r"""'([^'\n/]*+/[^'\n]*)'|"([^"\n/]*+/[^"\n]*)"|(?:^|(?<=[\s=(:,<>@]))((?:~|\.{0,2}/)[^\s'",;:)]+)"""
)
_HOME = re.compile(r"^(?:\$HOME\b|\$\{HOME\}|%USERPROFILE%|\$env:USERPROFILE\b)", re.IGNORECASE)
_MOST_PATH = 4096


def normalised_path(word: str, cwd: str | None, *, windows: bool = False) -> str:
    """A path without `.`, `..` or doubled slashes, joined to `cwd` if it is relative. Windows paths get `/` too."""
    path = word if word.isascii() else masked(word)
    starts_unknown = path[:1] != word[:1]
    if path.startswith(("$", "%")):
        path = _HOME.sub("~", path)
    if windows:
        path = path.replace("\\", "/")
    if cwd and not starts_unknown and not path.startswith(("/", "~")) and not (windows and _DRIVE.match(path)):
        path = (cwd.replace("\\", "/") if windows else cwd).rstrip("/") + "/" + path
    if "/." not in path and "//" not in path and not path.endswith("/") and not path.startswith("."):
        return path
    if not path.startswith("~"):
        return posixpath.normpath(path if windows else re.sub("^//+", "/", path))
    # A path may climb out of the home folder and come back into one: ~/../ann/Library.
    home, _, rest = path.partition("/")
    resolved = posixpath.normpath(f"/Users/{home}/{rest}")
    if f"{resolved}/".startswith(f"/Users/{home}/"):
        return resolved.removeprefix("/Users/")
    return resolved


def used_words(program: str | None, args: Sequence[str]) -> Sequence[str]:
    """A command's arguments without those that it only prints, searches for or sends as text."""
    if program == "test" and not any(word.startswith("-") for word in args):
        # With no option it only compares words.
        return []
    if program == "foreach-object":
        return [word for word in args if not word.startswith("{")]
    if program not in _SPECIAL_OPERANDS:
        return args
    if program in _PRINTERS:
        # The shell looks into a folder to expand a pattern, whatever is then done with the names.
        return [word for word in args if program == "echo" and "/" in word and "*" in word and " " not in word]
    if program in _SEARCHERS:
        valued = (
            "ef" if program == "sed" else "fFv" if program.endswith("awk") else "f" if program == "jq" else "efmABC"
        )
        options = read_options(args, valued, "regexp file expression include exclude", anywhere=True)
        has_pattern = options.has("e", "f", "regexp", "file", "expression", "files")
        files = options.operands[0 if has_pattern else 1 :]
        if not files and program.endswith("grep") and options.has("r", "R", "recursive"):
            files = ["."]
        return options.values("f", "file") + files
    if program == "osacompile":
        options = read_options(args, "elotcr")
        return options.operands + options.values("o")
    if program in _FILLERS:
        return _filled_file(args)
    if program == "git" and "grep" in args[:1]:
        return used_words("grep", args[1:])
    if program == "git":
        options = read_options(args, "mCSG", "message grep", anywhere=True)
        return options.values("C", "git-dir", "work-tree") + options.operands
    if program == "tar" and "-C" in args[:-1]:
        start = list(args).index("-C") + 2
        return [*args[:start], *(posixpath.join(args[start - 1], word) for word in args[start:] if word[:1] != "-")]
    if program in _WINDOWS_SEARCHERS:
        return _searched_files(args)
    if program == "curl":
        options = read_options(args, "dHeAFwoTXuxbcKmDE", _CURL_TEXT_OPTIONS + " output url", anywhere=True)
        sent_files = re.findall(r"(?:^|=)[@<]([^;\n]+)", "\n".join(value for _, value in options.given), re.MULTILINE)
        files = options.values("o", "T", "K", "c", "D", "output") + sent_files
        return options.operands + options.values("url", "x") + [_as_file(name) for name in files]
    if program == "wget":
        options = read_options(args, "OoPiU", "post-data header referer output-document", anywhere=True)
        files = options.values("O", "o", "P", "i", "post-file", "output-document")
        return options.operands + [_as_file(name) for name in files]
    return args


def _as_file(name: str) -> str:
    """Spells a file's name so that it cannot be taken for a host's."""
    return name if name == "-" or _DRIVE.match(name) or not _BARE_HOST.fullmatch(name) else f"./{name}"


def _filled_file(args: Sequence[str]) -> list[str]:
    """The file of a `Set-Content`, which is named by a parameter or comes first. The text is only stored."""
    pairs = list(zip(["", *map(str.lower, args)], args, strict=False))
    named = [word for before, word in pairs if before in ("-path", "-literalpath")]
    plain = [word for before, word in pairs if not word.startswith("-") and not before.startswith(("-v", "-e"))]
    return named or plain[:1]


def _searched_files(args: Sequence[str]) -> list[str]:
    lowered = [word.lower() for word in args]
    if "-pattern" in lowered:
        position = lowered.index("-pattern")
        return [*args[:position], *args[position + 2 :]]
    files = [word for word in args if not word.startswith(("/", "-"))]
    if any(word.startswith(("/c:", "/g:")) for word in lowered):
        return files
    return files[:-1] if lowered[:1] == ["-path"] else files[1:]


def paths_in(
    words: Iterable[str], program: str | None, cwd: str | None, *, windows: bool = False, bare: bool = True
) -> list[str]:
    """The paths that words name. With `bare`, a plain name counts as a file in `cwd`, if that is known."""
    bare = bare and (cwd is not None or program in _TAKE_FILES) and program not in _TAKE_NO_BARE_FILES
    paths = []
    previous = ""
    for word in words:
        names_an_app = program == "open" and previous in ("-a", "-b")
        previous = word
        if program in _DOWNLOADERS and _BARE_HOST.fullmatch(word):
            continue
        if program in _ANDROID_TOOLS and not word.startswith(("/", "file:")):
            continue
        for name in _names_in(word, windows=windows, bare=bare and not names_an_app):
            paths.append(normalised_path(name, cwd, windows=windows))
    return paths


def _names_in(word: str, *, windows: bool, bare: bool) -> list[str]:
    if word.startswith("-") or (windows and word.startswith("/") and word.count("/") == 1):
        value = re.search(r"[=:](.+)|^-\w([/~].*)", word)
        if value is None:
            return []
        word, bare = value[1] or value[2], False
    if word.isalnum():
        return [word] if bare and not word.isdecimal() else []
    if ":" in word:
        if word.startswith(("file:", "sqlite:")):
            return [unquote(re.sub(r"^\w+:(?://(?:localhost)?)?|\?.*", "", word))]
        word = _URL.sub(lambda url: unquote(url[2]) if url[1] == "file" else "", word)
    is_text = any(character in word for character in " \n'\"=")
    names = []
    if is_text:
        names = ["".join(groups) for groups in _INNER_PATH.findall(word)]
        is_one_path = re.match(r"[^\s'\"=]*[/\\]", word) or re.fullmatch(r"[\w -]+\.[A-Za-z]\w{0,5}", word)
        if not is_one_path or "\n" in word:
            return names
        names = [name for name in names if not word.startswith(name)]
    if len(word) <= _MOST_PATH and masked(word, "") and (bare or _LOOKS_LIKE_A_FILE.search(word)):
        names.insert(0, word)
    return names


def hosts_in(words: Iterable[str], program: str | None) -> list[str]:
    """The hosts of the URLs in words. A URL inside another's path or query is part of that one."""
    hosts = []
    for word in words:
        if program in _DOWNLOADERS and _BARE_HOST.fullmatch(word):
            hosts.append(host_of(word))
        elif word.startswith("/dev/tcp/"):
            hosts.append(host_of(word.removeprefix("/dev/tcp/")))
        elif "://" in word:
            hosts += [host_of(rest) for scheme, rest in _URL.findall(word) if scheme.lower() in _NETWORK_SCHEMES]
    return [host for host in hosts if host]


def host_of(address: str) -> str:
    """The host in a URL that has lost its scheme, in lower case."""
    authority = re.split(r"[/?#\\]", address, maxsplit=1)[0].rpartition("@")[2]
    if authority.startswith("["):
        return authority[1:].partition("]")[0].lower()
    return masked(unquote(authority.partition(":")[0])).lower().rstrip(".,;)")
