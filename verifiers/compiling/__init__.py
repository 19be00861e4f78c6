"""Turns rules into queries for a whole batch of episodes."""
