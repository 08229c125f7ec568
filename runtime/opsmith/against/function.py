"""Someone else's function, kept in a process of its own, where it may crash or hang."""

from __future__ import annotations

import inspect
import os
import pickle
import re
import signal
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import cloudpickle

from opsmith.core.errors import ArgumentError
from opsmith.core.processes import Ended, Worker

from . import worker
from .options import Options
from .worker import Answer, Request

_CALLS_TO_LOAD = 5  # Loading may take as long as this many calls, since a file may compile its kernels then.
_PRINTED_BYTES = 3000
_OWN_FRAMES = re.compile(
    r'^  File ".*opsmith.(against|core).*\n?|^  File "<string>".*\n?|^Extension modules: .*', re.M
)


class Function:
    def __init__(self, function: Callable[..., Any] | str, options: Options) -> None:
        """Takes a callable or FILE.py:FUNCTION, and loads nothing yet."""
        self.options = options
        self.starts = 0
        self.hung = False  # whether the last call did
        self._worker: Worker | None = None
        self._source: tuple[Path, str] | bytes
        if isinstance(function, str):
            self._source = _file_and_name(function)
            self.address: str | None = function  # for commands
            self.name = f"`{self._source[1]}`"
        else:
            self._source, self.address = _pickled(function), _address_of(function)
            self.name = f"`{getattr(function, '__name__', type(function).__name__)}`"

    def __enter__(self) -> Self:
        self.load()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def load(self) -> None:
        """Raises `ArgumentError` if it cannot be loaded."""
        if self._worker:
            return
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._worker = Worker({"PYTHONUNBUFFERED": "1"}, self._log)
        self.starts += 1
        seconds = self.options.timeout * _CALLS_TO_LOAD
        try:
            error = self._call(seconds, worker.load, self._source, self.options.torch)
        except _Lost as lost:
            error = str(lost)
        if error:
            self.close()
            gap = "\n" if "\n" in error else " "
            raise ArgumentError(f"cannot load {self.address or self.name}:{gap}{error}")

    def close(self) -> None:
        if self._worker:
            self._worker.kill()
            self._worker.end()
            self._log.close()
        self._worker = None

    def run(self, request: Request) -> Answer:
        return self._answer(worker.run, request)

    def time(self, request: Request, copies: int, seconds: float) -> Answer:
        return self._answer(worker.time, request, copies, seconds)

    def printed(self) -> str:
        """The end of what the last call printed."""
        if self._log.closed:
            return ""
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _PRINTED_BYTES, 0))
        return _OWN_FRAMES.sub("", self._log.read().decode(errors="replace")).rstrip()

    def _answer(self, task: Callable[..., Answer], *args: Any) -> Answer:
        self.load()
        try:
            answer: Answer = self._call(self.options.timeout, task, *args)
        except _Lost as lost:
            answer = Answer(error=str(lost), usable=False)
        if not answer.usable:
            self.close()
        return answer

    def _call(self, seconds: float, task: Callable[..., Any], *args: Any) -> Any:
        assert self._worker
        self._log.truncate(self._log.seek(0))
        self.hung, started = False, time.monotonic()
        try:
            return self._worker.call(task, *args, seconds=seconds)
        except Ended as end:
            self.hung = time.monotonic() - started >= seconds
            how = f"hung: it took over {seconds:g} s (see --timeout)" if self.hung else _crash(end.status)
            raise _Lost(f"it {how}\n{textwrap.indent(self.printed(), '  ')}".rstrip()) from None


class _Lost(Exception):
    """The process has ended."""


def _crash(status: int) -> str:
    return (
        f"crashed: {signal.strsignal(-status)}" if status < 0 else f"ended its process with status {status}"
    )


def _file_and_name(address: str) -> tuple[Path, str]:
    file, _, name = address.rpartition(":")
    if not file or not all(part.isidentifier() for part in name.split(".")):
        raise ArgumentError(f"against: expected FILE.py:FUNCTION, got {address!r}")
    path = Path(os.path.expanduser(file.removesuffix(":")))  # pytest's `::` is taken too
    if not path.is_file():
        raise ArgumentError(f"cannot load {address}: there is no file {path}")
    return path.resolve(), name


def _pickled(function: Callable[..., Any]) -> bytes:
    if not callable(function):
        raise ArgumentError(
            f"against: expected a function or FILE.py:FUNCTION, got {type(function).__name__}"
        )
    try:
        return bytes(cloudpickle.dumps(function))
    except (TypeError, ValueError, pickle.PicklingError) as error:
        raise ArgumentError(
            f"the function cannot be sent to a process of its own ({error}): define it at the top of a file"
        ) from None


def _address_of(function: Callable[..., Any]) -> str | None:
    if inspect.isfunction(function) and function.__globals__.get(function.__name__) is function:
        file = function.__globals__.get("__file__")
        return file and f"{file}:{function.__name__}"
    return None
