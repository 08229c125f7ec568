"""The documentation and the typed arguments of a generated operator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from opsmith.core.overloads import may_be_a_number
from opsmith.core.signature import Param, Tensor
from opsmith.execute.call import own_keyword
from opsmith_codegen.spec import Spec

_TYPES = {"float": "float", "int": "int", "bool": "bool", "axis": "int", "ints": "int | Sequence[int]"}


def arguments(spec: Spec) -> dict[str, Any]:
    """What the template needs to declare the operator's methods to editors and type checkers."""
    signature, params = spec.signature, _all_params(spec)
    taken = {*signature.tensors, *(param.name for param in params)}
    this, more = _free("self", taken), _free("more", taken)
    declared = [this]
    optional = False
    for tensor in signature.inputs:
        optional |= tensor.default is not None
        type = "Tensor | float" if tensor.broadcast and may_be_a_number(tensor) else "Tensor"
        declared.append(f"{tensor.name}: {type}" + (" = ..." if optional else ""))
        if tensor.default is not None:
            declared[-1] = f"{tensor.name}: {type} | None = None"
    if signature.associative:
        first, second = signature.input_names
        declared[1:] = [f"{first}: Tensor | Sequence[Tensor]", f"{second}: Tensor = ..."]
    declared += [f"*{more}: Tensor" if signature.associative else "*", *map(_declaration, params)]
    declared += [
        "outputs: str | Sequence[str] | None = None",
        "out: Tensor | Mapping[str, Tensor] | None = None",
    ]
    return {
        "arguments": declared,
        "against": signature.against,
        "budget": own_keyword(signature, "budget"),
        "progress": own_keyword(signature, "progress"),
        "literals": any(param.type == "choice" for param in params),
    }


def _free(name: str, taken: set[str]) -> str:
    return _free(name + "_", taken) if name in taken else name


def _all_params(spec: Spec) -> list[Param]:
    """With those of its overloads. One that some of them lack is optional."""
    signatures = [each.signature for each in (spec, *spec.overloads)]
    params: dict[str, Param] = {}
    for param in (param for each in signatures for param in each.params):
        is_shared = all(param.name in each.param_names for each in signatures)
        known = params.get(param.name, param if is_shared else replace(param, default="None"))
        params[param.name] = replace(known, options=tuple(dict.fromkeys(known.options + param.options)))
    return [param for name, param in params.items() if name not in spec.signature.tensors]


def _declaration(param: Param) -> str:
    type = (
        _TYPES.get("ints" if param.several else param.type)
        or f"Literal[{', '.join(map(repr, param.options))}]"
    )
    return f"{param.name}: {type}" + ("" if param.default is None else " | None = ...")


def docstring(spec: Spec) -> str:
    """The text between the quotes of the operator's docstring, escaped and indented for a class."""
    signature = spec.signature
    sections = {
        "Inputs": [(tensor.name, _tensor(tensor)) for tensor in signature.inputs],
        "Params": [(param.name, _param(param)) for param in signature.params],
        "Outputs": [(tensor.name, _tensor(tensor)) for tensor in signature.outputs],
    }
    lines = (spec.doc or spec.name).split("\n")
    for title, entries in sections.items():
        lines += ["", f"{title}:"] if entries else []
        for name, summary in entries:
            doc = " ".join((spec.docs.get(name) or "").split())
            lines.append(f"    {name}: {summary}" + (f"; {doc}" if doc else ""))
    lines += ["", "Overloads:"] if spec.overloads else []
    lines += [f"    {each.name}: {each.doc.partition(chr(10))[0]}" for each in spec.overloads]
    escaped = ("".join(map(_escaped, line.rstrip())) for line in lines)
    return "\n".join(f"    {line}".rstrip() for line in escaped).lstrip()


def _escaped(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    return character if character.isascii() and character.isprintable() else ascii(character)[1:-1]


def _tensor(tensor: Tensor) -> str:
    notes = [
        " ".join(["like", tensor.like, *tensor.also_like])
        if tensor.like
        else " or ".join(tensor.widths) or tensor.dtype
    ]
    if tensor.broadcast:
        some = set(tensor.broadcast) != set(tensor.dims)
        notes.append("may broadcast" + f" in {' and '.join(tensor.broadcast)}" * some)
    if tensor.sum_to:
        notes.append(f"summed to the shape of {tensor.sum_to}")
    if tensor.default:
        notes.append(f"{tensor.default} if left out")
    return ", ".join([f"[{tensor.shape}]", *notes])


def _param(param: Param) -> str:
    kind = {
        "axis": f"an axis of {param.of}" + ", or several" * param.several,
        "ints": f"an int for each axis of {param.of}",
        "choice": " or ".join(map(repr, param.options)),
    }.get(param.type, param.type)
    return kind + ("" if param.default is None else f", default {param.default}")
