"""Reads AppleScript for the applications that it addresses and the other code that it runs."""

import re

from afteraction.collectors.commands import inline
from afteraction.collectors.commands.applescript_values import Script
from afteraction.collectors.commands.state import Call
from afteraction.collectors.commands.unknowns import ANY_UNKNOWN
from afteraction.schemas import commands as record

# After `application` or `process`, these words show that no name follows.
_NOT_A_NAME = frozenset(
    {"process", "processes", "file", "files", "support", "responses", "whose", "where", "to", "as", "of", "is"}
    | {"then", "and", "or", "in", "with", "from"}
)
_FORWARD = r"(?:activate|reopen|launch|set frontmost to true|delay [\d .]+?)"
# What follows an application's name where the script only brings it forward: one such command, or a block of them.
_ONLY_FORWARD = re.compile(rf"to {_FORWARD} \n|(?:\n )+(?:{_FORWARD} (?:\n )+)+end\b")
_MOST_WORDS = 40


def read_applescript(call: Call, code: str) -> None:
    """Records what a script does on the command that runs it."""
    script = Script(call, code)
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
        elif word in ("folder", "item") and script.at(position + 1).kind == "string":
            # Finder spells a path as a chain: folder "Messages" of folder "Library" of home.
            call.used_literals.append(_words_from(script, position).partition("\n")[0])
        elif word == "initwithsource":
            inline.run_embedded_script(call, script.value(position + 2)[0])
        elif inline.TARGET_METHODS.match(token.text):
            inline.add_target(call, script.value(position + 2)[0])
        elif word in ("nstask", "initwithcontentsofurl"):
            call.unseen = call.unseen or record.COMPUTED


def _read_target(call: Call, script: Script, position: int) -> None:
    if script.word(position - 1) in ("current", "frontmost"):
        return
    start = position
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
        name, end = script.term(position)
        if not _is_only_brought_forward(script, start, end):
            inline.add_target(call, name)


def _words_from(script: Script, position: int) -> str:
    tokens = script.tokens[position : position + _MOST_WORDS]
    words = [f'"{token.text}"' if token.kind == "string" else token.text.lower() for token in tokens]
    is_the_end = position + _MOST_WORDS >= len(script.tokens)
    return " ".join(words) + (" \n" if is_the_end else "")


def _is_only_brought_forward(script: Script, start: int, end: int) -> bool:
    """Whether that is all that happens to the application that the tokens from `start` to `end` name."""
    rest = _words_from(script, end).lstrip(" ")
    start -= script.word(start - 1) == "application"
    if script.word(start - 1) in ("activate", "reopen", "launch"):
        return rest.startswith("\n")
    if script.says(start - 3, "set frontmost of"):
        return rest.startswith("to true \n")
    return script.word(start - 1) == "tell" and _ONLY_FORWARD.match(rest) is not None


def _read_run_script(call: Call, script: Script, position: int) -> None:
    source = script.value(position + 2)[0]
    is_file = source.startswith(("/", "~")) or source.endswith((".scpt", ".applescript"))
    if is_file:
        call.run_script(source)
    elif script.word(position) == "load":
        inline.run_code(call, "applescript", ANY_UNKNOWN)
    else:
        inline.run_embedded_script(call, source)
