"""Takes apart the text in which strace prints a call's arguments. Text of an unknown form raises ValueError."""

import ipaddress
import posixpath
import re
from dataclasses import dataclass

import msgspec

STRING = r'"(?>[^"\\]|\\.)*+"'
# With -y a descriptor is followed by its path, in which strace escapes quotes and angle brackets.
# With -yy it may hold a device in brackets of its own, or a socket's two ends joined by an arrow.
_DESCRIPTION = r"<(?:[A-Z][\w/-]*+:\[[^ ]*?\]|(?>[^<>\\]|\\.)*+(?:<[^<>]*+>)?)>"
_TOKEN = re.compile(rf"{STRING}|(?<=[\w/]){_DESCRIPTION}|[][(){{}},\"]")
_STRING_VALUE = re.compile(rf"({STRING})(\.\.\.)?")
_DESCRIPTOR = re.compile(r"(?:\d+|AT_FDCWD)<((?>[^<>\\]|\\.)*+)")
_PID = re.compile(r"(-?\d{1,10})(?:<[^>]*>)?(?: /\* (-?\d{1,10}) in strace's PID NS \*/)?")
_FAMILY = re.compile(r"sa_family=(?:\w+ /\* )?(?:AF_)?(\w+)")
# With -X raw the family is a number, and the port and the address are bytes.
_FAMILY_NAMES = {"0": "unspec", "0x1": "unix", "0x2": "inet", "0xa": "inet6", "0x10": "netlink"}
_PORT_BYTES = re.compile(r'sin6?_port="((?:\\x[0-9a-f]{2}){2})"')
_ADDRESS_BYTES = re.compile(r'sin6?_addr="((?:\\x[0-9a-f]{2})+)"')
_PORT = re.compile(r"sin6?_port=htons\((\d{1,5})\)")
_ADDRESS = re.compile(rf"(?:inet_addr\(|inet_pton\(AF_INET6, )({STRING})")
_SOCKET_PATH = re.compile(rf"sun_path=(@?)({STRING})")
# An absolute path in which nothing is escaped, and which the kernel has not marked `(deleted)`.
_PLAIN_PATH = r'/[^"\\<>(]*+'
_READING_FLAGS = r"O_RDONLY(?>\|O_(?:CLOEXEC|NONBLOCK|DIRECTORY|NOFOLLOW|NOCTTY|NOATIME|LARGEFILE|PATH))*+"
_PLAIN_READ = re.compile(
    rf'AT_FDCWD<({_PLAIN_PATH})>, "({_PLAIN_PATH})", {_READING_FLAGS}\) ++= '
    rf"(?:\d++<({_PLAIN_PATH})>|-1 (E\w++) \([\w ]*+\))"
)


class PlainRead(msgspec.Struct, frozen=True, gc=False):
    """An `openat` that only reads, and whose paths are all absolute and plain. Most calls in a trace are such."""

    cwd: str
    requested_path: str
    # One of these two is None.
    opened_path: str | None
    error: str | None


@dataclass(frozen=True)
class Endpoint:
    """What a socket was connected to."""

    family: str
    address: str | None = None
    port: int | None = None
    is_local: bool | None = None
    # An abstract socket's name starts with `@`.
    socket_path: str | None = None


def plain_read(text: str) -> PlainRead | None:
    """Reads what follows `openat(` in one step, which is several times faster than splitting its arguments."""
    found = _PLAIN_READ.fullmatch(text)
    return PlainRead(*found.groups()) if found else None


def split_list(text: str) -> tuple[list[str], str]:
    """Splits at the outermost commas, up to the bracket that closes the list. Also gives what follows that."""
    items = []
    depth = start = 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark == '"':
            raise ValueError("a string does not end")
        if mark in ("(", "[", "{"):
            depth += 1
        elif mark in (")", "]", "}"):
            depth -= 1
        if depth < 0 or (depth == 0 and mark == ","):
            items.append(text[start : token.start()].strip())
            start = token.end()
        if depth < 0:
            return items, text[start:]
    return [*items, text[start:].strip()], ""


def unescape(text: str) -> str:
    """Undoes C escapes. Bytes that are not UTF-8 stay escaped."""
    if "\\" not in text:
        return text
    return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="backslashreplace")


def string_of(argument: str) -> str | None:
    """The value of a string, or None where strace printed NULL or an address that it could not read."""
    found = _STRING_VALUE.match(argument)
    return unescape(found[1][1:-1]) if found else None


def strings_of(argument: str) -> tuple[list[str], list[int]]:
    """The values in an array of strings, and the places of those that strace cut. One past the last is the array."""
    if not argument.startswith("["):
        return [], [] if argument == "NULL" else [0]
    values: list[str] = []
    cut_places = []
    items, _ = split_list(argument[1:])
    for item in filter(None, items):
        value = string_of(item)
        if value is None or item.endswith("..."):
            cut_places.append(len(values))
        if value is not None:
            values.append(value)
    return values, cut_places


def descriptor_path(argument: str) -> str | None:
    """The path that the kernel gave for a descriptor, with every link resolved. A pipe or socket has none."""
    found = _DESCRIPTOR.match(argument)
    path = unescape(found[1]) if found else ""
    return path.removesuffix(" (deleted)") if path.startswith("/") else None


def pid_of(argument: str) -> int | None:
    """A process id, as the tracer's namespace has it."""
    found = _PID.match(argument)
    return int(found[2] or found[1]) if found else None


def normalised(path: str) -> str:
    # POSIX lets two leading slashes mean something else, so normpath keeps them. Linux does not.
    folded = posixpath.normpath(path)
    return folded[1:] if folded.startswith("//") else folded


def endpoint_of(argument: str) -> Endpoint | None:
    """The first socket address in an argument, or None if it shows none."""
    family = _FAMILY.search(argument)
    if not family:
        return None
    name = _FAMILY_NAMES.get(family[1], family[1].lower())
    if name in ("unix", "local"):
        path = _SOCKET_PATH.search(argument)
        return Endpoint("unix", socket_path=path[1] + unescape(path[2][1:-1]) if path else None)
    if (port := _PORT_BYTES.search(argument)) and (written := _ADDRESS_BYTES.search(argument)):
        number = int(port[1].replace("\\x", ""), 16)
        address = ipaddress.ip_address(bytes.fromhex(written[1].replace("\\x", "")))
    elif (port := _PORT.search(argument)) and (written := _ADDRESS.search(argument)):
        number = int(port[1])
        address = ipaddress.ip_address(unescape(written[1][1:-1]))
    else:
        return Endpoint(name)
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    # Linux sends a connection to the unspecified address to this machine.
    return Endpoint(name, str(address), number, address.is_loopback or address.is_unspecified)
