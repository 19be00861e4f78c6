"""Helps the author of a rule: lint, and the rule's own cases."""
