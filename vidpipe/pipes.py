"""Messages between a process and its helpers, in few reads: each read is followed by a wait for the GIL."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from typing import IO, Any


def start_helper(module: str, pipe_bytes: int) -> Any:
    """Runs a module, with pipes for its stdin and stdout. Ctrl-C does not reach it."""
    pipe, command = subprocess.PIPE, [sys.executable, "-P", "-m", module]
    lean = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # or NumPy starts a thread for each core in every one
    process: Any = subprocess.Popen(command, pipe_bytes, stdin=pipe, stdout=pipe, env=lean, start_new_session=True)
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, pipe_bytes)
    return process


def send(pipe: IO[bytes], content: Any, raw: Sequence[bytes] = ()) -> None:
    data = pickle.dumps(content)
    pipe.write(b"".join([len(data).to_bytes(8), data, *raw]))
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """None once the other end has gone. Any raw bytes are still in the pipe."""
    size = int.from_bytes(pipe.read(8))
    return pickle.loads(data) if size and len(data := pipe.read(size)) == size else None
