"""Playwright traces: the ZIP that `tracing.stop` writes. https://playwright.dev/python/docs/api/class-tracing"""

from afteraction.collectors.playwright.archive import looks_like
from afteraction.collectors.playwright.reader import read, read_steps, shown_records

__all__ = ["looks_like", "read", "read_steps", "shown_records"]
