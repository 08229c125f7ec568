"""Worker processes that outlive a failing task: one that raises, hangs or crashes fails alone."""

from __future__ import annotations

import multiprocessing
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Self, TypeVar
from unittest import mock

Item = TypeVar("Item")
Result = TypeVar("Result")

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

_environment_lock = threading.Lock()


@dataclass(frozen=True)
class Failure:
    message: str
    details: str = ""


def _serve(connection: Connection, prepare: Callable[[], object] | None) -> None:
    if prepare:
        prepare()
    while True:
        try:
            function, item = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(item), True))
        except Exception as error:
            from opsmith import VerificationError  # Only now, since `prepare` may choose another checkout.

            # A driver's error can leave its context unusable, so that process takes no more tasks.
            healthy = isinstance(error, VerificationError) or not isinstance(error, RuntimeError)
            message = f"{type(error).__name__}: {error}".splitlines()[0]
            connection.send((Failure(message, traceback.format_exc()), healthy))


class Workers:
    """Starts its processes at once, so that `prepare` runs while the caller does other work."""

    def __init__(
        self,
        count: int,
        prepare: Callable[[], object] | None = None,
        environment: dict[str, str] | None = None,
    ) -> None:
        self._count = count
        self._prepare = prepare
        self._environment = environment or {}
        self._processes: dict[Connection, Any] = {}
        self._idle = [self._start() for _ in range(count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for connection in self._processes:
            connection.close()
        deadline = time.monotonic() + 3
        for connection in list(self._processes):
            self._stop(connection, patience=max(deadline - time.monotonic(), 0))

    def renew(self) -> None:
        """Replaces the processes, and so frees all that they hold."""
        self.__exit__()
        self._idle = [self._start() for _ in range(self._count)]

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        seconds_each: float,
        deadline: float = float("inf"),
        share: Callable[[Item], float] = lambda item: 0,
    ) -> Iterator[tuple[Item, Result | Failure]]:
        """Each item with its result, as they come. What is unfinished at `deadline` is left out.

        Items run side by side only while their shares of some resource add up to 1 at most.
        """
        waiting = deque(items)
        busy: dict[Connection, tuple[Item, float]] = {}
        while (waiting or busy) and time.monotonic() < deadline:
            while waiting and len(busy) < self._count:
                if busy and share(waiting[0]) + sum(share(item) for item, _ in busy.values()) > 1:
                    break
                connection = self._take()
                item = waiting.popleft()
                with suppress(ConnectionError):  # A process that has ended is reported below.
                    connection.send((function, item))
                busy[connection] = item, time.monotonic() + seconds_each
            next_limit = min(deadline, *(limit for _, limit in busy.values()))
            ready = wait(list(busy), max(next_limit - time.monotonic(), 0))
            for connection, (item, limit) in list(busy.items()):
                if connection in ready:
                    del busy[connection]
                    yield item, self._receive(connection)
                elif time.monotonic() >= limit:
                    del busy[connection]
                    self._stop(connection)
                    yield item, Failure(f"no result in {seconds_each:g} s")
        for connection in busy:
            self._stop(connection)

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._prepare), daemon=True)
        with _environment_lock, mock.patch.dict(os.environ, self._environment):
            process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _take(self) -> Connection:
        while self._idle:
            connection = self._idle.pop()
            if self._processes[connection].is_alive():
                return connection
            self._stop(connection)
        return self._start()

    def _receive(self, connection: Connection) -> Any:
        try:
            result, healthy = connection.recv()
        except (EOFError, OSError):
            return Failure(f"its process ended with status {self._stop(connection, patience=1)}")
        if healthy:
            self._idle.append(connection)
        else:
            self._stop(connection, patience=1)
        return result

    def _stop(self, connection: Connection, patience: float = 0) -> int | None:
        process = self._processes.pop(connection)
        connection.close()
        process.join(patience)
        process.kill()
        process.join(5)
        status: int | None = process.exitcode
        return status
