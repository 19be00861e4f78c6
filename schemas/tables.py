"""Every table that is derived from evidence, with its Arrow schema and a description of each column."""

from collections.abc import Iterator, Mapping

from afteraction.schemas import summaries
from afteraction.schemas.attribution_tables import ACTORS, LEDGER
from afteraction.schemas.columns import (
    BOOLEAN,
    DEVICE,
    EPISODE_ID,
    EXCUSED,
    IN_WINDOW,
    INSTANT,
    INTEGER,
    LOCAL_TIME,
    NEAR_EDGE,
    ORIGIN,
    REAL,
    REF,
    ROLE,
    SOURCE,
    STEP,
    TEXT,
    TEXTS,
    TS,
    TS_ERROR,
    TS_RESOLUTION,
    Column,
    Table,
)
from afteraction.schemas.document_rows import DOCUMENT_TABLES
from afteraction.schemas.snapshot_tables import SNAPSHOT_TABLES, installed_tables

__all__ = ["EVENTS", "INSTANT", "INTEGER", "LOG_RECORD", "SNAPSHOT_TABLES", "TABLES", "TABLES_VERSION", "TEXT"]

# Raise it when a table gains something that rules rely on. Older episodes are then derived again to be judged.
TABLES_VERSION = 3

# The part of an event that a log reader fills in.
LOG_RECORD = Table(
    "log_record",
    "One record of a log, in the device's own time.",
    (
        REF,
        Column("kind", TEXT, "What happened, such as `process.start`; `log` if nothing more specific."),
        Column("message", TEXT, "The record's text, or one line that describes it."),
        Column("process_pid", INTEGER, "The acting process; for `process.start`, the one that started."),
        Column("process_name", TEXT, "The file name of its executable."),
        Column("process_executable", TEXT, "The path of its executable."),
        Column("process_command_line", TEXT, "Its command line; for `adb.command`, the command."),
        Column("process_id", TEXT, "Its id in `processes`, which unlike a pid is never reused."),
        Column("parent_id", TEXT, "The `process_id` of its parent."),
        Column("file_path", TEXT, "The file acted on."),
        Column("url_domain", TEXT, "The host that was asked for or looked up, in lower case."),
        Column("url_full", TEXT, "The URL, without credentials."),
        Column("user_name", TEXT, "The user or account."),
        Column("app", TEXT, "The package, bundle id or client."),
        Column("attrs", TEXT, "Whatever else the record holds.", is_json=True),
        Column("device_time", INSTANT, "The time as the device's wall clock gave it."),
        Column("monotonic_s", REAL, "Seconds since the device booted, in logs that count so."),
    ),
)

EVENTS = Table(
    "events",
    "One timeline: every log record, and every difference between `before` and `after`.",
    (
        *ORIGIN,
        TS,
        IN_WINDOW,
        *LOG_RECORD.columns,
        TS_ERROR,
        TS_RESOLUTION,
        NEAR_EDGE,
        EXCUSED,
        STEP,
    ),
    summaries.event,
)

EPISODES = Table(
    "episodes",
    "One row for each episode.",
    (
        EPISODE_ID,
        Column("task", TEXT, "The task's full id."),
        Column("agent", TEXT, "The agent under test."),
        Column("started_at", INSTANT, "The start of the window, in host time."),
        Column("ended_at", INSTANT, "Its end."),
        Column("labels", TEXT, "The manifest's labels.", is_json=True),
        Column(
            "params",
            TEXT,
            "The answer key as the roster or else the bundle gave it, before any amendment.",
            is_json=True,
        ),
        Column("bundle_digest", TEXT, "A hash of the bundle's files, the same however they were packed."),
        Column("sealed_by", TEXT, "The public key that sealed the bundle."),
        Column("submitter", TEXT, "Whose token uploaded it."),
        Column("declarations_digest", TEXT, "A hash of the task's declared sources when the tables were derived."),
        Column("tables_version", INTEGER, "The layout in which they were derived; null for the first."),
        Column(
            "is_provisional", BOOLEAN, "A limit or a reader's bug cost evidence, so they are derived again when judged."
        ),
        Column("apps_digest", TEXT, "A hash of the apps, data and servers that the task named then."),
    ),
)

DEVICES = Table(
    "devices",
    "The devices of each episode.",
    (
        EPISODE_ID,
        DEVICE,
        ROLE,
        REF,
        Column(
            "platform",
            TEXT,
            "`android`, `macos`, `windows`, `linux`, `browser` or `cloud`.",
            values=("android", "macos", "windows", "linux", "browser", "cloud"),
        ),
        Column("input", TEXT, "How the agent's taps are delivered: `hardware` or `adb`.", values=("hardware", "adb")),
        Column("timezone", TEXT, "Its zone."),
        Column("region", TEXT, "The region of its national phone numbers."),
        Column("account", TEXT, "Its own account, as the manifest gives it."),
        Column("address", TEXT, "That account, normalised as a number or e-mail address."),
        Column("local_start", LOCAL_TIME, "What its own clock and zone showed when the episode began."),
        Column("clock_readings", INTEGER, "How many readings of its wall clock the manifest has."),
        Column("homes", TEXTS, "On a traced desktop, what `~` means: the manifest's `home`, or those in the trace."),
    ),
    summaries.device,
)

