"""Writes episode bundles in the native formats, for the demo, benchmarks and tests."""
