"""Reads osascript's JavaScript for the commands, code and Apple Events that it starts."""

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.folding import Script
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known
from afteraction.schemas import commands as record

_STARTERS = frozenset({"system", "popen", "doShellScript", "doScript"})
_EVALUATORS = frozenset({"eval", "Function"})
_SCRIPT_SOURCES = frozenset({"initWithSource", "initWithSourceLanguage", "runScript"})
# These start a program or load a script in ways that are not followed.
_NOT_FOLLOWED = frozenset({"NSTask", "Library", "bindFunction", "initWithContentsOfURLError", "loadScript"})
_PROCESS_LISTS = frozenset({"processes", "applicationProcesses"})
_GLOBAL_OBJECTS = frozenset({"this", "globalThis"})


def read_jxa(call: Call, code: str) -> None:
    """Records what a script does on the command that runs it."""
    script = Script(call, "javascript", code)
    names = {token.text for token in script.tokens if token.kind == "name"}
    for position, token in enumerate(script.tokens):
        if token.kind == "name":
            _read_name(call, script, position)
    has_bridge_site = any(name in _SCRIPT_SOURCES or inline.TARGET_METHODS.match(name) for name in names)
    if names & (inline.SCRIPT_BRIDGES | inline.EVENT_BRIDGES) and not has_bridge_site:
        call.targets.append(None)
    _read_applications(call, script)


def _first(values: list[str]) -> str:
    return values[0] if values else ANY_UNKNOWN


def _read_name(call: Call, script: Script, position: int) -> None:
    word = script.word(position)
    if word in _STARTERS and script.word(position + 1) == "(":
        inline.start_line(call, _first(script.arguments(position + 1)))
    elif word in _EVALUATORS:
        inline.run_code(call, "javascript", _first(script.arguments(position + 1)[-1:]))
    elif word in _SCRIPT_SOURCES:
        inline.run_embedded_script(call, _first(script.arguments(position + 1)))
    elif inline.TARGET_METHODS.match(word):
        inline.add_target(call, _first(script.arguments(position + 1)))
    elif word in _NOT_FOLLOWED:
        call.unseen = call.unseen or record.COMPUTED


def _read_applications(call: Call, script: Script) -> None:
    """Reads JXA's `Application(name)`, under any name that the code gives it."""
    aliases = {"Application"}
    for position in range(len(script.tokens)):
        word = script.word(position)
        after = position + 1
        if word in _GLOBAL_OBJECTS and script.word(after) == "[":
            name, after = script.value(after + 1)
            word, after = "Application" if name == "Application" or not is_known(name) else "", after + 1
        if word in _PROCESS_LISTS and (script.word(after) == "[" or script.says(after, ". byName (")):
            name = script.value(after + (1 if script.word(after) == "[" else 3))[0]
            inline.add_target(call, name)
        if word not in aliases or script.word(after) == "=":
            continue
        start = position - 2 * (script.word(position - 1) == ".")
        if script.word(after) == "(":
            if not _is_only_activated(script, start, after):
                inline.add_target(call, _first(script.arguments(after)))
        elif script.says(after, ". call (") or script.says(after, ". apply ("):
            inline.add_target(call, _first(script.arguments(after + 2)[1:]))
        elif script.word(start - 1) == "=" and script.word(after) != ".":
            aliases.add(script.word(start - 2))
        elif not script.says(after, ". currentApplication"):
            # It was handed on as a value, and may be called with anything.
            call.targets.append(None)


def _is_only_activated(script: Script, start: int, opening: int) -> bool:
    """Whether `Application(name)`, or every use of the variable that is given it, is followed by `.activate()`."""
    end = script.term(opening + 1)[1] + 1
    if script.word(end - 1) != ")":
        return False
    if script.word(start - 1) != "=" or script.word(end) not in (";", "\n"):
        return script.says(end, ". activate ( )")
    variable = script.word(start - 2)
    script.afford_a_pass()
    uses = [position for position in range(end, len(script.tokens)) if script.word(position) == variable]
    is_declared = script.word(start - 3) in ("const", "let", "var")
    return is_declared and bool(uses) and all(script.says(use + 1, ". activate ( )") for use in uses)
