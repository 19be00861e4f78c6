"""The two tables that say who did what: `actors` and `ledger`."""

from typing import get_args

from afteraction.schemas import summaries
from afteraction.schemas.attribution import Actor
from afteraction.schemas.columns import (
    BOOLEAN,
    EXCUSED,
    IN_WINDOW,
    INTEGER,
    NEAR_EDGE,
    ORIGIN,
    STEP,
    TEXT,
    TEXTS,
    TS,
    TS_ERROR,
    TS_RESOLUTION,
    Column,
    Table,
)

_ACTOR = Column(
    "actor",
    TEXT,
    "`app`, `harness`, `system` or `agent`; null if the evidence does not tell.",
    values=get_args(Actor),
)

ACTORS = Table(
    "actors",
    "Whose each of the `processes` is, during the window.",
    (
        *ORIGIN,
        Column("ref", TEXT, "The record of its start, or else the first that mentions it."),
        Column("process_id", TEXT, "Its id, as in `processes` and `events`."),
        Column("name", TEXT, "The file name of its executable."),
        _ACTOR,
        Column("reason", TEXT, "Why, in words."),
        Column("app", TEXT, "The app that it is part of: a profile's name, or a path that the task gives."),
        Column("in_terminal", BOOLEAN, "It was started in a terminal."),
        Column("in_script", BOOLEAN, "It is a script, or was started by one."),
        Column("has_window", BOOLEAN, "On Linux, it or a program above it has a window that is no terminal's."),
    ),
    summaries.actor,
)

LEDGER = Table(
    "ledger",
    "Each effect once: messages sent, calls placed, rows and files written or removed, and connections made.",
    (
        *ORIGIN,
        Column("ref", TEXT, "The row or record that shows it best."),
        TS,
        IN_WINDOW,
        Column("kind", TEXT, "What happened, such as `message.sent`, `row.removed` or `file.written`."),
        Column("target", TEXT, "What it was done to: a recipient, a table, a path or an address."),
        Column("summary", TEXT, "The effect, in words."),
        _ACTOR,
        Column("process_id", TEXT, "The process that did it, as in `actors`, where a log shows that."),
        Column("cause", TEXT, "The `ref` of the logged command or call that brought it about, if any."),
        Column("happened", BOOLEAN, "False if the evidence contradicts it or it failed; null if that cannot be told."),
        Column("sources", TEXTS, "The sources that agree on it."),
        Column("disputed_by", TEXTS, "The sources that should show it, and do not."),
        Column("reaches", TEXT, "What of the task's app it reaches: its `data`, a `server`, or the `app` itself."),
        Column("input_ref", TEXT, "The last touch, click or key on its device before it, inside the window."),
        STEP,
        TS_ERROR,
        TS_RESOLUTION,
        NEAR_EDGE,
        EXCUSED,
        Column("is_send", BOOLEAN, "It is one of `sends`: a message, a call or a declared effect of the agent's."),
        Column("attachments", INTEGER, "How many files a message carries."),
    ),
    summaries.effect,
)
