"""Readers for folders, recorded links, and the sources that a task file declares."""
