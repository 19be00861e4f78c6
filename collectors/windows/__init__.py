"""Readers for Sysmon and the System channel."""
