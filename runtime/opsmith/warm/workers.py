"""Processes that compile and probe, and so fill the disk cache."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from opsmith.backend.devices import current_device
from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
from opsmith.core.problem import Problem
from opsmith.core.processes import Ended, Worker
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


def _error_of(function: Callable[..., None], *args: Any) -> Exception | None:
    warnings.simplefilter("ignore")  # The caller meets the same ones.
    try:
        function(*args)
    except ERRORS as error:
        return error
    return None


class Workers:
    """Starts a process whenever a thread has a task and none is idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: list[Worker] = []
        self._idle: list[Worker] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
        for worker in self._started:
            if worker not in self._idle:
                worker.kill()
        for worker in self._started:
            worker.end()

    def run(self, function: Callable[..., None], *args: Any) -> None:
        worker = self._take()
        try:
            error = worker.call(_error_of, function, *args)
        except Ended as end:
            raise DeviceError(
                f"The process that built or probed it ended with status {end.status}."
            ) from None
        if isinstance(error, DeviceError):
            worker.end()  # A kernel that fails may leave its driver unusable.
        else:
            self._idle.append(worker)
        if error:
            raise error

    def _take(self) -> Worker:
        with self._lock:
            if self._closed:
                raise DeviceError("The warm-up was stopped.")
            if self._idle:
                return self._idle.pop()
            self._started.append(Worker({"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}))
            return self._started[-1]
