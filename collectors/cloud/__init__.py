"""Readers for cloud audit logs."""
