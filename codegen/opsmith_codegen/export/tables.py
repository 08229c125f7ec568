"""Fills the tables of `c/tables.h` from an export."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from opsmith.core.model import Access, Buffer, symbol
from opsmith.core.signature import Axis, Dim, Param
from opsmith.core.views import span
from opsmith.plan.portable import COLS, ROWS

from .formulas import Formulas, integer
from .records import MAX_RANK, ROLES, Export, Formula, Number, OfBuffer, OfLoops, Step
from .syntax import field_names, pieces, remark, string

_PARAM_TYPES = {"float": "f", "int": "i", "bool": "i", "axis": "a", "ints": "g", "choice": "c"}
_DEVICE_TYPES = {None: "CL_DEVICE_TYPE_ALL", "cpu": "CL_DEVICE_TYPE_CPU", "gpu": "CL_DEVICE_TYPE_GPU"}


class Tables:
    """`arrays` defines them, each before its first use, and `operator` is the entry that holds them all."""

    def __init__(self, export: Export, name: str) -> None:
        self._export, self._name, self._signature = export, name, export.signature
        self._params = [param.name for param in export.params]
        self._dims = [dim.name for dim in export.signature.dims] if export.views is None else []
        self._owners = [self._buffer_of(tensor) for tensor in export.dtypes]
        self._owners += [Buffer("scratch", temporary) for temporary in export.temporaries]
        self._slots: list[int] = []
        self._words: list[str] = []
        self._kinds: list[tuple[str, ...]] = []
        self._first_slots: dict[Buffer, int] = {}
        self._memories: list[str] = []
        self._array_names: dict[str, dict[str, str]] = {}
        self._pointers = {owner: n for n, owner in enumerate(self._owners) if owner.role != "scratch"}
        self.fields = field_names([*export.dtypes, *self._params])
        self.formulas = Formulas([*self._params, *self._dims, ROWS, COLS], export.constants)
        self.arrays: list[str] = []
        self.operator = self._operator()

    def _operator(self) -> list[str]:
        export, needs = self._export, self._export.needs
        tensors = [self._tensor(owner) for owner in self._owners]
        steps = [self._step(step) for step in export.steps]
        requirements = [
            _entry(self.formulas.number(each.that), string(each.message or f"expected {each.that}"))
            for each in export.requirements
        ]
        in_place = [list(export.dtypes).index(name) for pair in export.in_place for name in pair]
        counted = [
            self._counted("opsmith_param", "params", map(self._param, export.params)),
            self._counted("opsmith_dim", "dims", (self._dim(self._signature.dim[n]) for n in self._dims)),
            self._counted("int", "slots", self._slots),
            self._counted("opsmith_word", "words", self._words),
            self._counted("opsmith_declaration", "tensors", tensors),
            self._counted("opsmith_requirement", "requirements", requirements),
            f"{len(export.in_place)}, {self._array('int', 'in_place', in_place)}",
            self._counted("opsmith_memory", "memories", self._memories),
            self._counted("opsmith_step", "steps", steps),
        ]
        return [
            f"{string(self._signature.name)}, {int(export.views is None)}, {string(export.device)}",
            f"{_DEVICE_TYPES[needs.kind]}, {int(needs.float64)}, {needs.nvidia}, {int(needs.hopper)}",
            string(export.options),
            f"{self._name}_evaluate",
            self._array("char *const", "choices", [*map(string, self.formulas.choices), "NULL"]),
            *counted,
        ]

    def _array(self, type: str, suffix: str, entries: Sequence[object], each_line: int = 1) -> str:
        if not entries:
            return "NULL"
        each_line = 24 if isinstance(entries[0], int) else each_line
        rows = (entries[at : at + each_line] for at in range(0, len(entries), each_line))
        body = "".join(f"    {', '.join(map(str, row))},\n" for row in rows)
        names = self._array_names.setdefault(suffix, {})  # The slices of a stage share what is the same.
        if body not in names:
            names[body] = f"{self._name}_{suffix}{len(names) + 1 if names else ''}"
            self.arrays.append(f"static const {type} {names[body]}[] = {{\n{body}}};")
        return names[body]

    def _counted(self, type: str, suffix: str, entries: Iterable[object]) -> str:
        listed = list(entries)
        return f"{len(listed)}, {self._array(type, suffix, listed)}"

    def _buffer_of(self, tensor: str) -> Buffer:
        return Buffer("input" if tensor in self._signature.input_names else "output", tensor)

    def _place(self, name: str) -> str:
        return f"offsetof({self._name}_args, {self.fields[name]})"

    def _param(self, param: Param) -> str:
        name, of = param.name, -1
        if param.of:
            of = (
                self._dims.index(param.of)
                if param.type == "ints"
                else list(self._export.dtypes).index(param.of)
            )
        low, high = (0, 1) if param.type == "bool" else (param.min, param.max)
        tests = [f"{name} >= {low!r}"] * (low is not None) + [f"{name} <= {high!r}"] * (high is not None)
        allowed = " or ".join(f"{name} == {option!r}" for option in param.options) or " and ".join(tests)
        return _entry(
            string(name),
            string(expected(param)),
            f"'{_PARAM_TYPES[param.type]}'",
            self._place(name),
            of,
            self.formulas.number(param.default),
            self.formulas.number(allowed or None),
        )

    def _dim(self, dim: Dim) -> str:
        leader = self._dims.index(self._signature.leader(dim.name)) if dim.ranks else -1
        low, high = dim.ranks or (1, 1)
        by_param = self._params.index(dim.rank) if dim.rank in self._params else -1
        size = string(dim.size or ""), self.formulas.number(dim.size)
        return _entry(string(dim.name), *size, integer(dim.min), leader, low, min(high, MAX_RANK), by_param)

    def _tensor(self, owner: Buffer) -> str:
        export, name, first = self._export, owner.tensor, len(self._words)
        self._first_slots[owner] = len(self._slots)
        if owner.role == "scratch":
            self._add_words([Axis((dim,)) for dim in export.temporaries[name]], ())
            return _entry(string(name), '""', "'t'", 0, 0, 0, first, len(self._words) - first, -1)
        tensor, elements, sum_to = self._signature.tensors[name], 0, -1
        if export.views is None:
            self._add_words(tensor.axes, tensor.broadcast)
            sum_to = list(export.dtypes).index(tensor.sum_to) if tensor.sum_to else -1
        else:
            elements = span(export.views[name].shape, export.views[name].steps)[1]
        role = "'o'" if owner.role == "output" else "'d'" if tensor.default else "'i'"
        stored = self._place(name), export.dtypes[name].itemsize, integer(elements)
        return _entry(
            string(name), string(tensor.shape), role, *stored, first, len(self._words) - first, sum_to
        )

    def _add_words(self, axes: Sequence[Axis], broadcast: Sequence[str]) -> None:
        for axis in axes:
            self._kinds += [axis.dims] * (axis.dims not in self._kinds)
            flags = int(axis.optional), int(axis.dims[0] in broadcast)
            self._words.append(_entry(len(self._slots), len(axis.dims), self._kinds.index(axis.dims), *flags))
            self._slots += map(self._dims.index, axis.dims)

    def _step(self, step: Step) -> str:
        stage, stem, first = step.stage, step.stage.name, len(self._memories)
        for buffer, nbytes in step.workspace.items():
            self._own(buffer, self._number(nbytes, step), "NULL")
        flagged = {Buffer("fault"): np.zeros(1, np.int32)} if stage.checks != "none" else {}
        for buffer, table in {**step.tables, **flagged}.items():
            contents = self._array("unsigned char", f"{stem}_{buffer.name}_bytes", list(table.tobytes()))
            self._own(buffer, self._number(table.nbytes, step), contents)
        for value, source in step.borrowed.items():
            self._pointers[Buffer("scratch", value)] = self._pointers[Buffer("input", source)]
        launches = [
            _entry(string(n.kernel), n.group_size, self._number(n.groups, step)) for n in step.launches
        ]
        fields = [
            f"/* {remark(name)} */ "
            + _entry(f.dtype.itemsize, int(f.dtype.kind == "f"), self._number(f.number, step))
            for name, f in step.fields.items()
        ]
        parts = [
            self._array("char *const", f"{stem}_source", [*pieces(step.source), "NULL"]),
            self._counted("opsmith_edit", f"{stem}_edits", [_entry(*map(string, e)) for e in step.edits]),
            self._counted("opsmith_launch", f"{stem}_launches", launches),
            self._counted("opsmith_field", f"{stem}_fields", fields),
            self._counted("int", f"{stem}_pointers", [self._pointers.get(b, -1) for b in stage.buffers]),
            self._array("char *const", f"{stem}_named", [string(b.tensor) for b in stage.buffers], 8),
            f"{first}, {len(self._memories)}, {len(self._memories) - 1 if flagged else -1}",
            *self._loops(step),
        ]
        return "{" + ",\n     ".join(parts) + "}"

    def _own(self, buffer: Buffer, nbytes: str, contents: str) -> None:
        self._pointers[buffer] = len(self._owners) + len(self._memories)
        self._memories.append(_entry(nbytes, contents))

    def _loops(self, step: Step) -> list[str]:
        stage, stem, loops = step.stage, step.stage.name, step.loops
        if loops is None:
            return ["0, NULL, NULL, 0, NULL, 0, NULL, 0, -1, -1"]
        indices = [
            _entry(self._dims.index(dim), ROLES.index(loops.roles[index]))
            for index, dim in stage.indices.items()
        ]
        buffers = [access.buffer for access in loops.accesses]
        return [
            self._counted("int", f"{stem}_groups", map(self._dims.index, stage.groups)),
            self._array("char *const", f"{stem}_ranks", [string(f"{symbol(g)}_RANK") for g in stage.groups]),
            self._counted("opsmith_index", f"{stem}_indices", indices),
            self._counted(
                "opsmith_access", f"{stem}_accesses", (self._access(a, step) for a in loops.accesses)
            ),
            str(loops.most_runs),
            str(loops.accesses.index(loops.lead) if loops.lead else -1),
            str(buffers.index(Buffer("output", stage.sums)) if stage.sums else -1),
        ]

    def _access(self, access: Access, step: Step) -> str:
        indices = map(list(step.stage.indices).index, access.indices if access.buffer else [access.name])
        tensor = self._owners.index(access.buffer) if access.buffer else -1
        return _entry(tensor, self._counted("int", f"{step.stage.name}_{access.name}_walk", indices))

    def _number(self, number: Number, step: Step) -> str:
        match number:
            case Formula(text, axis):
                return _entry("OPSMITH_FORMULA", self.formulas.number(text), axis, 0, 0)
            case OfBuffer("step", buffer, slot, axis):
                return _entry("OPSMITH_STEP", self._first_slots[buffer] + slot, axis, 0, 0)
            case OfBuffer(what, buffer):
                return _entry(f"OPSMITH_{what.upper()}", self._owners.index(buffer), 0, 0, 0)
            case OfLoops(what, role, run, access):
                nth = step.loops.accesses.index(access) if step.loops and access else 0
                return _entry(f"OPSMITH_{what.upper()}", ROLES.index(role), run, nth, 0)
        bits = number.view(f"u{number.itemsize}") if isinstance(number, np.generic) else number
        return _entry("OPSMITH_CONSTANT", 0, 0, 0, f"{bits}u")


def expected(param: Param) -> str:
    kind = {
        "float": "a number",
        "int": "an integer",
        "bool": "0 or 1",
        "axis": f"an axis of {param.of}",
        "ints": f"an integer, or one for each axis of {param.of}",
        "choice": "one of " + ", ".join(f'"{option}"' for option in param.options),
    }[param.type]
    limits = {"at least": param.min, "at most": param.max}
    return ", ".join([kind, *(f"{side} {limit}" for side, limit in limits.items() if limit is not None)])


def _entry(*items: object) -> str:
    return "{" + ", ".join(map(str, items)) + "}"
