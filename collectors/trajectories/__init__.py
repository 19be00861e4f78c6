"""Reads the agent's own account of a run, in any of the formats in docs/trajectory-formats.md."""

from afteraction.collectors.trajectories.formats import looks_like
from afteraction.collectors.trajectories.runs import read, read_all

__all__ = ["looks_like", "read", "read_all"]
