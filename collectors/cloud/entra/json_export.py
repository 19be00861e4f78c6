"""Finds sign-ins in JSON: alone, or in Graph's pages, Event Hubs' batches and Log Analytics' tables."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

from afteraction.collectors.cloud.entra.signin import APP, USER, SignIn, plain, signin_of
from afteraction.collectors.json_records import Damage, decode_at, json_records
from afteraction.collectors.source import Notes, Source
from afteraction.collectors.streams import whole_text
from afteraction.schemas.errors import Unreadable

SignIns = Iterator[tuple[str, SignIn]]

_FIRST_ITEM = re.compile(r'"(?:value|records)"\s*:\s*\[\s*(\{\s*("[^"\\]{1,64}"))')
# Each failure to parse takes time in proportion to the text before it.
_MOST_FAILURES_IN_A_PAGE = 20


def signins(source: Source, notes: Notes) -> SignIns:
    """Yields each sign-in with its ref. Raises Unreadable if there is none, and no page that says so."""
    export = _Export(source, notes)
    for (ref, item), (next_ref, _) in pairwise(chain(json_records(source, notes), [("", Damage(""))])):
        if isinstance(item, Damage):
            notes.lost(ref, item.reason)
            yield from export.salvaged(ref, next_ref)
        else:
            yield from export.unwrapped(ref, item)
    if not export.is_recognised and export.faults():
        raise Unreadable(f"{source.name} holds no sign-in ({export.faults()[0]}); export the sign-in log again")


class _Export:
    """Takes sign-ins out of their containers, and remembers whether the file had any sign of being a sign-in log."""

    def __init__(self, source: Source, notes: Notes) -> None:
        self._source = source
        self._notes = notes
        self._other_logs: list[str] = []
        self.is_recognised = False

    def faults(self) -> list[str]:
        """Lists why records were not taken as sign-ins."""
        return [problem.reason for problem in self._notes.problems if problem.lost] + self._other_logs

    def unwrapped(self, ref: str, item: dict[str, Any]) -> SignIns:
        """Yields the sign-ins in a top-level object: a page, a batch, some tables, or one by itself."""
        if error := item.get("error"):
            code = error.get("code") if isinstance(error, dict) else error
            self._notes.lost(ref, f"the service answered with the error {str(code)[:80]}")
        if isinstance(item.get("value"), list):
            yield from self._page(ref, item)
        elif isinstance(item.get("records"), list):
            yield from self._listed(f"{ref}#/records", item["records"])
        elif isinstance(item.get("tables"), list) and item["tables"]:
            for index, table in enumerate(item["tables"]):
                yield from self._table(f"{ref}#/tables/{index}", table)
        elif not error:
            yield from self._signin(ref, item)

    def _page(self, ref: str, page: dict[str, Any]) -> SignIns:
        if "signins" not in str(page.get("@odata.context", "signIns")).lower():
            self._notes.lost(ref, "the Graph page is of something other than sign-ins")
            return
        self._notes.continued = bool(page.get("@odata.nextLink"))
        yield from self._listed(f"{ref}#/value", page["value"])

    def _table(self, ref: str, table: Any) -> SignIns:
        try:
            names = [str(column["name"]) for column in table["columns"]]
            rows = [dict(zip(names, row, strict=True)) if len(row) == len(names) else None for row in table["rows"]]
        except (KeyError, TypeError):
            self._notes.lost(ref, "the table has no proper columns and rows")
            return
        if rows or any(plain(name) in USER + APP for name in names):
            yield from self._listed(f"{ref}/rows", rows)
        else:
            self._notes.lost(ref, "the table has no column for a sign-in's user or app")

    def _listed(self, ref: str, items: list[Any]) -> SignIns:
        self.is_recognised = self.is_recognised or not items
        for index, item in enumerate(items):
            yield from self._signin(f"{ref}/{index}", item)

    def _signin(self, ref: str, item: Any) -> SignIns:
        signin = signin_of(item if isinstance(item, dict) else {})
        if signin.is_signin:
            self.is_recognised = True
            yield ref, signin
        elif signin.category:
            self._other_logs.append(f"a record of the log {signin.category[:80]} was passed over")
            self._notes.remark(ref, self._other_logs[-1])
        else:
            self._notes.lost(ref, "the record is not a sign-in")

    def salvaged(self, ref: str, next_ref: str) -> SignIns:
        """Yields the whole sign-ins inside a damaged page. Each is found by starting with the same key as the first."""
        start = self._offset(ref)
        page = self._text[start : self._offset(next_ref) if next_ref else None]
        first = _FIRST_ITEM.search(page)
        if not first:
            return
        opening = re.compile(rf"\{{\s*{re.escape(first[2])}")
        position, failures = first.start(1), 0
        while failures < _MOST_FAILURES_IN_A_PAGE and (found := opening.search(page, position)):
            try:
                item, position = decode_at(page, found.start())
            except ValueError:
                position, failures = found.end(), failures + 1
                continue
            signin = signin_of(item)
            if signin.is_signin:
                self.is_recognised = True
                yield self._ref_at(start + found.start()), signin

    @cached_property
    def _text(self) -> str:
        return whole_text(self._source, Notes())

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._text.split("\n"))]

    def _offset(self, ref: str) -> int:
        line, _, column = ref.removeprefix(f"{self._source.name}:").partition(":")
        return self._line_starts[int(line) - 1] + int(column or 1) - 1

    def _ref_at(self, offset: int) -> str:
        line = bisect_right(self._line_starts, offset)
        column = offset - self._line_starts[line - 1]
        return f"{self._source.name}:{line}:{column + 1}" if column else f"{self._source.name}:{line}"
