"""Writes the spec of a gradient operator round its statements."""

from __future__ import annotations

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from opsmith.core.signature import Gradient, Signature, parse_shape
from opsmith_codegen import ir
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.spec import Spec
from opsmith_codegen.spec.schema import listed

BANNER = "# Derived by opsmith from the spec of {}. Do not edit.\n"


def spec_text(
    spec: Spec,
    outsides: Mapping[str, ir.Const | None],
    names: Gradient,
    twins: Mapping[str, str],
    narrow: Sequence[str],
    statements: Sequence[str],
) -> str:
    """Declarations are as the forward spec has them, with what its `compute` has added."""
    data, forward = spec.document.data, spec.signature
    added = forward.require[len(set(spec.declared.written.require)) :]
    require = listed(data.get("require") or []) + [
        {"that": rule.that, "else": rule.message} for rule in added
    ]
    inputs = {name: _input(spec, name, outsides[name]) for name in forward.input_names}
    seeds = {seed: _seed(forward, output) for output, seed in names.seeds.items()}
    sections = {
        "name": names.operator,
        "doc": f"Gradients of {forward.name} with respect to {_listed(list(names.results))}.",
        "backward_of": forward.name,
        "params": data.get("params"),
        "dims": {**(data.get("dims") or {}), **_changed_dims(spec), **twins},
        "inputs": {**inputs, **seeds},
        "outputs": {result: _result(forward, name) for name, result in names.results.items()},
        "require": require if added else data.get("require"),
        "affine": data.get("affine"),
        "layouts": {
            layout: _laid_out(tensors, forward, names) for layout, tensors in forward.layouts.items()
        },
    }
    lines = []
    for key, value in sections.items():
        if isinstance(value, dict) and value and key != "affine":
            lines += [f"{key}:", *(f"  {_entry(name, item)}" for name, item in value.items())]
        elif isinstance(value, list) and value:
            lines += [f"{key}:", *(f"  - {_flow([item])}" for item in value)]
        elif value:
            lines.append(_entry(key, value))
    lines += [_entry("narrow", list(narrow))] * bool(narrow)
    compute = textwrap.indent("\n".join(statements), "  ")
    return BANNER.format(forward.name) + "\n".join([*lines, "compute: |", compute, ""])


def _changed_dims(spec: Spec) -> dict[str, dict[str, Any]]:
    written, declared = spec.declared.written.dim, spec.document.data.get("dims") or {}
    changed = {}
    for dim in spec.signature.dims:
        if dim != written.get(dim.name) or (dim.size and dim.name not in declared):
            rank = dim.rank or (dim.ranks and not dim.at and "{}..{}".format(*dim.ranks))
            keys = {"rank": rank, "at": dim.at, "size": dim.size, "min": dim.min}
            changed[dim.name] = {key: value for key, value in keys.items() if value}
    return changed


def _input(spec: Spec, name: str, outside: ir.Const | None) -> Any:
    written, tensor = spec.document.data["inputs"][name], spec.signature.tensors[name]
    keys = dict(written) if isinstance(written, dict) else {"shape": written}
    if parse_shape(str(keys["shape"])) == tensor.axes and outside is spec.declared.readable[name].outside:
        return written
    keys |= {
        "shape": tensor.shape,
        "outside": outside and unparse(outside),
        "broadcast": list(tensor.broadcast) or None,
    }
    return {key: value for key, value in keys.items() if value is not None}


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _seed(forward: Signature, output: str) -> dict[str, Any]:
    tensor = forward.tensors[output]
    broadcast = forward.tensors[tensor.sum_to].broadcast if tensor.sum_to else ()
    return {"shape": tensor.shape, "default": 0} | ({"broadcast": list(broadcast)} if broadcast else {})


def _result(forward: Signature, name: str) -> dict[str, Any]:
    tensor = forward.tensors[name]
    return {"shape": tensor.shape, "dtype": f"like {name}"} | ({"sum_to": name} if tensor.broadcast else {})


def _laid_out(tensors: Sequence[str], forward: Signature, names: Gradient) -> list[str]:
    """A gradient is laid out as its tensor is."""
    inputs = [name for name in tensors if name in forward.input_names]
    return inputs + [own[name] for own in (names.seeds, names.results) for name in tensors if name in own]


def _entry(name: str, value: Any) -> str:
    return _flow({name: value})


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        """Quotes what is plain only in some places, since an entry is taken out of its brackets."""
        is_plain = re.fullmatch(r"[\w(][^:#?,\[\]{}]*", text)
        style = '"' if not text.isprintable() else None if is_plain else "'"
        node: ScalarNode = self.represent_scalar("tag:yaml.org,2002:str", text, style)
        return node


_Representer.add_representer(str, _Representer.represent_text)


def _flow(collection: Any) -> str:
    """The items of a mapping or list, on one line."""
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = True, 2**30
    yaml.Representer = _Representer
    yaml.representer.sort_base_mapping_type_on_output = False
    stream = io.StringIO()
    yaml.dump(collection, stream)
    return stream.getvalue().strip()[1:-1]
