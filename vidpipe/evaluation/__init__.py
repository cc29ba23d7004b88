"""Scores models against labelled images, through the real pipeline."""
