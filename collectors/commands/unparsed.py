"""Notes what inline code names, in a language that is not parsed. What the code does with it stays unseen."""

import re

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.state import Call
from afteraction.schemas import commands as record

_STRING = re.compile(r""""([^"]*)"|'([^']*)'""")
_HOST = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}(?=[:/]|$)", re.IGNORECASE)
# A path that follows a quote or an expression, as in "#{Dir.home}/Library", most often goes on from the home folder.
_PATH_FROM_HOME = re.compile(r"""(?:(?<=[})"'])|(?<=\$home))/?(\w+/[^\s"']+)""", re.IGNORECASE)
_BETWEEN_PIECES = re.compile(r"""/?["']\s*[,+.]\s*["']/?""")
_SHELL_LINE = re.compile(r"""\bsystem[ (]*(["'])([^"'$#\\]+)\1\s*(?:[);]|$)""")
_APPLE_EVENTS = re.compile(
    r"AppleScript|AppleEvent|OSAKit|OSAScript|ScriptingBridge|SBApplication|AESend|appscript|Mac::Glue", re.IGNORECASE
)
_BROUGHT_FORWARD = re.compile(r"""Application\(["'][\w.]+["']\)\.activate\(\)""")
_MESSAGES = re.compile(r"(?<!Library/)\bMessages\b|(?i:com\.apple\.(?:MobileSMS|iChat))")


def read_unparsed(call: Call, code: str, *, sends_apple_events: bool = False) -> None:
    """Records the hosts, paths, libraries, shell lines and application that the code names."""
    call.unseen = record.UNPARSED
    call.used_literals.append(code)
    call.used_literals += [f"~/{path}" for path in _PATH_FROM_HOME.findall(_BETWEEN_PIECES.sub("/", code))]
    for double, single in _STRING.findall(code):
        text = double or single
        inline.add_literal(call, text, is_used=True)
        if host := _HOST.match(text):
            call.used_literals.append(f"tcp://{host[0]}")
    for _, line in _SHELL_LINE.findall(code):
        inline.start_line(call, line)
    # Any word may be a library's name, unless it is part of a sentence or an address.
    without_prose = _STRING.sub(lambda string: " " if re.search(" |://", string[0]) else string[0], code)
    call.imports += re.findall(r"[A-Za-z][\w-]*", without_prose)
    name = _MESSAGES.search(_BROUGHT_FORWARD.sub("", code))
    if name and (sends_apple_events or _APPLE_EVENTS.search(code)):
        inline.add_target(call, name[0])
