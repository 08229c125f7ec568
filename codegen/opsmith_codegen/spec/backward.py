"""Checks `backward_of`, and works out what a call of the forward operator passes on to the backward one."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Mapping
from dataclasses import replace

from opsmith.core.expressions import names_in
from opsmith.core.signature import Forward, Param, Signature, Tensor
from opsmith_codegen.ir.text import unparse

from .declarations import Declarations
from .diagnostics import Key, Mistake, Mistakes, suggest
from .namespace import Scope
from .schema import BackwardModel
from .syntax import parse_expression
from .typecheck import Checker

_KEY: Key = ("backward_of",)
_TAKES = {"float": ("float", "int"), "bool": ("bool",), "choice": ("choice",)}


def gradient_names(forward: Signature) -> dict[str, str]:
    """The name of each float tensor's gradient: `d` and its own, then underscores while that is taken."""
    tensors = [tensor.name for tensor in (*forward.outputs, *forward.inputs) if tensor.kind == "float"]
    taken = {*forward.tensors, *forward.param_names, *keyword.kwlist}
    usual = {f"d{name}" for name in tensors}
    gradients = {}
    for name in tensors:
        own = f"d{name}"
        while own in taken or (own in usual and own != f"d{name}"):
            own += "_"
        taken.add(own)
        gradients[name] = own
    return gradients


def link(model: BackwardModel, own: Signature, declared: Declarations, package: str | None) -> Forward:
    """`declared` is of the forward spec."""
    linker = Linker(model.model_extra or {}, declared)
    forward, mistakes = declared.signature, Mistakes()
    for name in linker.mapping:
        with mistakes.gather():
            _known(name, [*own.tensors, *own.param_names], (*_KEY, name), f"a tensor or param of {own.name}")
    for name, text in model.fixed.items():
        with mistakes.gather():
            key = (*_KEY, "with", name)
            _known(name, forward.param_names, key, f"a param of {forward.name}")
            linker.fixed[name] = linker.value(text, forward.params[forward.param_names.index(name)], key)
    mistakes.check()
    steps = ((linker.input, own.inputs), (linker.output, own.outputs), (linker.param, own.params))
    for step, subjects in steps:
        for subject in subjects:
            with mistakes.gather():
                step(subject)  # type: ignore[arg-type]
    mistakes.check()
    passed = {name for text in linker.params.values() for name in names_in(text)}
    for param in forward.params:  # A switch that the backward operator is not told of keeps its default.
        if param.name in forward.switches - passed and param.default:
            linker.fixed.setdefault(param.name, param.default)
    for found, what, verb in ((linker.seeds, "input", "takes"), (linker.results, "output", "holds")):
        if not found:
            of = "an output" if what == "input" else "an input"
            message = f"no {what} of {own.name} {verb} the gradient of {of} of {forward.name}"
            raise Mistake(message, _KEY, fix="name one `d<name>`, or map it under `backward_of`")
    return Forward(
        forward.name, linker.results, linker.seeds, linker.tensors, linker.params, linker.fixed, package
    )


def _known(name: str, known: Collection[str], key: Key, what: str) -> None:
    if name not in known:
        raise Mistake(f"`{name}` is not {what}", key, word=name, fix=suggest(name, known, f"name {what}"))


class Linker:
    def __init__(self, mapping: Mapping[str, str | None], declared: Declarations) -> None:
        self.mapping = mapping
        self.names = replace(declared.names, several=[])  # Such a param may be passed on.
        self.forward = declared.signature
        gradients = gradient_names(self.forward)
        self.of_inputs = {own: name for name, own in gradients.items() if name in self.forward.input_names}
        self.of_outputs = {own: name for name, own in gradients.items() if name in self.forward.output_names}
        self.results: dict[str, str] = {}
        self.seeds: dict[str, str] = {}
        self.tensors: dict[str, str] = {}
        self.params: dict[str, str] = {}
        self.fixed: dict[str, str] = {}

    def _source(self, section: str, name: str, known: Collection[str], optional: bool) -> str | None:
        """What one of the backward's names stands for, if anything."""
        forward = self.forward.name
        what = {
            "inputs": f"a tensor of {forward} or the gradient of a float output",
            "outputs": f"the gradient of a float input of {forward}",
            "params": f"a param of {forward}",
        }[section]
        if source := self.mapping.get(name):
            _known(source, known, (*_KEY, name), what)
            return source
        if name in known and name not in self.mapping:
            return name
        if optional or (section == "outputs" and name in self.mapping):
            return None
        example = next(iter(known), "1") if section != "params" else "EXPRESSION"
        fix = f"map it, as in `backward_of: {{operator: {forward}, {name}: {example}}}`"
        fix += ", or to `null` if it is no gradient" * (section == "outputs")
        raise Mistake(f"`{name}` is not {what}", (section, name), word=name, fix=fix)

    def _key(self, section: str, name: str) -> Key:
        return (*_KEY, name) if name in self.mapping else (section, name)

    def input(self, tensor: Tensor) -> None:
        known = [*self.of_outputs, *self.forward.tensors]
        source = self._source("inputs", tensor.name, known, tensor.default is not None)
        if source in self.of_outputs:
            self._same_kind("inputs", tensor, source, "float")
            self.seeds[tensor.name] = self.of_outputs[source]
        elif source:
            self._same_kind("inputs", tensor, source, self.forward.tensors[source].kind)
            self.tensors[tensor.name] = source

    def output(self, tensor: Tensor) -> None:
        if source := self._source("outputs", tensor.name, self.of_inputs, tensor.kind != "float"):
            self._same_kind("outputs", tensor, source, "float")
            self.results[tensor.name] = self.of_inputs[source]

    def _same_kind(self, section: str, tensor: Tensor, source: str, kind: str) -> None:
        if tensor.kind != kind:
            message = f"`{tensor.name}` holds {tensor.kind}s, but `{source}` of {self.forward.name} {kind}s"
            raise Mistake(message, self._key(section, tensor.name), word=tensor.name, fix="change its dtype")

    def param(self, param: Param) -> None:
        text = self.mapping.get(param.name) or self._source(
            "params", param.name, self.forward.param_names, param.default is not None
        )
        if text:
            self.params[param.name] = self.value(text, param, self._key("params", param.name))

    def value(self, text: str, param: Param, key: Key) -> str:
        """An expression of the forward's params and dims, or an option, that this param can take."""
        if param.type == "choice" and text not in self.names.params:
            _known(text, param.options, key, f"an option of `{param.name}`")
            return repr(text)
        source, node = parse_expression(text, key)
        value = Checker(self.names, source).expression(node, Scope())
        if not value.uniform:
            raise source.mistake(node, f"`{text}` reads a tensor", "use only params and dims here")
        if value.type not in _TAKES.get(param.type, ("int",)) or (value.group and param.type != "ints"):
            found = "a group" if value.group else f"of type {value.type}"
            message = (
                f"`{param.name}` is of type {param.type}, but `{text}` of {self.forward.name} is {found}"
            )
            raise source.mistake(node, message, f"map `{param.name}` to another value under `backward_of`")
        return unparse(value)
