"""Puts the steps of a plan together: one text, its buffers and its launches."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from opsmith.backend.nvidia import ptx
from opsmith.core.dtypes import Array
from opsmith.core.errors import ArgumentError
from opsmith.core.model import Buffer, symbol
from opsmith.core.views import span
from opsmith.plan import Plan
from opsmith.plan.plan import Step
from opsmith_codegen import ir

from .c import tree, types
from .c.printer import Printer, formatted
from .comment import opening_comment
from .launches import Launch, Memory, Number, Pointer, Standalone
from .stages import is_marked, specialised

# Half of the constant memory that every device has. A table that does not fit is a buffer.
CONSTANT_BYTES = 32 << 10


def standalone(plan: Plan) -> Standalone:
    """Nothing is compiled or run."""
    assembly = _Assembly(plan)
    for step in plan.steps:
        try:
            assembly.add(step)
        except NotImplementedError as error:
            where = f"{step.stage.name} of {plan.problem.signature.name}"
            raise ArgumentError(f"--standalone cannot read the kernels of {where}: found {error}") from None
    used = {
        each.buffer for launch in assembly.launches for each in launch.arguments if isinstance(each, Pointer)
    }
    signature = plan.problem.signature
    found = Standalone(
        signature.name,
        {name: plan.problem.sizes.values[name] for name in signature.param_names},
        plan.device.name.strip(),
        plan.device.options,
        tuple(memory for memory in assembly.buffers if memory.name in used),
        tuple(assembly.launches),
        tuple(dict.fromkeys(assembly.edits)),
        assembly.needs_edits,
    )
    return replace(found, source="\n\n".join([opening_comment(found, plan.problem), *assembly.code()]) + "\n")


class _Assembly:
    def __init__(self, plan: Plan) -> None:
        self.buffers: list[Memory] = []
        self.launches: list[Launch] = []
        self.edits: list[ptx.Edit] = []
        self.needs_edits = False
        self._plan = plan
        self._printer = Printer()
        self._pragmas: list[str] = []
        self._paragraphs: list[str] = []
        self._helpers: dict[str, str] = {}  # the name of each text, so that stages share it
        self._bound: dict[Buffer, str] = {}  # the memory that a kernel's parameter gets
        self._memory_names = ir.Names()
        self._constant_bytes = 0
        for name, view in plan.problem.views.items():
            before, length = span(view.shape, view.steps)
            nbytes = (view.offset - before + length) * view.dtype.itemsize if length else 0
            role: Literal["input", "output"] = "input" if name in plan.problem.inputs else "output"
            memory = Memory("", role, nbytes, name, view.dtype.name, view.shape, view.steps, view.offset)
            self._allocate(Buffer(role, name), memory)

    def code(self) -> list[str]:
        if not self.launches:
            return []
        heads = ["\n".join(dict.fromkeys(self._pragmas)), "\n".join(self._printer.typedefs)]
        return [*filter(None, heads), formatted("\n\n".join(self._paragraphs)).strip()]

    def add(self, step: Step) -> None:
        self._bind(step)
        if not any(launch.groups for launch in step.launches):
            return
        program = specialised(step)
        self._pragmas += program.pragmas
        self.needs_edits |= any(map(is_marked, program.functions))
        functions = list(program.functions)
        for buffer, table in step.tables.items():
            functions = self._with_constant(functions, step, buffer, table)

        stem = symbol(self._plan.problem.signature.name) + f"_{step.stage.name}" * (len(self._plan.steps) > 1)
        names: dict[str, str] = {}
        for function in functions:
            if function.is_kernel:
                names[function.name] = self._write(function, f"{stem}_{function.name}", names)
                continue
            text = self._printer.function(function, "helper", names)
            if text not in self._helpers:
                self._helpers[text] = self._write(function, function.name, names)
            names[function.name] = self._helpers[text]

        kernels = {function.name: function for function in functions if function.is_kernel}
        for launch in step.launches:
            if kernel := kernels.get(launch.kernel):
                arguments = tuple(self._argument(param, step) for param in kernel.params)
                size = launch.group_size
                self.launches.append(Launch(names[kernel.name], arguments, launch.groups * size, size))
        entries = {f".entry {name}(": f".entry {names[name]}(" for name in kernels}
        self.edits += [
            edit._replace(after=entries.get(edit.after, edit.after)) for edit in ptx.edits(step.source)
        ]

    def _write(self, function: tree.Function, name: str, callees: dict[str, str]) -> str:
        name = self._printer.claim(name)
        self._paragraphs.append(self._printer.function(function, name, callees))
        return name

    def _bind(self, step: Step) -> None:
        """Gives the step's buffers their memory, as a plan does when it runs."""
        own = {buffer: Memory("", "scratch", nbytes) for buffer, nbytes in step.workspace.items()}
        for buffer, table in step.tables.items():
            values = tuple(table.ravel().tolist())
            own[buffer] = Memory("", "table", table.nbytes, dtype=table.dtype.name, values=values)
        if step.stage.checks != "none":
            numbered = enumerate(step.stage.buffers, 1)
            codes = {code: buffer.tensor for code, buffer in numbered if buffer in step.stage.indexed}
            own[Buffer("fault")] = Memory("", "flag", 4, dtype="int32", values=(0,), codes=codes)
        for buffer, memory in own.items():
            self._allocate(buffer, memory, f"{step.stage.name}_" * (buffer in self._bound))
        for value, source in step.borrowed.items():
            self._bound[Buffer("scratch", value)] = self._bound[Buffer("input", source)]

    def _allocate(self, buffer: Buffer, memory: Memory, prefix: str = "") -> None:
        self._bound[buffer] = self._memory_names.fresh(prefix + buffer.name)
        self.buffers.append(replace(memory, name=self._bound[buffer]))

    def _argument(self, param: tree.Var, step: Step) -> Pointer | Number:
        if isinstance(param.type, types.Pointer):
            buffer = next(each for each in step.stage.buffers if each.name == param.name)
            return Pointer(param.name, self._bound.get(buffer))
        value = step.arguments[param.name]
        formulas = {scalar.name: scalar.text for scalar in step.stage.scalars}
        return Number(
            param.name, value.dtype.name, float(value), formulas[param.name.rpartition("_value")[0]]
        )

    def _with_constant(
        self, functions: list[tree.Function], step: Step, buffer: Buffer, table: Array
    ) -> list[tree.Function]:
        """Moves a table into the text, if it fits and is only looked up."""
        params = [param for each in functions for param in each.params if param.name == buffer.name]
        nodes = [node for function in functions for statement in function.body for node in statement.walk()]
        lookups = sum(isinstance(node, tree.Index) and node.base in params for node in nodes)
        passed_on = lookups < sum(node in params for node in nodes if isinstance(node, tree.Var))
        if not params or passed_on or self._constant_bytes + table.nbytes > CONSTANT_BYTES:
            return functions
        self._constant_bytes += table.nbytes
        assert isinstance(params[0].type, types.Pointer)
        type = types.Array(params[0].type.to, table.size)
        constant = tree.Var(self._printer.claim(f"{step.stage.name}_{buffer.name}"), type)
        head = self._printer.declarator(type, constant.name, frozenset({"constant"}))
        self._paragraphs.append(f"{head} = {{{', '.join(map(str, table.ravel().tolist()))}}};")
        return [
            tree.substituted(
                replace(function, params=tuple(each for each in function.params if each not in params)),
                dict.fromkeys(params, constant),
            )
            for function in functions
        ]
