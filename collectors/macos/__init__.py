"""Readers for eslogger and Messages."""
