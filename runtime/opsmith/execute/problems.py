"""Describes calls of new shapes quickly, by a trace of `describe` on an earlier call of the same kind."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opsmith.core.problem import Problem, View
from opsmith.core.symbols import Trace

from .arrays import DeviceArray
from .call import Call, describe
from .generated import Generated
from .memo import Memo

# A trace costs as much as this many calls of `describe`.
_TRACE_AFTER = 4
_MOST_TRACES = 8


@dataclass
class _Kind:
    traces: tuple[Callable[..., Any], ...] = ()
    misses: int = 0


class Problems:
    def __init__(self, op: Generated) -> None:
        self._op = op
        self._known: Memo[Problem] = Memo()
        self._kinds: Memo[_Kind] = Memo()

    def of(self, call: Call, key: Hashable) -> Problem:
        """As `describe`. `key` is that of `memo.call_key`."""
        return self._known.get(key) or self._known.put(key, self._described(call))

    def _described(self, call: Call) -> Problem:
        parts = _parts(call)
        if parts is None:
            return describe(self._op.signature, call)
        key, views, params = parts
        kind = self._kinds.get(key) or self._kinds.put(key, _Kind())
        for traced in kind.traces:
            if found := traced(views, params):
                return Problem(self._op.signature, *found)
        problem = describe(self._op.signature, call)
        kind.misses += 1
        # Calls that no trace serves are traced less and less often.
        if kind.misses % (_TRACE_AFTER << max(len(kind.traces) - 1, 0)) == 0:
            kind.traces = (self._traced(call, views, params), *kind.traces)[:_MOST_TRACES]
        return problem

    def _traced(self, call: Call, views: list[Any], params: list[Any]) -> Callable[..., Any]:
        trace = Trace("views", "params", exact=True)

        def opened(value: Any, code: str) -> Any:
            if isinstance(value, tuple):
                return tuple(opened(item, f"{code}[{nth}]") for nth, item in enumerate(value))
            if value is None or isinstance(value, bool | str):
                return value
            return trace.atom(value if isinstance(value, float) else int(value), code)

        arrays: dict[str, Any] = {}
        for nth, (name, view) in enumerate(zip(call.inputs | call.out, views)):
            shape, steps, offset = (opened(getattr(view, f), f"views[{nth}].{f}") for f in _PLACEMENT)
            arrays[name] = DeviceArray(None, None, shape, steps, offset, view.dtype)  # type: ignore[arg-type]
        stand_in = replace(
            call,
            inputs={name: arrays[name] for name in call.inputs},
            out={name: arrays[name] for name in call.out},
            params=dict(zip(call.params, opened(tuple(params), "params"))),
        )
        problem = describe(self._op.signature, stand_in)
        return trace.function((problem.sizes, problem.views))


_PLACEMENT = ("shape", "steps", "offset")


def _parts(call: Call) -> tuple[Hashable, list[Any], list[Any]] | None:
    """What calls of one kind share, and the views and params that they need not. None for an unusual call."""
    key: list[Any] = [call.wanted, *call.inputs, *call.out, *call.params]
    views, params = [], []
    for array in (*call.inputs.values(), *call.out.values()):
        if isinstance(array, np.ndarray) and not array.flags.aligned:
            return None
        views.append(View.of(array) if isinstance(array, np.ndarray) else array)
        key += array.dtype, len(array.shape)
    for value in call.params.values():
        value = value.item() if isinstance(value, np.number) else value
        kind = type(value)
        if kind is float or _is_int64(value):
            key.append(kind)
        elif kind in (tuple, list) and all(map(_is_int64, value)):
            value = tuple(value)
            key.append((len(value),))
        elif value is None or kind in (bool, str):
            key.append(repr(value))
        else:
            return None
        params.append(value)
    return tuple(key), views, params


def _is_int64(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63
