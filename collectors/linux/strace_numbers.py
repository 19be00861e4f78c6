"""Gives back their names to the constants that `strace -X raw` and `-X verbose` print as numbers.

The numbers are those of x86. Other processors differ in O_DIRECTORY and O_NOFOLLOW, but ARM in none that writes.
"""

import re

# Those that have one number on every processor.
SIGNALS = {
    "0": 0,
    "SIGHUP": 1,
    "SIGINT": 2,
    "SIGQUIT": 3,
    "SIGABRT": 6,
    "SIGKILL": 9,
    "SIGSEGV": 11,
    "SIGPIPE": 13,
    "SIGALRM": 14,
    "SIGTERM": 15,
}
_SIGNAL_NAMES = {str(number): name for name, number in SIGNALS.items()}
_ACCESS_MODES = ("O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE")
# In the order in which strace prints them.
_OPEN = {
    "O_CREAT": 0x40,
    "O_EXCL": 0x80,
    "O_NOCTTY": 0x100,
    "O_TRUNC": 0x200,
    "O_APPEND": 0x400,
    "O_NONBLOCK": 0x800,
    "O_NOFOLLOW": 0x20000,
    "O_CLOEXEC": 0x80000,
    "O_PATH": 0x200000,
    "O_TMPFILE": 0x400000,
    "O_DIRECTORY": 0x10000,
}
_CLONE = {"CLONE_THREAD": 0x10000, "CLONE_UNTRACED": 0x800000}
_SEND = {"MSG_FASTOPEN": 0x20000000}
# For each call, the places among its arguments where its flags may be, and the flags that matter.
_FLAGS = {
    "open": ((1,), _OPEN),
    **dict.fromkeys(("openat", "openat2", "open_by_handle_at"), ((2,), _OPEN)),
    "clone": ((0, 1), _CLONE),
    "clone3": ((0,), _CLONE),
    "seccomp": ((1,), {"SECCOMP_FILTER_FLAG_NEW_LISTENER": 0x8}),
    "sendmsg": ((2,), _SEND),
    **dict.fromkeys(("sendto", "sendmmsg"), ((3,), _SEND)),
}
_NUMBER = re.compile(r"(\{?flags=)?(0x[0-9a-f]{1,16}|0)\b(?: /\* ([^*]*) \*/)?")
_WORKING_FOLDER = re.compile(r"-100(?: /\* AT_FDCWD \*/)?(?=<|$)")


def name_constants(call: str, arguments: list[str]) -> None:
    """Rewrites a call's arguments as strace prints them by default."""
    if call.endswith(("at", "at2")):
        for place, argument in enumerate(arguments):
            if found := _WORKING_FOLDER.match(argument):
                arguments[place] = "AT_FDCWD" + argument[found.end() :]
    places, flags = _FLAGS.get(call, ((), {}))
    for place in places:
        if place < len(arguments) and (found := _NUMBER.match(arguments[place])):
            names = found[3] or _flag_names(int(found[2], 16), flags)
            arguments[place] = (found[1] or "") + names + arguments[place][found.end() :]


def _flag_names(number: int, flags: dict[str, int]) -> str:
    names = [name for name, bit in flags.items() if number & bit]
    if flags is _OPEN:
        names.insert(0, _ACCESS_MODES[number & 3])
    return "|".join(names) or "0"


def signal_name(argument: str) -> str:
    number, _, comment = argument.partition(" /* ")
    return comment.removesuffix(" */") or _SIGNAL_NAMES.get(number, number)
