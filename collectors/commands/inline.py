"""What inline code can do in any language: start commands, run more code, and send Apple Events."""

import posixpath
import re

from afteraction.collectors.commands.state import Call, Streams
from afteraction.collectors.commands.unknowns import is_known
from afteraction.schemas import commands as record

SCRIPT_BRIDGES = frozenset({"NSAppleScript", "OSAScript", "NSUserAppleScriptTask"})
"""Cocoa classes that run AppleScript."""
EVENT_BRIDGES = frozenset({"SBApplication", "NSAppleEventDescriptor", "AESendMessage"})
"""Cocoa names that send Apple Events without a script."""
TARGET_METHODS = re.compile("(?:application|descriptor|init)With(?:BundleIdentifier|(?:Application)?URL|ProcessId)")


def start_line(call: Call, line: str, stdin: str | None = None) -> None:
    """Records a line that inline code gives to the system's shell."""
    if not is_known(line):
        call.unseen = call.unseen or record.COMPUTED
    call.walk.read("cmd" if call.scope.windows else "posix", line, call.inner_scope(), Streams(stdin=stdin))


def start_words(call: Call, words: list[str], stdin: str | None = None) -> None:
    """Records a program that inline code starts without a shell."""
    if words:
        call.walk.run(words, call.inner_scope(), Streams(stdin=stdin))


def run_code(call: Call, language: str, code: str) -> None:
    """Reads code that inline code evaluates, as part of the same command."""
    if not is_known(code):
        call.unseen = call.unseen or record.COMPUTED
    if is_known(code) or len(code) > 1:
        call.walk.interpret(call, language, code)


def run_embedded_script(call: Call, source: str) -> None:
    """Reads a script that is handed to NSAppleScript or OSAKit."""
    if not is_known(source):
        call.targets.append(None)
    is_javascript = re.search(r"\bApplication\(", source) is not None
    run_code(call, "javascript" if is_javascript else "applescript", source)


def add_target(call: Call, name: str) -> None:
    """Records an application that is addressed by its name, its bundle id or its path."""
    if not is_known(name):
        call.targets.append(None)
        return
    bundle = re.search(r"(?:^|[/:])([^/:]+)\.app(?:[/:]|$)", name, re.IGNORECASE)
    call.targets.append(bundle[1] if bundle else name)


def add_literal(call: Call, value: str, *, is_used: bool) -> None:
    """Records a string of inline code. One that is only printed, typed or stored names no path or host."""
    if is_known(value) or len(value) > 1:
        call.literals.append(value)
        if is_used:
            call.used_literals.append(value)


def joined_path(parts: list[str]) -> str:
    """The parts joined as `os.path.join` does, where an absolute one starts afresh."""
    path = ""
    for part in parts:
        path = posixpath.join("" if part.startswith("~/") else path, part)
    return path
