"""The Python functions that SQL can call."""
