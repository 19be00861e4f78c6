"""Compares documents as they were before, as they are after, and as a reference file has them."""
