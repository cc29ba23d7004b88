"""Errors that users can act on. Each message names the cause and the remedy, on one line."""

import difflib
from collections.abc import Iterable


class VidpipeError(Exception):
    """Something that vidpipe was asked to do cannot be done."""

    exit_status = 1


class SettingsError(VidpipeError, ValueError):
    """A flag, key or argument is wrong."""

    exit_status = 2


class DeviceError(VidpipeError):
    """The device cannot run the work."""


class ModelError(VidpipeError):
    """The model cannot be fetched or read."""


class SourceError(VidpipeError):
    """An input cannot be read."""


class OutputError(VidpipeError):
    """An output cannot be written."""


class ReaderLeft(Exception):
    """The other end of the pipe closed, as `head` does."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest valid one, or the first few if none is near."""
    names = list(choices)
    if near := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else '.'}"


def brief(error: BaseException) -> str:
    """A library's error, cut to fit inside a one-line message."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())[:240].rstrip(".")
