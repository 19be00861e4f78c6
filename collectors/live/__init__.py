"""Captures evidence from live devices, as the raw bytes that the readers take."""
