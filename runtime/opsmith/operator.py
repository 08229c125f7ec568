"""The callable that a generated package exports."""

from __future__ import annotations

import importlib
import inspect
import os
import warnings
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from . import model
from .arrays import DeviceArray, empty
from .call import Call, describe, make_call, sort_arguments
from .device import Device
from .dtypes import Array
from .errors import ArgumentError, InconclusiveWarning, VerificationError
from .memo import Memo, call_key
from .plan import Plan, Policy, make_plan, policy
from .problem import Problem
from .reference import run_reference
from .staging import Staged, on_host
from .verify.check import judge
from .verify.probe import ensure_verified
from .verify.report import Report

_MODES = ("first", "always", "off")


class Operator:
    """Runs an operator's kernels. Inputs go in the spec's order or by name, and params by name."""

    def __init__(self, definition: Mapping[str, Any], file: str) -> None:
        model.check_format(definition)
        self._data = definition
        self.name: str = definition["signature"]["name"]
        self.folder = Path(os.path.abspath(file)).parent
        self._problems: Memo[Problem] = Memo()
        self._plans: Memo[Plan] = Memo()

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.call(*sort_arguments(self.signature, args, kwargs))

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        """The NumPy half, in float64. It needs no device, and leaves `out` alone."""
        call = make_call(self.signature, *sort_arguments(self.signature, args, kwargs))
        problem = describe(self.signature, call)
        inputs = on_host(call.inputs, problem)
        results = run_reference(self.reference_function, self.signature, problem.sizes, inputs, call.wanted)
        return _packed(call, [results[name] for name in call.wanted])

    def verify(self, /, *args: Any, **kwargs: Any) -> Report:
        """Runs both halves on this data, and changes none of it.

        With `against=function`, both are also held to what that function returns for the same arguments.
        """
        oracle = kwargs.pop(self.signature.against, None)
        if oracle is not None and not callable(oracle):
            raise ArgumentError(f"{self.signature.against}: expected a function, got {type(oracle).__name__}")
        call = make_call(self.signature, *sort_arguments(self.signature, args, kwargs))
        problem = describe(self.signature, call)
        stand_ins = {
            name: empty(array.device, array.shape, array.dtype, array.steps)
            if isinstance(array, DeviceArray)
            else array
            for name, array in call.out.items()
        }
        staged = self._stage(replace(call, out=stand_ins), problem)
        plan = self.plan(staged.problem, staged.device, policy.current.get())
        arguments = {name: value for name, value in kwargs.items() if name not in ("outputs", "out")}
        against = None if oracle is None else lambda: self._named(call, oracle(*args, **arguments))
        return self._judged(plan, staged, on_host(call.inputs, problem), against)

    @cached_property
    def definition(self) -> model.Definition:
        return model.load(self._data)

    @cached_property
    def signature(self) -> model.Signature:
        return self.definition.signature

    @cached_property
    def __signature__(self) -> inspect.Signature:
        """For `help`. A param's default is shown as None, which selects it."""
        parameter = inspect.Parameter
        inputs = [
            parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=None)
            for name in self.signature.input_names
        ]
        keywords = [*self.signature.param_names, "outputs", "out"]
        return inspect.Signature(
            inputs + [parameter(name, parameter.KEYWORD_ONLY, default=None) for name in keywords]
        )

    @cached_property
    def reference_function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = importlib.import_module(".reference", type(self).__module__).reference
        return function

    @cached_property
    def reference_source(self) -> str:
        return (self.folder / "reference.py").read_text("utf-8")

    def plan(self, problem: Problem, device: Device, policy: Policy = policy.DEFAULT) -> Plan:
        return make_plan(self.definition, self.folder, problem, device, policy)

    def call(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any], outputs: Any = None, out: Any = None
    ) -> Any:
        mode = os.environ.get("OPSMITH_VERIFY") or "first"
        if mode not in _MODES:
            raise ArgumentError(f"OPSMITH_VERIFY: expected {', '.join(_MODES)}, got {mode!r}")
        call = make_call(self.signature, inputs, params, outputs, out)
        key = call_key(call)
        problem = self._problems.get(key) or self._problems.put(key, describe(self.signature, call))
        saved = (
            {name: array.copy() for name, array in on_host(call.inputs, problem).items()}
            if mode == "always"
            else {}
        )
        staged = self._stage(call, problem)

        rules = policy.current.get()
        plan_key = key and (
            key,
            staged.device,
            staged.problem.aliased,
            *staged.problem.views.values(),
            rules,
            mode,
        )
        plan = self._plans.get(plan_key)
        if plan is None or plan.is_stale():
            plan = self.plan(staged.problem, staged.device, rules)
            if mode == "first":
                ensure_verified(self, plan)
            self._plans.put(plan_key, plan)
        if mode == "always":
            _enforce(self._judged(plan, staged, saved))
        else:
            plan.run(staged.arrays)
        return _packed(call, staged.results())

    def _stage(self, call: Call, problem: Problem) -> Staged:
        # GPU plans load aligned words, and a borrowed array is aligned only to its elements.
        rules = policy.current.get()
        return Staged(self.definition, call, problem, borrow=rules.target != "gpu" and not rules.choices)

    def _judged(
        self,
        plan: Plan,
        staged: Staged,
        inputs: Mapping[str, Array],
        against: Callable[[], Mapping[str, Any]] | None = None,
    ) -> Report:
        plan.run(staged.arrays)
        results = on_host({name: staged.arrays[name] for name in staged.call.wanted}, staged.problem)
        return judge(self, plan, inputs, results, against)

    def _named(self, call: Call, result: Any) -> Mapping[str, Any]:
        """An oracle's results by name. A tuple lists the outputs asked for, or all of them."""
        if isinstance(result, Mapping):
            return result
        values = result if isinstance(result, tuple) else (result,)
        return dict(
            zip(call.wanted if len(values) <= len(call.wanted) else self.signature.output_names, values)
        )


def _enforce(report: Report) -> None:
    if report.verdict == "fail":
        raise VerificationError(f"a kernel disagrees with its reference on this call's data\n{report}")
    if not report.ok:
        warnings.warn(f"this call could not be verified\n{report}", InconclusiveWarning, stacklevel=4)


def _packed(call: Call, results: Sequence[Any]) -> Any:
    return results[0] if call.single else _outputs_type(call.wanted)._make(results)


@cache
def _outputs_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Outputs", names, rename=True)
