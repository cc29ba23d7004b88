"""Processes that do a worker's Python for it. Beside a GPU, the worker's one GIL is slower than the decoders."""

import contextlib
from collections.abc import Callable, Generator, Iterable
from typing import Any

from vidpipe.batch.messages import JobEnded, Yielded
from vidpipe.errors import VidpipeError, brief
from vidpipe.system.host import take_stdin, take_stdout
from vidpipe.system.processes import Parent, describe_exit, end_process, receive, send, start_helper

_PIPE_BYTES = 1 << 19  # two bundles of packets; past 64 MiB for a user other than root, Linux gives small pipes


def run_here(work: Callable[..., Iterable[Any]], *arguments: Any) -> Generator[Any, None, None]:
    """As `Helpers.run`, in this process."""
    yield from work(*arguments)


def as_job(call: Callable[[], Any]) -> list[Any]:
    """Makes a job of a plain call."""
    return [call()]


def explain(error: BaseException) -> str:
    return brief(error) if isinstance(error, VidpipeError) else f"{type(error).__name__}: {brief(error)}"


class Helpers:
    """A pool of helper processes. Each does one job at a time, and never outlives the worker.

    `count` start now, and import `module`. More start whenever all are busy.
    """

    def __init__(self, count: int, module: str) -> None:
        self._module = module
        self._idle = [self._start() for _ in range(count)]

    def run(self, work: Callable[..., Iterable[Any]], *arguments: Any) -> Generator[Any, None, None]:
        """Yields what `work` yields, and raises its errors. The helper runs ahead until the pipe is full."""
        helper = self._take()
        ended = False
        try:
            with contextlib.suppress(OSError):  # one that has died is found when it is listened to
                send(helper.stdin, (work, arguments))
            while message := receive(helper.stdout):
                if isinstance(message, JobEnded):
                    ended = True
                    if message.error:
                        raise message.error
                    return
                yield message.item
            raise VidpipeError(f"a helper of the worker crashed ({describe_exit(helper.wait())})")
        finally:
            if ended:
                self._idle.append(helper)
            else:
                end_process(helper)

    def close(self) -> None:
        while self._idle:
            end_process(self._idle.pop())

    def _take(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return self._start()

    def _start(self) -> Any:
        helper = start_helper(__name__, _PIPE_BYTES)
        with contextlib.suppress(OSError):
            send(helper.stdin, self._module)
        return helper


def _serve() -> None:
    parent = Parent(take_stdin(), take_stdout())
    __import__(parent.receive())
    while True:
        work, arguments = parent.receive()
        try:
            for item in work(*arguments):
                parent.send(Yielded(item))
        except Exception as error:  # a library's own may not unpickle
            parent.send(JobEnded(error if isinstance(error, VidpipeError) else VidpipeError(explain(error))))
        else:
            parent.send(JobEnded())


if __name__ == "__main__":
    _serve()
