"""Reads AppleScript for the applications that it addresses and the other code that it runs."""

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.folding import Script
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN
from afteraction.schemas import commands as record

# After `application` or `process`, these words show that no name follows.
_NOT_A_NAME = frozenset(
    {"process", "processes", "file", "files", "support", "responses", "whose", "where", "to", "as", "of", "is"}
    | {"then", "and", "or", "in", "with", "from"}
)


def read_applescript(call: Call, code: str) -> None:
    """Records what a script does on the command that runs it."""
    script = Script(call, "applescript", code)
    for position, token in enumerate(script.tokens):
        if token.kind != "name":
            continue
        word = script.word(position)
        if word in ("application", "app", "process", "processes"):
            _read_target(call, script, position)
        elif script.says(position, "do shell script"):
            inline.start_line(call, script.value(position + 3)[0])
        elif script.says(position, "do script") or script.says(position, "write text"):
            # Terminal and iTerm run these in a new shell.
            inline.start_line(call, script.value(position + 2)[0])
        elif script.says(position, "run script") or script.says(position, "load script"):
            _read_run_script(call, script, position)
        elif script.says(position, "run shortcut") or script.says(position, "run the shortcut"):
            call.unseen = record.STORED_AUTOMATION
        elif word == "initwithsource":
            inline.run_embedded_script(call, script.value(position + 2)[0])
        elif inline.TARGET_METHODS.match(token.text):
            inline.add_target(call, script.value(position + 2)[0])
        elif word in ("nstask", "initwithcontentsofurl"):
            call.unseen = call.unseen or record.COMPUTED


def _read_target(call: Call, script: Script, position: int) -> None:
    if script.word(position - 1) in ("current", "frontmost"):
        return
    position += 1
    if script.word(position) in ("whose", "where"):
        # first process whose name is "Messages"
        for offset in (3, 4, 5):
            if script.at(position + offset).kind == "string" and script.word(position + offset - 1) != "not":
                inline.add_target(call, script.at(position + offset).text)
                break
        return
    position += script.word(position) in ("id", "named")
    token = script.at(position)
    is_variable = token.kind == "name" and script.word(position) not in _NOT_A_NAME
    if token.kind == "string" or token.text in ("(", "|") or is_variable:
        inline.add_target(call, script.term(position)[0])


def _read_run_script(call: Call, script: Script, position: int) -> None:
    source = script.value(position + 2)[0]
    is_file = source.startswith(("/", "~")) or source.endswith((".scpt", ".applescript"))
    if is_file:
        call.run_script(source)
    elif script.word(position) == "load":
        inline.run_code(call, "applescript", ANY_UNKNOWN)
    else:
        inline.run_embedded_script(call, source)
