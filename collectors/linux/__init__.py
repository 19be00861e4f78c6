"""Readers for a Linux desktop: its input, and the processes that a recorder traced."""
