"""The prelude of a stage whose sizes, strides and params are all arguments."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from opsmith.core import dtypes
from opsmith.core.dtypes import DType
from opsmith.core.expressions import names_in
from opsmith.core.model import Access, Buffer, Definition, Scalar, Stage
from opsmith.plan.portable import COLS, ROWS, PortableGrid

from .records import MAX_RANK, ROLES, Field, Formula, Loops, Number, OfBuffer, OfLoops, Role

_INDEX: DType = np.dtype(np.uint64)
_FLAG: DType = np.dtype(np.uint32)
_TYPES = {"float32": "float", "float64": "double", "int64": "long", "uint32": "uint", "uint64": "ulong"}


class OpenPrelude:
    """Defines the macros that `opsmith.plan.prelude` does, but for the ranks, which the host puts first."""

    def __init__(
        self, definition: Definition, stage: Stage, used: Mapping[Buffer, DType], acc: DType
    ) -> None:
        """`used` has the type of each tensor and temporary that the stage touches."""
        self._definition = definition
        self._signature = definition.signature
        self._stage = stage
        self._used = used
        self._acc = acc
        self._lines: list[str] = []
        self._fields: dict[str, Field] = {}

    def write(self, layout: PortableGrid, loops: Loops, needed: Collection[str]) -> None:
        stage = self._stage
        common = {
            "DOUBLE": int(self._acc == dtypes.FLOAT64),
            "GPU": 0,
            "EFFORT": 2,
            "NVIDIA": 0,
            "RESTRICT": "",
            "WIDE_OFFSETS": 1,
        }
        for macro, value in {**common, **layout.constants}.items():
            self._define(macro, value)
        for macro, text in {"ROWS": ROWS, "COLS": COLS, **layout.arguments}.items():
            self._define(macro, self._field(macro.lower(), Formula(text)))
        for computed in stage.values:
            self._define(f"{computed.symbol}_NEED", int(computed.name in needed))
        for scalar in stage.scalars:
            self._scalar(scalar)
        for buffer in stage.buffers:
            if buffer.role in ("input", "output", "scratch"):
                self._buffer(buffer)
        for access in stage.accesses:
            self._access(access, loops)

    @property
    def fields(self) -> dict[str, Field]:
        """Wide ones first, and a whole number of 8 bytes: then no compiler adds padding."""
        fields = dict(sorted(self._fields.items(), key=lambda item: -item[1].dtype.itemsize))
        if sum(field.dtype.itemsize for field in fields.values()) % 8:
            fields["padding"] = Field(_FLAG, 0)
        return fields

    def text(self) -> str:
        lines = ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] if self._acc == dtypes.FLOAT64 else []
        lines += [
            f"typedef {_TYPES[self._acc.name]} acc_t;",
            "typedef ulong index_t;",
            "typedef long short_t;",
        ]
        lines.append("typedef struct {")
        lines += [f"    {_TYPES[field.dtype.name]} {name};" for name, field in self.fields.items()]
        return "\n".join([*lines, "} args_t;", *self._lines, ""])

    def _define(self, head: str, body: object) -> None:
        self._lines.append(f"#define {head} {body}".rstrip())

    def _field(self, name: str, number: Number, dtype: DType = _INDEX) -> str:
        self._fields[name] = Field(dtype, number)
        return f"args.{name}"

    def _table(self, head: str, entries: list[str]) -> None:
        cases = "".join(f"(axis) == {axis} ? {entry} : " for axis, entry in enumerate(entries[:-1]))
        self._define(f"{head}(axis)", f"({cases}{entries[-1] if entries else 1})")

    def _most_axes(self, dim: str) -> int:
        ranks = self._signature.dim[self._signature.leader(dim)].ranks
        return min(ranks[1], MAX_RANK) if ranks else 1

    def _scalar(self, scalar: Scalar) -> None:
        dtype = {"float": self._acc, "int": dtypes.INT64, "bool": _FLAG}[scalar.kind]
        if not scalar.group:
            self._define(
                f"{scalar.name}_ARG", self._field(f"{scalar.name}_value", Formula(scalar.text), dtype)
            )
            if scalar.counts:
                self._define(f"{scalar.name}_LOOP", 0)
            return
        per = {param.name: param.of or "" for param in self._signature.params if param.type == "ints"}
        dims = [per.get(name, name) for name in names_in(scalar.text)]
        rank = max((self._most_axes(dim) for dim in dims if dim in self._signature.dim), default=1)
        entries = [
            self._field(f"{scalar.name}_value{n}", Formula(scalar.text, n), dtype) for n in range(rank)
        ]
        self._table(f"{scalar.name}_ARG", entries)

    def _base(self, buffer: Buffer) -> str:
        if buffer not in self._used or buffer.role == "scratch":
            return "0"
        return self._field(f"{buffer.name}_base", OfBuffer("base", buffer))

    def _buffer(self, buffer: Buffer) -> None:
        name, used = buffer.name, buffer in self._used
        tensor = self._signature.tensors.get(buffer.tensor)
        optional = buffer.role == "output" or (buffer.role == "input" and tensor and tensor.default)
        given = (
            self._field(f"{name}_given", OfBuffer("given", buffer), _FLAG) if used and optional else int(used)
        )
        self._define(f"{name}_TYPE", dtypes.TOKENS[self._used.get(buffer, self._acc)])
        self._define(f"{name}_GIVEN", given)
        if buffer not in self._stage.indexed:
            return
        self._define(f"{name}_BASE", self._base(buffer))
        self._define(f"{name}_UNIT", 1)
        self._define(f"{name}_HAS_FIRST", 0)
        for slot, dim in enumerate((tensor or self._definition.values[buffer.tensor]).dims):
            axes = range(self._most_axes(dim) if used else 0)
            steps = [self._field(f"{name}_step{slot}x{n}", OfBuffer("step", buffer, slot, n)) for n in axes]
            self._table(f"{name}_STEP{slot}", steps)

    def _access(self, access: Access, loops: Loops) -> None:
        name, buffer = access.name, access.buffer
        terms = [self._base(buffer)] if buffer else []
        if access in loops.accesses:
            terms += [term for role in ROLES for term in self._terms(access, role, loops)]
        self._define(f"{name}_AT(row, col)", f"((index_t)({' + '.join(terms) or 0}))")
        self._define(f"{name}_MODE", f"({buffer.name}_GIVEN ? SCATTERED : UNUSED)" if buffer else "SCATTERED")
        if buffer is None:
            self._define(f"{name}_ALIGNMENT", 1)
        else:
            macros = {"BUFFER": buffer.name, "TYPE": f"{buffer.name}_TYPE", "KEEP": "STREAMED", "RUN": 1}
            for suffix, body in macros.items():
                self._define(f"{name}_{suffix}", body)

    def _terms(self, access: Access, role: Role, loops: Loops) -> list[str]:
        """Each run adds its turn for each time that it advances, so an offset needs no remainders."""
        stage = self._stage
        indices = [index for index in stage.indices if stage.sums or loops.roles[index] == role]
        if not set(indices) & set(access.indices if access.buffer else [access.name]):
            return []
        terms = []
        for run in range(
            min(sum(self._most_axes(stage.indices[index]) for index in indices), loops.most_runs)
        ):
            turn = self._field(f"{access.name}_{role}{run}", OfLoops("turn", role, run, access))
            if run:
                runs = self._field(f"{role}_runs", OfLoops("runs", role), _FLAG)
                inside = self._field(f"{role}_inside{run}", OfLoops("inside", role, run))
                terms.append(f"({runs} > {run} ? ({role}) / {inside} * {turn} : 0)")
            else:
                terms.append(f"({role}) * {turn}")
        return terms
