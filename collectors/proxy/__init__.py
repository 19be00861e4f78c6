"""Readers for HTTP proxy logs."""
