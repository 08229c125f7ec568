"""Checks everything but `compute`, and makes the operator's signature of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from opsmith.core.expressions import evaluate
from opsmith.core.signature import Dim, Param, Requirement, Signature, Tensor
from opsmith_codegen import ir
from opsmith_codegen.ir.text import unparse

from . import limits
from .diagnostics import Key, Mistake, Mistakes, suggest
from .dims import check_solvable, declare_dims, rank_classes, twins
from .literals import with_named_lengths, words_of
from .namespace import Namespace, Readable, Scope
from .operators import convert
from .schema import InputModel, OutputModel, ParamModel, SpecModel, TensorModel
from .syntax import parse_expression, spec_call
from .tensors import every_value, typed_tensor, with_broadcast, with_place, with_sum
from .typecheck import Checker

_PARAM_TYPES: dict[str, ir.Type] = {"float": "float", "bool": "bool", "choice": "choice"}
_WIDENS_TO = {"bool": ("bool",), "int": ("bool", "int"), "float": ("bool", "int", "float")}


class Declarations:
    def __init__(self, model: SpecModel, name: str) -> None:
        self.model = model = with_named_lengths(model)
        self.dims = declare_dims(model)
        self.names = Namespace(rank_classes(self.dims), twins(self.dims), words_of(model), dict(self.dims))
        tensors = (*model.inputs, *model.outputs)
        self.names.later = dict.fromkeys(tensors, ("is a tensor", "use only params and dims here"))
        self.readable: dict[str, Readable] = {}
        self.work = 0
        self._check_distinct()
        self.affine = self._affine()

        mistakes = Mistakes()
        params, dims, inputs, outputs, require = [], [], [], [], []
        self.names.later |= dict.fromkeys(model.params, ("is not an earlier param", "declare it higher up"))
        for param in model.params.items():
            with mistakes.gather():
                params.append(self._param(*param))
        mistakes.check()
        for dim in self.dims.values():
            with mistakes.gather():
                dims.append(self._dim(dim))
        for given in model.inputs.items():
            with mistakes.gather():
                inputs.append(self._input(*given))
        for made in model.outputs.items():
            with mistakes.gather():
                outputs.append(self._output(*made))
        for position, rule in enumerate(model.require):
            with mistakes.gather():
                that = self._expression(rule.that, ("require", position, "that"), "bool")
                require.append(Requirement(unparse(that), rule.message))
        with mistakes.gather():
            self._check_layouts()
        if model.associative and (len(model.inputs), len(model.outputs)) != (2, 1):
            with mistakes.gather():
                message = "an associative operator has two inputs and one output"
                raise Mistake(message, ("associative",), fix="remove `associative`")
        mistakes.check()

        layouts = {str(layout): tensors for layout, tensors in model.layouts.items()}
        declared = tuple(inputs), tuple(outputs), tuple(params), tuple(dims), tuple(require)
        self.signature = Signature(name, *declared, layouts, associative=model.associative)
        self.written = self.signature
        self.names.dims, self.names.require = dict(self.signature.dim), require
        # A call may give sizes to dims that have none yet.
        self.may_call = any(spec_call(getattr(node, "value", None)) for node in model.compute.body)
        if not self.may_call:
            check_solvable(model, self.signature)
        self.names.later.clear()
        self.names.tensors = {name: self.readable[name] for name in model.inputs}
        self.names.outsides = {name: self.readable[name].outside for name in model.outputs}
        self.outputs = {name: self.readable[name] for name in model.outputs}

    def complete(self) -> None:
        """Takes in the dims and conditions that `compute` has added."""
        dims, require = tuple(self.names.dims.values()), tuple(dict.fromkeys(self.names.require))
        self.signature = replace(self.signature, dims=dims, require=require)
        if self.may_call:
            check_solvable(self.model, self.signature)

    def _check_distinct(self) -> None:
        seen: dict[str, str] = {}
        for section in ("params", "inputs", "outputs"):
            for name in getattr(self.model, section):
                if seen.setdefault(name, section) != section:
                    fix = "rename one; callers write in place with `out`"
                    raise Mistake(
                        f"`{name}` is in both {seen[name]} and {section}", (section, name), word=name, fix=fix
                    )

    def _known(self, name: str, known: Any, key: Key, what: str) -> None:
        if name not in known:
            raise Mistake(f"`{name}` is not {what}", key, word=name, fix=suggest(name, known, f"name {what}"))

    def _affine(self) -> dict[str, str]:
        defaults: dict[str, str] = {}
        for role, default in (("scale", "1"), ("shift", "0")):
            if name := getattr(self.model.affine, role):
                self._known(name, self.model.inputs, ("affine", role), "an input")
                if name in defaults:
                    raise Mistake(
                        f"`{name}` is both scale and shift", ("affine", role), fix="name two inputs"
                    )
                defaults[name] = default
        return defaults

    def _check_layouts(self) -> None:
        for layout, tensors in self.model.layouts.items():
            for name in tensors:
                self._known(name, [*self.model.inputs, *self.model.outputs], ("layouts", layout), "a tensor")

    def _expression(self, text: str, key: Key, type: ir.Type, group: str | None = None) -> ir.Expr:
        source, node = parse_expression(text, key)
        value = Checker(self.names, source).number(node, Scope())
        self.work += value.weight
        if limits.exceeds(self.work, limits.SPEC_NODES):
            message = f"the declarations pass the limit of {limits.SPEC_NODES} operations"
            raise source.mistake(node, message, "simplify their expressions")
        if not value.uniform:
            if value.reduces:
                raise source.mistake(node, "a reduction belongs in `compute`", "use `size(...)`")
            raise source.mistake(node, "tables and random numbers belong in `compute`", "choose with `if`")
        if value.type not in _WIDENS_TO[type] and not (
            isinstance(value, ir.Const) and type == "bool" and value.value in (0, 1)
        ):
            wanted = "a condition" if type == "bool" else "an integer"
            fix = "compare it" if type == "bool" else "use `//`, or wrap it in `int(...)`"
            raise source.mistake(node, f"expected {wanted}, but `{text}` is of type {value.type}", fix)
        if value.group and value.group != group:
            fix = f"declare `rank: {value.group}`" if group else "use `size(...)` for its number of elements"
            raise source.mistake(
                node, f"`{text}` has the rank of group {value.group}, which does not fit here", fix
            )
        return convert(value, type)

    def _constant(self, text: str, key: Key, type: ir.Type) -> ir.Const:
        value = self._expression(text, key, type)
        if any(isinstance(node, ir.Param | ir.Extent) for node in ir.walk(value)):
            raise Mistake(f"`{key[-1]}` must be a constant, got `{text}`", key, fix="write a number")
        return ir.const(evaluate(unparse(value), {}))

    def _param(self, name: str, model: ParamModel) -> Param:
        key: Key = ("params", name)
        type = _PARAM_TYPES.get(model.type, "int")
        group = self.names.groups.get(model.per or "")
        options = model.of if model.of and type == "choice" else ()
        try:
            self._check_param_keys(key, model)
            default = None if model.default is None else self._default(key, model, type, group)
        finally:
            self.names.params[name] = ir.Param(type, group, name)
            self.names.options[name] = options
            del self.names.later[name]
        of = model.of[0] if model.type == "axis" and model.of else model.per
        several = any(dim.at == name for dim in self.dims.values())
        self.names.several += [name] * several
        return Param(name, model.type, default, model.min, model.max, of, options, several)

    def _check_param_keys(self, key: Key, model: ParamModel) -> None:
        needed = {"axis": "of", "choice": "of", "ints": "per"}.get(model.type)
        allowed = [needed] + ["min", "max"] * (model.type not in ("bool", "choice"))
        for word in ("of", "per", "min", "max"):
            if getattr(model, word) is not None and word not in allowed:
                raise Mistake(
                    f"a param of type {model.type} takes no `{word}`",
                    (*key, word),
                    word=word,
                    fix="remove it",
                )
        if needed and not getattr(model, needed):
            fix = {"axis": "add `of: INPUT`", "choice": "add `of: [a, b]`", "ints": "add `per: GROUP`"}[
                model.type
            ]
            raise Mistake(f"a param of type {model.type} needs `{needed}`", key, fix=fix)
        if model.type == "axis":
            inputs = self.model.inputs.items()
            required = [name for name, tensor in inputs if tensor.default is None and name not in self.affine]
            self._known(", ".join(model.of or ()), required, (*key, "of"), "a required input")
            if model.of and self.model.inputs[model.of[0]].broadcast:
                message = f"`{model.of[0]}` broadcasts, so its axes have no fixed numbers"
                raise Mistake(message, (*key, "of"), word=model.of[0], fix="name an input that does not")
        if model.per:
            self._known(model.per, [d.name for d in self.dims.values() if d.ranks], (*key, "per"), "a group")
        if model.of and len(set(model.of)) < len(model.of):
            raise Mistake("an option is repeated", (*key, "of"), fix="remove it")
        if model.min is not None and model.max is not None and model.min > model.max:
            raise Mistake(f"min {model.min} is above max {model.max}", (*key, "min"), fix="swap them")

    def _default(self, key: Key, model: ParamModel, type: ir.Type, group: str | None) -> str:
        key, text = (*key, "default"), model.default or ""
        if type == "choice":
            earlier = [n for n, options in self.names.options.items() if set(options) <= set(model.of or ())]
            if text not in (model.of or ()) and text in earlier and self.names.params[text].type == "choice":
                return text
            self._known(text, model.of, key, "one of the options")
            return repr(text)
        value = self._expression(text, key, type, group)
        if type != "float" and (extents := ir.find(ir.Extent, value)):
            message = "only a float's default may use dims"
            raise Mistake(message, key, word=extents[0].dim, fix="use a number or an earlier param")
        if isinstance(value, ir.Const) and model.type != "axis":
            low, high = model.min, model.max
            if (low is not None and value.value < low) or (high is not None and value.value > high):
                raise Mistake(
                    f"default {text} is outside min and max", key, fix="change the default or the limit"
                )
        return unparse(value)

    def _dim(self, dim: Dim) -> Dim:
        if dim.size is None:
            return dim
        size = self._expression(dim.size, ("dims", dim.name, "size"), "int", self.names.groups[dim.name])
        if isinstance(size, ir.Const) and size.value < dim.min:
            raise Mistake(f"size {size.value} is below {dim.min}", ("dims", dim.name, "size"), fix="raise it")
        return replace(dim, size=unparse(size))

    def _tensor(self, key: Key, name: str, model: TensorModel) -> Tensor:
        tensor = typed_tensor(key, name, model, self.model)
        outside = (
            self._constant(model.outside, (*key, "outside"), tensor.kind)
            if model.outside is not None
            else None
        )
        self.readable[name] = Readable(tensor.kind, tensor.dims, outside, axes=tensor.axes)
        return tensor

    def _output(self, name: str, model: OutputModel) -> Tensor:
        key: Key = ("outputs", name)
        tensor = with_sum(key, self._tensor(key, name, model), model.sum_to, self.model)
        return with_place(key, tensor, self.dims)

    def _input(self, name: str, model: InputModel) -> Tensor:
        key: Key = ("inputs", name)
        tensor = with_place(key, with_broadcast(key, self._tensor(key, name, model), model), self.dims)
        texts = [text for text in (model.default, self.affine.get(name)) if text is not None]
        defaults = {unparse(self._constant(text, (*key, "default"), tensor.kind)) for text in texts}
        if len(defaults) > 1:
            message = f"`affine` makes `{name}` read as {self.affine[name]} when absent"
            raise Mistake(message, (*key, "default"), fix="remove `default`")
        ranges = model.values or every_value(tensor)
        if tensor.kind == "int" and not ranges:
            raise Mistake(
                f"int input `{name}` needs `values`",
                key,
                word=name,
                fix="add a range, such as `values: 0..N`",
            )
        values = []
        for position, text in enumerate(ranges):
            type: ir.Type = "float" if tensor.kind == "float" else "int"
            ends = [
                unparse(self._expression(end, (*key, "values", position), type))
                for end in text.split("..", 1)
            ]
            values.append((ends[0], ends[1] if ends[1:] else None))
        return replace(tensor, default=next(iter(defaults), None), values=tuple(values))
