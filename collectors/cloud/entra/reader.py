"""Reads Microsoft Entra sign-ins, as Graph, Azure Monitor, Log Analytics or the portal give them.

The fields are specified at https://learn.microsoft.com/graph/api/resources/signin?view=graph-rest-beta.
"""

import re
from collections.abc import Iterator

import pyarrow as pa

from afteraction.collectors.batches import batches
from afteraction.collectors.cloud.entra import csv_export, json_export
from afteraction.collectors.cloud.entra.events import record_of
from afteraction.collectors.cloud.entra.times import Calendar
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.schemas.errors import Unreadable

_JSON_START = re.compile(r'^[ \t]*(?:\{\s*"|\[\s*[{\]])', re.MULTILINE)
_SIGNS_IN_JSON = re.compile(
    r'"@odata\.context"\s*:\s*"[^"]*auditLogs\\?/signIns'
    r'|"(?:category|type)"\s*:\s*"\w*SignInLogs"'
    r'|"operationName"\s*:\s*"Sign-in activity"'
    r'|"(?:appDisplayName|clientAppUsed|signInEventTypes|userPrincipalName)"\s*[:,}]',
    re.IGNORECASE,
)


def looks_like(source: Source) -> bool:
    if not source.path.is_file():
        return False
    text = head_text(source)
    return csv_export.has_header(text) or bool(_JSON_START.search(text) and _SIGNS_IN_JSON.search(text))


def read(source: Source, notes: Notes) -> Iterator[pa.RecordBatch]:
    """Yields one event for each sign-in."""
    if source.path.is_dir():
        raise Unreadable(f"{source.name} is a folder; list each export in it as a source of its own")
    text = head_text(source)
    is_csv = csv_export.has_header(text)
    if not is_csv and not _JSON_START.search(text):
        raise Unreadable(
            f"{source.name} is neither JSON nor a CSV with the English column names of a sign-in log; "
            "download the sign-ins again as JSON"
        )
    # Held whole, because one record's date can settle the order of day and month for all the others.
    signins = list(csv_export.signins(source, notes) if is_csv else json_export.signins(source, notes))
    written = [time.text for _, signin in signins for time in signin.times]
    calendar = Calendar(written, is_localised=is_csv, zone=source.timezone)
    records = [record_of(ref, signin, calendar, notes) for ref, signin in signins]
    notes.resolution_ms = calendar.coarsest_step_ms
    yield from batches(records, notes)
