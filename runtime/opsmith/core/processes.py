"""A process that runs functions for this one, so that a crash or a hang there ends only that call.

It is a plain new interpreter. One of `multiprocessing` would run the user's script again.
"""

from __future__ import annotations

import contextlib
import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

T = TypeVar("T")


class Ended(Exception):
    """The process ended before it answered."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class Worker:
    def __init__(self, settings: Mapping[str, str], log: IO[bytes] | None = None) -> None:
        """`settings` are environment variables. What the process prints goes to `log`, or to our stderr."""
        path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, "PYTHONPATH": path, **settings},
        )

    def call(self, function: Callable[..., T], *args: Any, seconds: float | None = None) -> T:
        """What the function returns there. After `seconds`, the process prints where it is, and ends."""
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((function, args, seconds), self._process.stdin)
            self._process.stdin.flush()
            answer: T = pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise Ended(self.end()) from None
        return answer

    def kill(self) -> None:
        self._process.kill()

    def end(self) -> int:
        """Waits for the process, which leaves when its input closes. Gives its status."""
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()
        return self._process.wait()


def serve() -> None:
    """Answers the calls that come on standard input. The functions get neither of those two pipes."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform != "win32":  # A fork that kept it open would hide the end of this process.
        os.register_at_fork(after_in_child=answers.close)
    faulthandler.enable()
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, args, seconds = pickle.load(calls)
            if seconds:
                faulthandler.dump_traceback_later(seconds, exit=True)
            answer = function(*args)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, answers)
            answers.flush()
