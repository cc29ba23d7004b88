"""How commands end when they are stopped, or when their reader leaves."""

import os
import signal
import sys
from typing import Any

import typer

from vidpipe.cli.terminal import say


def stop_on_signals(work: Any) -> set[int]:
    """Ctrl-C and SIGTERM set `work.interrupted`. The set that is returned collects them."""
    received: set[int] = set()

    def stop(number: int, _: object) -> None:
        received.add(number)
        work.interrupted = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return received


def forget_stdout() -> None:
    """If the reader has gone, the flush at exit would fail aloud."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def exit_if_stopped(interrupted: bool, advice: str = "The outputs are valid as far as they go.") -> None:
    if interrupted:
        say(f"Stopped early. {advice}", "yellow")
        raise typer.Exit(130)
