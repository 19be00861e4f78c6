"""Runs the jobs as Beam pipelines."""
