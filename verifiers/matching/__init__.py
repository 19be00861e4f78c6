"""Tested functions for what SQL cannot match by itself. Any rule can call them."""
