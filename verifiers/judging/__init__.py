"""Runs compiled rules over Arrow tables, and gives verdicts."""
