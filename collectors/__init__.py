"""Readers that turn native evidence files into rows, in the device's own time."""
