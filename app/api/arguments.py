"""The arguments that many calls share."""

import os
from pathlib import Path

from afteraction.verifiers.rule_files import RuleFile, read_folder

StrPath = str | os.PathLike[str]

STORE_VARIABLE = "AFTERACTION_STORE"
DEFAULT_STORE = "afteraction-store"


def store_path(store: StrPath | None) -> Path:
    return Path(store or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE).expanduser()


def checked_overlay(rules: StrPath | None) -> tuple[RuleFile, ...] | None:
    """The rule files in a folder, or None if none is given. Raises BadRules."""
    if rules is None:
        return None
    from afteraction.verifiers.lint import checked_rulebook

    return checked_rulebook(read_folder(Path(rules))).overlay
