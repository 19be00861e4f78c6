"""Loads rules, runs their checks over DuckDB and adds up verdicts. It knows no task and no app."""
