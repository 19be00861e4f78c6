"""Looks at stored verdicts: SQL, differences and reports."""
