"""The constants and types that the runtime puts before a kernel file, and the arguments that go with them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opsmith.core import dtypes
from opsmith.core.dtypes import DType
from opsmith.core.expressions import evaluate, names_in
from opsmith.core.model import Buffer, Scalar, symbol
from opsmith.core.symbols import common_factor, is_symbol, typical

from .nest import Loop, Nest, runs
from .policy import Choice

_TYPES = {"float32": "float", "float64": "double", "int64": "long", "uint32": "uint", "uint64": "ulong"}

# Loops within an element are unrolled up to this many turns.
FEW_TURNS = 32

# Divides by an argument with a multiplication, as a compiler does for a literal. A GPU has no divider.
_QUOTIENT = "((index_t)((((ulong)(index_t)(x) * (factor) >> 32) + (index_t)(x)) >> (shift)))"


class Prelude:
    """Collects macros. A size in one is a literal, or a field of the kernels' last argument."""

    def __init__(self, nest: Nest, choice: Choice) -> None:
        self.nest = nest
        self.choice = choice
        self.index_type: DType = np.dtype(np.uint64 if choice.wide else np.uint32)
        self._lines: list[str] = []
        self._fields: dict[str, tuple[DType, Any]] = {}
        self._divisors: dict[str, int] = {}
        self._has_open_sizes = False  # whether a size in a statement is an argument only because it varies
        self._in_units = False

    def define(self, **macros: object) -> None:
        for name, value in macros.items():
            self.macro(name, int(value) if isinstance(value, bool) else value)

    def macro(self, head: str, body: object) -> None:
        self._lines.append(f"#define {head} {body}".rstrip())

    def argument(self, name: str, value: int) -> str:
        return self._field(name, self.index_type, self._wrapped(value))

    def size(self, name: str, value: int) -> str:
        """A literal in a large call, unless it varies, and else an argument."""
        if self.choice.literal and not is_symbol(value):
            return f"{self._wrapped(value)}{'ul' if self.choice.wide else 'u'}"
        return self.argument(name, value)

    def quotient(self, number: str, name: str, divisor: int) -> str:
        if not self._multiplies(divisor):
            return f"{number} / {self.size(name, divisor)}"
        if not self._divisors:
            self.macro("QUOTIENT(x, factor, shift)", _QUOTIENT)
        # Equal divisors share their fields, so that the compiler sees equal quotients.
        name = next((other for other, value in self._divisors.items() if value == divisor), name)
        self._divisors[name] = divisor
        shift = (divisor - 1).bit_length()
        factor = self.argument(f"{name}_factor", ((1 << shift) - divisor << 32) // divisor + 1)
        return f"QUOTIENT({number}, {factor}, {self.argument(f'{name}_shift', shift)})"

    def remainder(self, number: str, name: str, divisor: int) -> str:
        if not self._multiplies(divisor):
            return f"{number} % {self.size(name, divisor)}"
        return f"({number} - {self.quotient(number, name, divisor)} * {self.size(name, divisor)})"

    def terms(
        self, stem: str, roles: Mapping[str, Sequence[Loop]], step_of: Callable[[Loop], int]
    ) -> list[str]:
        """An offset as a sum over the flat positions named in `roles`."""
        terms = []
        for role, loops in roles.items():
            for run in runs(loops, step_of):
                if not run.step:
                    continue
                term = f"({role})"
                if run.start:
                    term = self.quotient(term, f"{role}_inside{run.start}", run.divisor)
                if run.stop < len(loops):
                    term = self.remainder(term, f"{role}_length{run.start}to{run.stop}", run.length)
                if run.step != 1:
                    term += " * " + self.size(f"{stem}_{role}{run.start}", run.step)
                terms.append(term)
        return terms

    def offset(self, head: str, terms: Sequence[str]) -> None:
        self.macro(head, f"((index_t)({' + '.join(terms) or '0'}))")

    def table(self, head: str, selector: str, entries: Sequence[str]) -> None:
        """A macro that picks one entry by a constant."""
        cases = [f"({selector}) == {position} ? {entry} : " for position, entry in enumerate(entries[:-1])]
        self.macro(head, f"({''.join(cases)}{entries[-1] if entries else 1})")

    def common(self, effort: int, nvidia: int) -> None:
        """What every schedule needs."""
        nest, choice, problem = self.nest, self.choice, self.nest.problem
        stage = nest.stage
        self.define(DOUBLE=problem.acc == dtypes.FLOAT64, GPU=choice.target == "gpu", GROUP=choice.group)
        self.define(EFFORT=effort, NVIDIA=nvidia, RESTRICT="" if problem.aliased else "restrict")
        self.define(WIDE_OFFSETS=choice.wide)
        # Other GPUs would load a unit for each of its elements. A CPU runs GPU plans as tests.
        self._in_units = choice.target == "gpu" and bool(nvidia or not effort)
        for value in stage.values:
            self.define(**{f"{value.symbol}_NEED": value in nest.values})
        for group in stage.groups:
            self.macro(f"{symbol(group)}_RANK", len(problem.sizes.extents(group)))
        for scalar in stage.scalars:
            self._scalar(scalar)
        for buffer in stage.buffers:
            layout = nest.layouts.get(buffer)
            if buffer.role in ("input", "output", "scratch"):
                self.macro(f"{buffer.name}_TYPE", dtypes.TOKENS[layout.dtype if layout else problem.acc])
                self.macro(f"{buffer.name}_GIVEN", int(layout is not None))
            if buffer in stage.indexed:
                # A computed position counts from the start of its dim, and not from that of a slice.
                base = layout.base - nest.skipped(buffer, layout) if layout else 0
                field = f"{buffer.name}_{'start' if nest.slice else 'base'}"
                self.macro(f"{buffer.name}_BASE", self.argument(field, base))
                self._define_steps(buffer, base)

    def unit(self, buffer: Buffer, base: int) -> int:
        """How many elements one aligned load may bring, whichever of them is wanted."""
        nest, layout = self.nest, self.nest.layouts.get(buffer)
        if not (layout and self._in_units and self.choice.literal) or nest.slice or self._has_open_sizes:
            return 1
        extents = map(nest.problem.sizes.extents, nest.dims_of(buffer))
        long = [axis for each in zip(extents, layout.steps) for axis in zip(*each) if axis[0] != 1]
        if [step for _, step in long].count(1) != 1:
            return 1
        spans = (length if step == 1 else step for length, step in long)
        return common_factor(16 // layout.dtype.itemsize, base, *spans)

    def _define_steps(self, buffer: Buffer, base: int) -> None:
        """Those of a buffer that is read at computed indices, and the UNIT of `places.h`."""
        nest, layout = self.nest, self.nest.layouts.get(buffer)
        sizes, dims, unit = nest.problem.sizes, nest.dims_of(buffer), self.unit(buffer, base)
        steps = layout.steps if layout else ((),) * len(dims)
        if unit > 1:  # No other axis may seem to lie along memory.
            axes = (zip(sizes.extents(dim), along) for dim, along in zip(dims, steps))
            steps = tuple(tuple(0 if length == 1 else step for length, step in each) for each in axes)
        self.macro(f"{buffer.name}_UNIT", unit)
        if self.choice.target == "cpu":
            filled = self.choice.literal and layout and not nest.stage.gathers and sizes.count(*dims) > 0
            self.define(**{f"{buffer.name}_HAS_FIRST": bool(filled)})
        for slot, along in enumerate(steps):
            entries = [self.size(f"{buffer.name}_step{slot}x{axis}", step) for axis, step in enumerate(along)]
            self.table(f"{buffer.name}_STEP{slot}(axis)", "axis", entries)

    def vectors(self) -> None:
        choice = self.choice
        self.define(LANES=choice.lanes, STEPS=choice.steps, TEAM=choice.team, TEAMS=choice.teams)
        self.define(LOOPED_LANES=choice.looped, STOWED=choice.stowed)

    def text(self) -> str:
        acc = _TYPES[self.nest.problem.acc.name]
        lines = ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] if acc == "double" else []
        lines.append(f"typedef {'long' if self.choice.wide else 'int'} short_t;")
        lines += [f"typedef {acc} acc_t;", f"typedef {_TYPES[self.index_type.name]} index_t;"]
        fields = [f"    {_TYPES[dtype.name]} {name};" for name, (dtype, _) in self.fields().items()]
        return "\n".join([*lines, "typedef struct {", *fields, "} args_t;", *self._lines, ""])

    def fields(self) -> dict[str, tuple[DType, Any]]:
        """Wide fields first, and a whole number of 8 bytes: then no compiler adds padding."""
        fields = dict(sorted(self._fields.items(), key=lambda field: -field[1][0].itemsize))
        if sum(dtype.itemsize for dtype, _ in fields.values()) % 8:
            fields["padding"] = np.dtype(np.uint32), 0
        return fields

    def arguments(self) -> dict[str, np.generic]:
        with np.errstate(over="ignore"):
            return {name: dtype.type(typical(value)) for name, (dtype, value) in self.fields().items()}

    def _multiplies(self, divisor: int) -> bool:
        return is_symbol(divisor) and self.choice.literal and not self.choice.wide

    def _wrapped(self, value: int) -> int:
        return value % (1 << 8 * self.index_type.itemsize)

    def _field(self, name: str, dtype: DType, value: Any) -> str:
        self._fields[name] = dtype, value
        return f"args.{name}"

    def _scalar(self, scalar: Scalar) -> None:
        whole = self.nest.slice.whole if self.nest.slice else self.nest.problem
        value = evaluate(scalar.text, whole.sizes.values)
        if not scalar.group:
            text = self._scalar_value(scalar, f"{scalar.name}_value", value)
            self.macro(f"{scalar.name}_ARG", text)
            if scalar.counts:
                self.macro(f"{scalar.name}_LOOP", 0 if text.startswith("args.") else 1 + (value <= FEW_TURNS))
            return
        # A conditional may give one value for all the axes.
        values = value if isinstance(value, tuple) else (value,)
        entries = [
            self._scalar_value(scalar, f"{scalar.name}_value{axis}", v) for axis, v in enumerate(values)
        ]
        self.table(f"{scalar.name}_ARG(axis)", "axis", entries)

    def _scalar_value(self, scalar: Scalar, name: str, value: Any) -> str:
        signature = self.nest.problem.signature
        names, decides = set(names_in(scalar.text)), scalar in self.nest.stage.decisions
        if scalar.kind == "float":
            return self._field(name, self.nest.problem.acc, value)
        if (
            names <= signature.switches
            or (decides and self.nest.stage.stream)
            or (
                self.choice.literal
                and ((decides and self.choice.decided) or names <= signature.switches | signature.shaping)
                and not is_symbol(value)
            )
        ):
            return str(int(value)) if scalar.kind == "bool" else f"((long){int(value) % 2**64}ul)"
        self._has_open_sizes |= names <= signature.switches | signature.shaping
        return self._field(name, np.dtype(np.uint32 if scalar.kind == "bool" else np.int64), value)
