"""Splits a Windows command line as the C runtime does.

https://learn.microsoft.com/cpp/c-language/parsing-c-command-line-arguments
"""

import re

_PROGRAM = re.compile(r'\s*((?>"[^"]*"?|[^\s"])*+)\s*')
# CreateProcess also finds a program whose path has spaces and no quotes.
_UNQUOTED_PROGRAM = re.compile(r'\s*([A-Za-z]:\\Program Files[^"/:]{0,260}?\.exe)(?:\s+|$)', re.IGNORECASE)
_PIECE = re.compile(r'(?P<slashes>\\*+)(?P<quotes>"+)|(?P<blank>[ \t]+)|\\+|[^\\" \t]+')


def split_program(line: str) -> tuple[str, str]:
    """The program that a line starts, and the rest of the line as it was written."""
    found = _UNQUOTED_PROGRAM.match(line) or _PROGRAM.match(line)
    if found is None:
        return line, ""
    return found[1].replace('"', ""), line[found.end() :]


def split_arguments(text: str) -> list[str]:
    """The arguments that a program receives for the rest of its command line."""
    if '"' not in text:
        return [word for word in text.replace("\t", " ").split(" ") if word]
    words: list[str] = []
    is_in_word = is_quoted = False
    for piece in _PIECE.finditer(text):
        if piece["blank"] and not is_quoted:
            is_in_word = False
            continue
        if not is_in_word:
            words.append("")
            is_in_word = True
        if not piece["quotes"]:
            words[-1] += piece[0]
            continue
        slashes, is_escaped = divmod(len(piece["slashes"]), 2)
        words[-1] += "\\" * slashes + '"' * is_escaped
        quotes = len(piece["quotes"]) - is_escaped
        while quotes:
            if is_quoted and quotes > 1:
                words[-1] += '"'
                quotes -= 2
            else:
                is_quoted = not is_quoted
                quotes -= 1
    return words
