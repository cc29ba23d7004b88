"""Finds, prepares and loads models."""
