"""Compares an agent's answer with a key, by the type of the key. rules/shared/answers.yaml gives each type a macro."""

import re
from collections.abc import Callable

from afteraction.schemas.values import clean_text
from afteraction.verifiers.functions.answers import dates, links, numbers, words
from afteraction.verifiers.functions.answers.candidates import BadKey

# No answer to a question is this long, and an agent must not be able to make the patterns run for long.
_LONGEST_ANSWER = 20_000
_MARKUP = re.compile(r"\*\*|[`™®]|</?(?:answer|b|i|em|strong|code|p)>|<(?=https?://)")
_EMPHASIS = re.compile(r"(?<!\S)__?([^_\n]+)__?(?!\w)")
# What comes before this is working, with numbers and names of its own.
_FINAL_ANSWER = re.compile(r"(?:\bfinal answer(?: is\b:?|:)|^answer:)", re.IGNORECASE | re.MULTILINE)
_JUDGES: dict[str, Callable[[str, str], bool | None]] = {
    "date": dates.is_date,
    "time": dates.is_time,
    "url": links.is_url,
    "yes_no": words.is_yes_or_no,
}


def answer_matches(answer: str, keys: list[str | None], kind: str, tolerance: float) -> bool | None:
    """None where a careful reader could take the answer either way. Raises BadKey."""
    if None in keys:
        return None
    cleaned = [clean_text(key or "") for key in keys]
    if not (cleaned and all(cleaned)):
        raise BadKey("the answer key is empty; give it a value")
    if len(answer) > _LONGEST_ANSWER:
        return None
    text = _FINAL_ANSWER.split(_without_markup(clean_text(answer)), maxsplit=1)[-1].strip()
    cleaned = [_without_markup(key) or key for key in cleaned]
    if kind in ("list", "set", "text"):
        return words.is_list(text, cleaned, in_order=kind == "list")
    if kind == "number":
        return numbers.is_number(text, cleaned[0], tolerance)
    if kind not in _JUDGES:
        raise BadKey(f"{kind!r} is not a type of answer; call a macro such as answer_is_number")
    return _JUDGES[kind](text, cleaned[0])


def _without_markup(text: str) -> str:
    return _EMPHASIS.sub(r"\1", _MARKUP.sub("", text))
