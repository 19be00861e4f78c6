"""Readers for Android's logs and system databases."""