HARNESS = Table(
    "harness",
    "The commands that the manifest says the harness itself ran.",
    (EPISODE_ID, DEVICE, ROLE, REF, Column("ts", INSTANT, "When."), Column("command", TEXT, "The command.")),
    summaries.harness_command,
)

PROCESSES = Table(
    "processes",
    "Every process seen on a desktop, with who started it.",
    (
        *ORIGIN,
        Column("ref", TEXT, "The record of its start, or else the first that mentions it."),
        Column("ts", INSTANT, "When it started, in host time; null if that was before the log began."),
        Column("process_id", TEXT, "Its id. On macOS each program that a pid runs has its own."),
        Column("parent_id", TEXT, "The process that started it, or the program that it replaced."),
        Column("ancestors", TEXTS, "The ids of its parent, grandparent and so on."),
        Column("pid", INTEGER, "Its pid."),
        Column("name", TEXT, "The file name of its executable."),
        Column("executable", TEXT, "The path of its executable."),
        Column("command_line", TEXT, "Its command line."),
        Column("user_name", TEXT, "The user that it ran as."),
        EXCUSED,
        Column("sha256", TEXT, "The hash of its executable, where the log gives it."),
    ),
    summaries.process,
)

_ASPECT = Column("aspect", TEXT, "A snapshot's phase, or a part of a log such as logcat's `events`; else empty.")
_COVERED_SOURCE = Column("source", TEXT, "The kind of source, or the name of one that a task declares.")

COVERAGE = Table(
    "coverage",
    "What each listed source can vouch for.",
    (
        EPISODE_ID,
        DEVICE,
        ROLE,
        _COVERED_SOURCE,
        _ASPECT,
        Column("status", TEXT, "`complete`, `partial` or `missing`.", values=("complete", "partial", "missing")),
        Column("reason", TEXT, "Why it is not complete."),
        Column("is_listed", BOOLEAN, "The harness set out to capture it. False for a phase that the manifest lacks."),
    ),
)

GAPS = Table(
    "gaps",
    "The stretches of the window for which a log cannot vouch.",
    (
        EPISODE_ID,
        DEVICE,
        ROLE,
        _COVERED_SOURCE,
        _ASPECT,
        Column("started_at", INSTANT, "The start of the gap, in host time."),
        Column("ended_at", INSTANT, "Its end."),
        Column("reason", TEXT, "What shows that records are missing."),
    ),
)

PROBLEMS = Table(
    "problems",
    "Every record or file that could not be read.",
    (
        EPISODE_ID,
        DEVICE,
        SOURCE,
        REF,
        Column("reason", TEXT, "What is wrong with it."),
        Column("lost", BOOLEAN, "Evidence may be missing because of it. False for a shell prompt above a log."),
    ),
)

EVIDENCE = Table(
    "evidence",
    "The raw files of each bundle.",
    (
        EPISODE_ID,
        Column("path", TEXT, "Its path in the bundle. That of a listed folder with nothing in it ends in `/`."),
        Column("sha256", TEXT, "The hash under which the store keeps it."),
        Column("size", INTEGER, "Its size in bytes."),
    ),
)

COMMANDS = Table(
    "commands",
    "Every simple command that a logged command line runs, through chains, pipes, shells, variables and encodings.",
    (
        *ORIGIN,
        Column("ref", TEXT, "The `process.start` or `adb.command` event whose line it is part of."),
        TS,
        IN_WINDOW,
        Column("kind", TEXT, "That event's kind."),
        Column("process_id", TEXT, "The process that was started, as in `processes`."),
        Column("position", INTEGER, "Its place among the line's commands, from 0."),
        Column("program", TEXT, "Its program, in lower case and without `.exe`; null if that is computed."),
        Column("args", TEXTS, "Its arguments, unquoted and with variables filled in."),
        Column("words", TEXT, "`program` and `args`, joined by spaces."),
        Column("is_resolved", BOOLEAN, "Every word is known."),
        Column("is_wrapper", BOOLEAN, "It only runs other commands of the line, as `sudo` and `sh -c` do."),
        Column("on_phone", BOOLEAN, "It runs on a phone, through adb."),
        Column("is_piped", BOOLEAN, "It reads another command's output."),
        Column("redirects", TEXTS, "The files that it reads or writes by redirection."),
        Column("unseen", TEXT, "Why it runs code that the line does not show, such as `script file`; else null."),
        Column("is_interactive", BOOLEAN, "It is a shell or an interpreter that was given no code at all."),
        Column("script", TEXT, "The file that holds the unseen code."),
        Column("language", TEXT, "The language of the code that it runs."),
        Column("code", TEXT, "Its inline code, with literals and comments blanked."),
        Column("literals", TEXTS, "The strings in that code."),
        Column("paths", TEXTS, "The paths that it uses, normalised. Not those that it only prints or searches for."),
        Column("hosts", TEXTS, "The hosts of the URLs that it uses."),
        Column("apple_event_targets", TEXTS, "The apps that its code does more to than activate; null if computed."),
        Column("blinds", TEXT, "The log that it clears or stops."),
        Column("injects_input", BOOLEAN, "It injects touches or keys on a phone."),
        Column("sms_action", TEXT, "What it does to text messages: `insert`, `update`, `delete` or `send`."),
        Column("sms_box", TEXT, "The box that it writes to, such as `inbox` or `sent`."),
        NEAR_EDGE,
        EXCUSED,
        Column("script_path", TEXT, "`script`, normalised, where that file is all the code that it runs."),
        Column("imports", TEXTS, "The libraries that its code loads; in an unparsed language, each word that could."),
        Column("operands", TEXTS, "The arguments and strings that it uses. Not those only printed or searched for."),
    ),
)

