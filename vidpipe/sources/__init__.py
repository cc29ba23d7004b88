"""Turns files into numbered, timed pictures."""
