"""Processes that compile and probe, and so fill the disk cache.

They are plain new interpreters. Those of `multiprocessing` would run the user's script again.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from opsmith.backend.devices import current_device
from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
from opsmith.core.problem import Problem
from opsmith.execute.packages import import_operator_package
from opsmith.plan import Policy
from opsmith.verify.probe import verified

# What a task may raise, and the caller then does.
ERRORS = (ArgumentError, DeviceError, VerificationError, ImportError, MemoryError)


def compile_source(source: str) -> None:
    current_device().program(source)


def probe_plan(folder: Path, planned_for: Problem, policy: Policy, problem: Problem) -> None:
    """Programs for a range of lengths are planned for its end, and probed there too."""
    op = import_operator_package(folder).operator
    verified(op, op.replan(op.plan(planned_for, current_device(), policy), problem)).compile()


def serve() -> None:
    """Runs the tasks that come on standard input, and answers each with its error or None."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print too.
    warnings.simplefilter("ignore")  # The caller meets the same ones.
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, args = pickle.load(sys.stdin.buffer)
            try:
                answer = function(*args)
            except ERRORS as error:
                answer = error
            pickle.dump(answer, answers)
            answers.flush()


class Workers:
    """Starts a process whenever a thread has a task and none is idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
        for process in self._started:
            if process not in self._idle:
                process.kill()
        for process in self._started:
            _end(process)

    def run(self, function: Callable[..., None], *args: Any) -> None:
        process = self._take()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, args), process.stdin)
            process.stdin.flush()
            error = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise DeviceError(
                f"The process that built or probed it ended with status {_end(process)}."
            ) from None
        if isinstance(error, DeviceError):
            _end(process)  # A kernel that fails may leave its driver unusable.
        else:
            self._idle.append(process)
        if error:
            raise error

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise DeviceError("The warm-up was stopped.")
            if self._idle:
                return self._idle.pop()
            path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
            self._started.append(process)
            return process


def _end(process: subprocess.Popen[bytes]) -> int:
    """A worker leaves when its input closes."""
    for pipe in (process.stdin, process.stdout):
        with contextlib.suppress(OSError):
            assert pipe
            pipe.close()
    return process.wait()
