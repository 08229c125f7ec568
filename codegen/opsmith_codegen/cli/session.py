"""What a command runs in: its environment, and the exit status that each kind of error ends it with."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import typer

from .terminal import print_json, say

CHECK_FAILED = 1
BAD_INPUT = 2


@contextlib.contextmanager
def session(device: str | None = None, *, as_json: bool = False) -> Iterator[None]:
    """Runs a command's work on a device. What users can put right ends it with a message, not a traceback."""
    from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
    from opsmith_codegen.spec import SpecError

    with environment({} if device is None else {"OPSMITH_DEVICE": device}), warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            yield
        except BrokenPipeError:
            raise  # The reader has gone, as `head` does. Typer then leaves quietly.
        except VerificationError as error:
            stop(str(error), CHECK_FAILED, as_json=as_json)
        except SpecError as error:
            stop(str(error), BAD_INPUT, as_json=as_json, mistakes=error.diagnostics)
        except MemoryError as error:
            stop(f"the host has too little memory for this call: {error}", BAD_INPUT, as_json=as_json)
        except (ArgumentError, DeviceError, IndexError, ImportError, OSError) as error:
            stop(str(error), BAD_INPUT, as_json=as_json)


def stop(message: str, status: int, *, as_json: bool = False, **details: Any) -> NoReturn:
    say(message, colour="red" if status == CHECK_FAILED else None, err=True)
    if as_json:
        print_json({"ok": False, "error": message, **details})
    raise typer.Exit(status)


@contextlib.contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Sets variables, which child processes inherit, for a while."""
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    say(f"warning: {message}", colour="yellow", err=True)
