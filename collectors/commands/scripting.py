"""Reads JavaScript, Swift, Ruby, Perl and their like for the commands, code and Apple Events that they start."""

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.folding import Script
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN, is_known
from afteraction.schemas import commands as record

_STARTERS = frozenset(
    {"system", "exec", "execSync", "spawn", "spawnSync", "execFile", "execFileSync", "popen", "popen2", "popen3"}
    | {"capture2", "capture3", "shell_exec", "passthru", "proc_open", "execute", "doShellScript", "doScript"}
)
_EVALUATORS = frozenset({"eval", "Function", "instance_eval", "runInThisContext", "runInNewContext", "loadstring"})
_LOADERS = frozenset({"require", "require_relative", "load", "do", "dofile", "include", "import", "Library"})
_SCRIPT_SOURCES = frozenset(
    {"initWithSource", "initWithSourceLanguage", "runScript", "DoAppleScript", "RunAppleScript"}
)
_TASK_PROGRAMS = frozenset({"launchPath", "executableURL"})
_PROCESS_LISTS = frozenset({"processes", "applicationProcesses"})
_GLOBAL_OBJECTS = frozenset({"this", "globalThis"})


def read_script(call: Call, code: str, language: str) -> None:
    """Records what inline code does on the command that runs it."""
    script = Script(call, language, code)
    names = {token.text for token in script.tokens if token.kind == "name"}
    has_bridge_site = False
    for position, token in enumerate(script.tokens):
        if token.kind == "name":
            _read_name(call, script, position, language)
            has_bridge_site |= _read_bridge(call, script, position)
    if names & (inline.SCRIPT_BRIDGES | inline.EVENT_BRIDGES) and not has_bridge_site:
        call.targets.append(None)
    if language == "javascript":
        _read_applications(call, script)
    if "NSTask" in names or (language == "swift" and names & {"Process", "posix_spawn"}):
        _read_task(call, script)
    if language == "awk":
        _read_awk_pipes(call, script)


def _first(values: list[str]) -> str:
    return values[0] if values else ANY_UNKNOWN


def _read_name(call: Call, script: Script, position: int, language: str) -> None:
    word = script.word(position)
    following = script.at(position + 1)
    is_call = script.word(position + 1) == "(" or following.kind == "string"
    is_call = is_call or (language in ("ruby", "perl", "php") and following.kind == "name")
    if word in _STARTERS and is_call and not _is_method_of_a_regex(script, position):
        values = script.arguments(position + 1)
        if len(values) > 1 and " " not in values[0] and word not in ("popen", "execSync", "doShellScript"):
            inline.start_words(call, values)
        else:
            inline.start_line(call, _first(values))
    elif word in _EVALUATORS and script.word(position + 1) != "{":
        inline.run_code(call, language, _first(script.arguments(position + 1)[-1:]) if is_call else ANY_UNKNOWN)
    elif word in _LOADERS and (following.kind == "string" or script.word(position + 1) == "("):
        name = _first(script.arguments(position + 1))
        is_file = word in ("Library", "require_relative", "dofile") or name.startswith((".", "/", "~"))
        if script.word(position - 1) != "." and (is_file or not is_known(name)) and not name.endswith(".json"):
            call.run_script(name)
    elif word == "open" and is_call and language in ("perl", "ruby"):
        values = script.arguments(position + 1)
        for index, value in enumerate(values):
            if value in ("|-", "-|"):
                inline.start_line(call, " ".join(values[index + 1 :]))
            elif value.startswith("|") or value.endswith("|"):
                inline.start_line(call, value.strip("|"))


def _read_bridge(call: Call, script: Script, position: int) -> bool:
    """Reads a call into Cocoa's scripting classes, and says whether there was one."""
    word = script.word(position)
    is_call = script.word(position + 1) == "("
    if is_call and word in inline.SCRIPT_BRIDGES and script.word(position + 2) != "source":
        call.run_script(_first(script.arguments(position + 1)))
    elif (is_call and word in inline.SCRIPT_BRIDGES) or word.rstrip("_") in _SCRIPT_SOURCES:
        inline.run_embedded_script(call, _first(script.arguments(position + 1)))
    elif inline.TARGET_METHODS.match(word) or (is_call and _builds_a_target(script, position)):
        inline.add_target(call, _first(script.arguments(position + 1)))
    else:
        return False
    return True


def _builds_a_target(script: Script, position: int) -> bool:
    word = script.word(position)
    if word == "app":
        return any(token.text.lower() == "appscript" for token in script.tokens[:64])
    return word == "SBApplication" or (word in inline.EVENT_BRIDGES and script.word(position + 2) == "bundleIdentifier")


def _is_method_of_a_regex(script: Script, position: int) -> bool:
    """Whether a name such as `exec` follows a regular expression, or a variable that was given one."""
    owner = script.word(position - 2)
    if script.word(position - 1) != ".":
        return False
    return owner == "//" or any(script.says(start, f"{owner} = //") for start in range(min(position, 200)))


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
            inline.add_target(call, _first(script.arguments(after)))
        elif script.says(after, ". call (") or script.says(after, ". apply ("):
            inline.add_target(call, _first(script.arguments(after + 2)[1:]))
        elif script.word(start - 1) == "=" and script.word(after) != ".":
            aliases.add(script.word(start - 2))
        elif not script.says(after, ". currentApplication"):
            # It was handed on as a value, and may be called with anything.
            call.targets.append(None)


def _read_task(call: Call, script: Script) -> None:
    """Reads Cocoa's `Process`, whose program and arguments are set one after the other."""
    programs, argument_lists = [], []
    for position in range(len(script.tokens)):
        if script.word(position + 1) in ("=", ":"):
            if script.word(position) in _TASK_PROGRAMS:
                programs.append(script.value(position + 2)[0])
            elif script.word(position) == "arguments":
                argument_lists.append(script.arguments(position + 2))
    if len(programs) == 1 and len(argument_lists) <= 1:
        inline.start_words(call, programs + (argument_lists[0] if argument_lists else []))
    else:
        call.unseen = call.unseen or record.COMPUTED


def _read_awk_pipes(call: Call, script: Script) -> None:
    """Reads `print | "command"` and `"command" | getline`."""
    for position in range(len(script.tokens)):
        if script.word(position) != "|" or "|" in (script.word(position - 1), script.word(position + 1)):
            continue
        if script.word(position + 1) == "getline":
            inline.start_line(call, script.term(position - 1)[0])
        else:
            inline.start_line(call, script.value(position + 1)[0])
