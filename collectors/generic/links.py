"""A JSON object from each short URL to the URL that it resolved to during the episode."""

import re

from afteraction.collectors.json_records import Damage, json_records, pointer_step
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import head_text
from afteraction.schemas.errors import Unreadable
from afteraction.schemas.rows import Link, Row


def looks_like(source: Source) -> bool:
    return source.path.is_file() and bool(re.match(r'\s*\{\s*"https?:[^"]*"\s*:', head_text(source)))


def read(source: Source, notes: Notes) -> list[Row]:
    records = list(json_records(source, notes))
    if all(isinstance(record, Damage) for _, record in records):
        raise Unreadable(f"{source.name} is not a JSON object from short URL to resolved URL; write it again")
    links: list[Row] = []
    for ref, record in records:
        if isinstance(record, Damage):
            notes.problem(ref, record.reason)
            continue
        for url, target in record.items():
            if isinstance(target, str) and target.strip():
                links.append(Link(ref=f"{ref}#/{pointer_step(url)}", key=url, url=url.strip(), resolved_url=target))
            else:
                notes.problem(f"{ref}#/{pointer_step(url)}", "the link has no resolved URL")
    return links
