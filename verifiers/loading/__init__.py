"""Reads rule files, and lays the user's over the built-in ones."""