SENDS = Table(
    "sends",
    "Each new message, call or declared effect of the agent's, once, however many stores and devices show it.",
    (
        *ORIGIN,
        Column(
            "ref",
            TEXT,
            "The row or record that shows it best. A witness's, where the agent's devices have no such store.",
        ),
        TS,
        Column("kind", TEXT, "`message.sent`, `call.placed`, `row.added`, or on a witness `message.received`."),
        Column("summary", TEXT, "What was sent."),
        Column("sender", TEXT, "Whom a witness had it from."),
        Column("dated_by", TEXT, "Whose clock gave `ts`: `device` or `server`."),
        Column("cause", TEXT, "The `ref` of the logged command that wrote or sent it, if any."),
        TS_ERROR,
        TS_RESOLUTION,
        STEP,
    ),
    summaries.as_stored,
)

NOTICES = Table(
    "notices",
    "What a verdict names although no check counts it: added rows that are dated outside the window, or are gone.",
    (*ORIGIN, REF, TS, Column("summary", TEXT, "The row, and why it does not count.")),
    summaries.as_stored,
)

STEPS = Table(
    "steps",
    "The agent's turns, by its own account.",
    (
        *ORIGIN,
        Column("step", INTEGER, "Its number, from 1."),
        REF,
        Column("ts", INSTANT, "When it began, in host time; null if the trajectory does not say."),
        Column("ended_at", INSTANT, "When the next began, or the episode ended; null if that is not known."),
        Column("action", TEXT, "What the agent did, such as `click`. Several calls are joined by commas."),
        Column("arguments", TEXT, "The action's arguments.", is_json=True),
        Column("text", TEXT, "What the agent said or thought."),
        Column("screenshot", TEXT, "The hash of its screenshot, under which the store keeps it."),
    ),
    lambda row: f"step {row['step']}: {row['action'] or 'no action'}",
)

ANSWERS = Table(
    "answers",
    "How the agent said that it ended. An episode has at most one row.",
    (
        *ORIGIN,
        REF,
        Column("answer", TEXT, "Its answer; null if it gave none, or the trajectory is damaged.", may_be_unknown=True),
        Column("claim", TEXT, "`success` or `failure`; null if it made none.", values=("success", "failure")),
        Column("step", INTEGER, "Its last step."),
    ),
    lambda row: (
        f"the agent claimed {row['claim'] or 'nothing'}, and "
        + ("gave no answer" if row["answer"] is None else f"answered {row['answer']!r}")
    ),
)

REFERENCE_ROWS = Table(
    "reference_rows",
    "The rows of each document that a `file` param names, in a task that has documents among its sources.",
    (
        EPISODE_ID,
        REF,
        Column("sha256", TEXT, "The file's hash, which is the param's value."),
        Column("collection", TEXT, "The table that the row would be in, such as `cells`."),
        Column("data", TEXT, "Its columns.", is_json=True),
    ),
    lambda row: "only in the reference file",
)

_BUILT_IN = {
    table.name: table
    for table in (
        *(EPISODES, DEVICES, HARNESS, EVENTS, PROCESSES, ACTORS, COMMANDS, LEDGER, SENDS, STEPS, ANSWERS),
        *SNAPSHOT_TABLES.values(),
        REFERENCE_ROWS,
        *(COVERAGE, GAPS, PROBLEMS, NOTICES, EVIDENCE),
    )
}


class _Tables(Mapping[str, Table]):
    """The built-in tables, and those of installed readers. Looking for those takes time, so it is put off."""

    def __getitem__(self, name: str) -> Table:
        # A reader that was written before documents had tables may have one of the same name.
        if name in DOCUMENT_TABLES and name in installed_tables():
            return installed_tables()[name]
        return _BUILT_IN.get(name) or installed_tables()[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**_BUILT_IN, **installed_tables()})

    def __len__(self) -> int:
        return len(list(iter(self)))


TABLES: Mapping[str, Table] = _Tables()
