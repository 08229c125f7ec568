"""The callable that a generated package exports."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

from .backend.base import Device
from .core import chains, dtypes, environment
from .core.errors import ArgumentError
from .core.overloads import Overloads
from .core.problem import Problem
from .core.reference import run_reference
from .dispatch import Dispatcher
from .execute import capturing
from .execute.arrays import DeviceArray, faults_in, note_write
from .execute.call import Call, describe, given_names, make_call, own_keyword, sort_arguments
from .execute.generated import Generated
from .execute.host_arrays import dtype_name
from .execute.memo import Memo, call_key
from .execute.prepared import Prepared
from .execute.staging import Staged, on_host
from .plan import Plan, policy
from .plan.marks import size_names
from .tune import tuner
from .tune.result import Tuning
from .verify.calls import check_call, enforce
from .verify.report import Report


class Operator(Generated):
    """Runs an operator's kernels. Inputs go in the spec's order or by name, and params by name."""

    def __init__(self, definition: Mapping[str, Any], file: str) -> None:
        super().__init__(definition, file)
        self._dispatcher = Dispatcher(self)
        self._prepared: Memo[Prepared] = Memo()

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        key, arrays = call_key(args, kwargs)
        prepared = self._prepared.get(key)
        if prepared is not None and prepared.is_current():
            return prepared.run(arrays)
        return self._call(args, kwargs, key)

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        """The NumPy half, in float64. It needs no device, and leaves `out` alone."""
        if tensors := self._operands(args, kwargs):
            return chains.joined(self.reference, tensors, kwargs)
        op, kwargs = self.overload_for(args, kwargs)
        if op is not self:
            return op.reference(*args, **kwargs)
        call = self._sorted(args, kwargs)
        problem = describe(self.signature, call)
        inputs = on_host(call.inputs, problem)
        results = run_reference(self.reference_function, self.signature, problem.sizes, inputs, call.wanted)
        return call.packed(
            [dtypes.saturated(results[name], problem.views[name].dtype) for name in call.wanted]
        )

    def verify(self, /, *args: Any, **kwargs: Any) -> Report:
        """Runs both halves on this data, and changes none of it.

        With `against=function`, both are also held to what that function returns for the same arguments.
        """
        oracle = kwargs.pop(self.signature.against, None)
        if tensors := self._operands(args, kwargs):
            return self._verify_chain(tensors, args, kwargs, oracle)
        op, kwargs = self.overload_for(args, kwargs)
        if op is not self:
            return op.verify(*args, **kwargs, **{op.signature.against: oracle})
        if oracle is not None and not callable(oracle):
            raise ArgumentError(f"{self.signature.against}: expected a function, got {type(oracle).__name__}")
        call = self._sorted(args, kwargs)
        staged = Staged(self.definition, call, describe(self.signature, call), policy.current.get())
        plan = self.current_plan(staged.problem, staged.device)
        arguments = {name: value for name, value in kwargs.items() if name not in ("outputs", "out")}
        against = None if oracle is None else lambda: oracle(*args, **arguments)
        return check_call(self, plan, staged, against)

    def tune(self, /, *args: Any, **kwargs: Any) -> Tuning:
        """Finds the fastest plan for calls like this one, and saves it for them. It changes no argument.

        `budget=` is about how many seconds that takes, and `progress=` is called with each trial.
        """
        budget = kwargs.pop(own_keyword(self.signature, "budget"), tuner.BUDGET_SECONDS)
        progress = kwargs.pop(own_keyword(self.signature, "progress"), None)
        tuner.check_options(budget, progress)
        op, kwargs = self.overload_for(args, kwargs)
        call = op._sorted(args, kwargs)
        staged = Staged(op.definition, call, describe(op.signature, call), policy.DEFAULT)
        return tuner.tune(op, staged, float(budget), progress)

    def vary(self, /, *dims: str, multiple_of: int = 1) -> Operator:
        """Declares dims whose lengths change, so that the first call builds programs for other lengths too.

        `"H"` names all the axes of a group, and `"H[0]"` one. The gradient and the overloads follow.
        Returns the operator.
        """
        if self._dispatcher.vary(dims, multiple_of):
            self._prepared = Memo()
            if self.gradient:
                self.gradient.vary(*dims, multiple_of=multiple_of)
            for overload in self.overloads:
                known = size_names(overload.definition)
                if shared := [dim for dim in dims if dim.partition("[")[0] in known]:
                    overload.vary(*shared, multiple_of=multiple_of)
        return self

    @property
    def varied(self) -> Mapping[str, int]:
        """Each dim that `vary` has declared, with its `multiple_of`."""
        return self._dispatcher.varied

    @cached_property
    def __signature__(self) -> inspect.Signature:
        """For `help`. A param's default is shown as None, which selects it."""
        parameter = inspect.Parameter
        inputs = [
            parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=None)
            for name in self.signature.input_names
        ]
        params = (name for op in (self, *self.overloads) for name in op.signature.param_names)
        keywords = [name for name in dict.fromkeys(params) if name not in self.signature.tensors]
        keywords += ["outputs", "out"]
        return inspect.Signature(
            inputs + [parameter(name, parameter.KEYWORD_ONLY, default=None) for name in keywords]
        )

    @cached_property
    def gradient(self) -> Operator | None:
        """The operator that the spec's `gradient:` generates."""
        derived = self.signature.gradient
        return self.sibling(derived.operator) if derived else None

    @cached_property
    def overloads(self) -> tuple[Operator, ...]:
        """The operators that the spec's `overloads:` generates."""
        return tuple(map(self.sibling, self.signature.overloads))

    @cached_property
    def _family(self) -> Overloads:
        return Overloads([op.signature for op in (self, *self.overloads)])

    def overload_for(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Operator, dict[str, Any]]:
        """The operator that takes a call, and the keywords to give it."""
        if not self.signature.overloads:
            return self, kwargs
        number, given = self._family.choose(args, kwargs, dtype_name)
        return (self, *self.overloads)[number], given

    def current_plan(self, problem: Problem, device: Device) -> Plan:
        """The plan that a call would use now: forced, tuned, for lengths that vary, or the default."""
        return self._dispatcher.current_plan(problem, device)

    def prepare(self, call: Call) -> Prepared | None:
        """Checks, plans and verifies a call on device arrays, for a caller that makes its outputs itself."""
        return self._dispatcher.prepare(call, [*call.inputs, *call.out], None)

    def tuning_file(self) -> str:
        return self._dispatcher.tuning_file()

    def call(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any], outputs: Any = None, out: Any = None
    ) -> Any:
        return self(**inputs, **params, outputs=outputs, out=out)

    def _operands(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        return chains.operands(self.signature.input_names, args, kwargs) if self.signature.associative else ()

    def _verify_chain(
        self, tensors: Sequence[Any], args: Sequence[Any], kwargs: dict[str, Any], oracle: Any
    ) -> Report:
        """The report of the first pair that does not pass, else of the last. The oracle gets `args`."""
        if len(tensors) == 1:
            raise ArgumentError(f"{self.name}: a list of one tensor runs no kernel, so has nothing to verify")
        reports = []

        def join(*pair: Any, **params: Any) -> Any:
            reports.append(self.verify(*pair, **params))
            return self.reference(*pair, **params)

        against = (lambda *_, **params: oracle(*args, **params)) if callable(oracle) else oracle
        last = self.verify(
            *chains.halves(join, tensors, kwargs), **kwargs, **{self.signature.against: against}
        )
        return next((report for report in reports if not report.ok), last)

    def _sorted(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        return make_call(self.signature, *sort_arguments(self.signature, args, kwargs))

    def _call(self, args: Sequence[Any], kwargs: dict[str, Any], key: Hashable) -> Any:
        """The whole way from arguments to results. A call on device arrays leaves a short one behind."""
        if tensors := self._operands(args, kwargs):
            return chains.joined(self, tensors, kwargs)
        op, kwargs = self.overload_for(args, kwargs)
        if op is not self:
            return op(*args, **kwargs)
        call = self._sorted(args, kwargs)
        if capturing.current.get():
            _check_replayable(call)
        if call.foreign or call.foreign_out:
            return self._call_foreign(call)
        given = given_names(self.signature, call, args, kwargs)
        if prepared := self._dispatcher.prepare(call, given, key):
            arrays: Any = call.inputs | call.out
            return self._prepared.put(key, prepared).run([arrays[name] for name in given])
        mode = environment.verify_mode()
        staged = Staged(self.definition, call, self._dispatcher.problem(call, key), policy.current.get())
        # A call that fails must leave an `out` in host memory as it was.
        may_defer = mode != "always" and all(isinstance(x, DeviceArray) for x in call.out.values())
        plan, _ = self._dispatcher.plan(staged.problem, staged.device, may_defer=may_defer)

        if mode == "always":
            self._run_checked(plan, staged)
        else:
            staged.run(plan)
        return call.packed(staged.results())

    def _run_checked(self, plan: Plan, staged: Staged) -> None:
        with capturing.paused():
            enforce(check_call(self, plan, staged))
        if staged.call.out or capturing.current.get():
            staged.run(plan)

    def _call_foreign(self, call: Call) -> Any:
        """Runs on views of other libraries' arrays, and returns arrays of their kind."""
        own, out, foreign = dict(call.foreign_out), dict(call.out), call.foreign
        if foreign and len(out) < len(call.wanted):
            key, _ = call_key((), {**call.inputs, **call.params, "outputs": call.wanted, "out": call.out})
            problem = self._dispatcher.problem(call, key)
            for name in call.wanted:
                if name not in out and (array := foreign.new_output(name, problem.views[name])) is not None:
                    own[name] = array
                    out[name] = DeviceArray.over(foreign.device, *foreign.places[name])
        results = self.call(call.inputs, call.params, call.wanted, out)
        if foreign:
            written = own.keys() & foreign.places.keys()
            for name in written:
                faults = faults_in(results[call.wanted.index(name)])
                if isinstance(own[name], DeviceArray):
                    note_write(own[name], faults)
                elif faults:
                    with foreign.device.lock:
                        foreign.device.flags.publish(faults)
            foreign.release(written)
        return call.packed([own.get(name, result) for name, result in zip(call.wanted, results)])


def _check_replayable(call: Call) -> None:
    if call.foreign or call.foreign_out:
        capturing.refuse("wait for another library's arrays")
    for name, array in (call.inputs | call.out).items():
        if not isinstance(array, DeviceArray):
            capturing.refuse(f"send {name} to the device")
