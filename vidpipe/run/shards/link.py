"""The main process's end of the pipes to one shard."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from vidpipe.errors import SourceError, VidpipeError
from vidpipe.run.shards.messages import Answer, Call, Progress, Round
from vidpipe.system.log import warn
from vidpipe.system.processes import describe_exit, end_process, receive, send, start_helper

WORKER = f"{__package__}.worker"
_PIPE_BYTES = 1 << 20
_GONE = "The camera's process has ended, and its pixels with it. Ask for a live frame's pixels while the run goes on."


class Link:
    """A shard's process. One thread must read its `messages`, or no call is answered."""

    def __init__(self) -> None:
        self._process = start_helper(WORKER, _PIPE_BYTES)
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._unanswered: dict[int, Future[Any]] = {}
        self._gone = False
        self._closing = False

    def send(self, message: Any) -> None:
        with self._sending, contextlib.suppress(OSError, ValueError):  # `messages` finds that it has gone
            send(self._process.stdin, message)

    def call(self, method: str, *arguments: Any) -> Any:
        """Safe from any thread but the one that reads."""
        number, answer = next(self._numbers), Future[Any]()
        self._unanswered[number] = answer
        if self._gone:
            raise SourceError(_GONE)
        self.send(Call(number, method, arguments))
        return answer.result()

    def messages(self) -> Iterator[Round | Progress | VidpipeError]:
        """Until the process ends. If it was not told to, the last is an error."""
        try:
            with self._process.stdout as pipe:
                while (message := receive(pipe)) is not None:
                    if isinstance(message, Answer):
                        self._settle(message)
                    elif isinstance(message, Warning):
                        warn(str(message))
                    else:
                        yield message
        finally:
            self._gone = True
            for number in list(self._unanswered):
                self._settle(Answer(number, None, SourceError(_GONE)))
        if not self._closing:
            how = describe_exit(self._process.wait())
            yield VidpipeError(f"One of the cameras' processes ended ({how}). Start vidpipe again.")

    def kill(self) -> None:
        """`messages` then ends."""
        self._closing = True
        self._process.kill()

    def close(self) -> None:
        """Call it once `messages` has ended."""
        end_process(self._process)

    def _settle(self, answer: Answer) -> None:
        waiting = self._unanswered.pop(answer.number)
        if answer.error:
            waiting.set_exception(answer.error)
        else:
            waiting.set_result(answer.value)
