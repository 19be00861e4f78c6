"""Readers for chat apps that run on several platforms."""
