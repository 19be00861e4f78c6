"""Normalises a bundle: puts its sources on one clock, and works out what spans them."""
