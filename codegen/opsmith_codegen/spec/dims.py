"""Works out which dims are groups, which share a rank or a size, and whether a call can solve them all."""

from __future__ import annotations

import ast
import re

from opsmith.core.expressions import CONSTANTS, names_in
from opsmith.core.signature import Dim, Signature, parse_shape

from . import limits
from .diagnostics import Key, Mistake, suggest
from .schema import DimModel, SpecModel
from .syntax import parse_expression

DEFAULT_RANKS = (0, 6)


def declare_dims(model: SpecModel) -> dict[str, Dim]:
    """Each dim with its rank. Sizes are still as written."""
    groups = _groups_by_use(model)
    declared = {name: model.dims.get(name, DimModel()) for name in (*groups, *model.dims)}
    if limits.exceeds(len(declared), limits.DECLARATIONS):
        name, message = list(declared)[limits.DECLARATIONS], f"more than {limits.DECLARATIONS} dims"
        raise Mistake(message, dim_key(model, name), word=name, fix="split the operator")
    lowered: dict[str, str] = {}
    for name in declared:
        if (other := lowered.setdefault(name.lower(), name)) != name:
            message = f"dims {other} and {name} would have the same index"
            raise Mistake(message, dim_key(model, name), word=name, fix="rename one of them")
    follows = {name: _axis_by_axis(model, name, dim.size) for name, dim in declared.items() if dim.size}
    for name, dim in declared.items():
        key = "at" if dim.at else "rank"
        if (dim.at or dim.rank is not None) and not groups.setdefault(name, True):
            fix = f"write `{name}...` in shapes, or remove `{key}`"
            raise Mistake(f"{name} has a rank, but shapes use it as one axis", ("dims", name, key), fix=fix)
        if dim.rank in declared:
            groups.setdefault(dim.rank, True)
    for _ in follows:
        groups |= {
            n: True for n, others in follows.items() if n not in groups and any(map(groups.get, others))
        }

    dims = {}
    for name, dim in declared.items():
        text = _rank_at(model, name, dim) if dim.at else dim.rank
        ranks, rank = _rank(model, name, text, groups) if groups.get(name) else (None, None)
        dims[name] = Dim(name, ranks, rank, dim.size, dim.min, dim.at)
    for name in dims:
        leader(dims, name)
    for name, others in follows.items():
        # A size that is computed axis by axis gives a group the rank of its operands.
        operands = [other for other in others if groups.get(other) and leader(dims, other) != name]
        if groups.get(name) and declared[name].rank is None and not declared[name].at and operands:
            dims[name] = Dim(name, DEFAULT_RANKS, operands[0], dims[name].size, dims[name].min)
    return dims


def leader(dims: dict[str, Dim], name: str) -> str:
    chain = [name]
    while (rank := dims[chain[-1]].rank) in dims:
        if rank in chain:
            fix = "give one of them a range, such as `rank: 1..3`"
            raise Mistake(f"the rank of {name} depends on itself", ("dims", name, "rank"), fix=fix)
        chain.append(rank)
    return chain[-1]


def rank_classes(dims: dict[str, Dim]) -> dict[str, str | None]:
    """For each group, one that stands for all that are certain to have its rank."""
    first: dict[object, str] = {}
    classes: dict[str, str | None] = {}
    for name, dim in dims.items():
        head = dims[leader(dims, name)]
        fixed = head.ranks if head.ranks and head.ranks[0] == head.ranks[1] else None
        classes[name] = (
            first.setdefault((head.rank or fixed or head.name, head.at), head.name) if dim.ranks else None
        )
    return classes


def twins(dims: dict[str, Dim]) -> dict[str, str]:
    """For each dim, one that stands for all that are certain to have its size."""
    roots = {name: name for name in dims}
    for name, dim in dims.items():
        other = (dim.size or "").strip()
        if other in dims and bool(dims[other].ranks) == bool(dim.ranks):
            old, new = roots[name], roots[other]
            roots = {each: new if root == old else root for each, root in roots.items()}
    return roots


def dim_key(model: SpecModel, name: str) -> Key:
    """Where a dim is declared, or else first used."""
    if name in model.dims:
        return ("dims", name)
    uses = (key for key, shape in _shapes(model) if any(name in axis.dims for axis in parse_shape(shape)))
    return next(uses, ("compute",))


def _shapes(model: SpecModel) -> list[tuple[Key, str]]:
    return [
        ((section, name, "shape"), tensor.shape)
        for section, tensors in (("inputs", model.inputs), ("outputs", model.outputs))
        for name, tensor in tensors.items()
    ]


def _groups_by_use(model: SpecModel) -> dict[str, bool]:
    groups: dict[str, bool] = {}
    for key, shape in _shapes(model):
        for axis in parse_shape(shape):
            for dim in axis.dims:
                if groups.setdefault(dim, axis.group) != axis.group:
                    fix = f"write `{dim}...` everywhere or nowhere"
                    raise Mistake(f"{dim} is used both as a group and as one axis", key, word=dim, fix=fix)
    return groups


def _axis_by_axis(model: SpecModel, name: str, size: str) -> list[str]:
    """The dims whose rank a size would have if they were groups."""

    def visit(node: ast.AST) -> list[str]:
        match node:
            case ast.Name(word):
                return [model.params[word].per or word if word in model.params else word]
            case ast.Call(ast.Name("size" | "flat")) | ast.Compare():
                return []
        return [word for child in ast.iter_child_nodes(node) for word in visit(child)]

    return visit(parse_expression(size, ("dims", name, "size"))[1])


def _rank_at(model: SpecModel, name: str, dim: DimModel) -> str:
    """How many axes a group has at each of those that its param names."""
    axes = [param for param, spec in model.params.items() if spec.type == "axis"]
    if dim.at not in axes:
        fix = suggest(dim.at or "", axes, "declare a param of type `axis`")
        raise Mistake(f"`{dim.at}` is not an axis param", ("dims", name, "at"), word=dim.at or "", fix=fix)
    if dim.rank is not None and (dim.rank not in model.params or model.params[dim.rank].type != "bool"):
        message = f"{name} has one axis at each of `{dim.at}`, so its rank can only be a bool param"
        raise Mistake(message, ("dims", name, "rank"), word=dim.rank, fix="remove `rank`")
    return dim.rank or "1"


def _rank(
    model: SpecModel, name: str, text: str | None, groups: dict[str, bool]
) -> tuple[tuple[int, int], str | None]:
    key = ("dims", name, "rank")
    if text is None:
        return DEFAULT_RANKS, None
    if found := re.fullmatch(r"\s*(\d{1,9})\s*(?:\.\.\s*(\d{1,9})\s*)?", text):
        low, high = int(found[1]), int(found[2] or found[1])
        if not low <= high <= limits.RANK:
            fix = f"write `LOW..HIGH` with LOW <= HIGH <= {limits.RANK}"
            raise Mistake(f"`{text}` is not a range of ranks", key, word=text, fix=fix)
        return (low, high), None
    usable = [param for param, spec in model.params.items() if spec.type in ("int", "bool", "axis")]
    usable += [group for group, is_group in groups.items() if is_group]
    if text not in usable:
        message = f"rank `{text}` is not a range, a group, or an int, bool or axis param"
        raise Mistake(message, key, word=text, fix=suggest(text, usable, "write it like `1..3`"))
    return (0, limits.RANK), text


def check_solvable(model: SpecModel, signature: Signature) -> None:
    """Follows the runtime's solver with names in place of numbers."""
    dims, head = signature.dim, signature.leader
    known = CONSTANTS.keys() - model.params.keys()
    ranked = {dim.name for dim in signature.dims if dim.ranks and dim.ranks[0] == dim.ranks[1]}
    # A required `ints` param gives the rank of a group that no input has.
    required = [param for param in signature.params if param.type == "ints" and not param.default]
    in_inputs = {head(dim) for tensor in signature.inputs for dim in tensor.dims}
    ranked |= {head(param.of or "") for param in required} - in_inputs

    def ready(text: str | None) -> bool:
        return not text or known.issuperset(names_in(text))

    progress = -1
    while progress < (progress := len(known) + len(ranked)):
        for param in signature.params:
            if ready(param.default) and (param.type != "ints" or head(param.of or "") in ranked):
                known.add(param.name)
        for dim in signature.dims:
            if dim.rank in known and dim.rank not in dims:
                ranked.add(dim.name)
            if dim.size and ready(dim.size) and (not dim.ranks or head(dim.name) in ranked):
                known.add(dim.name)
        for tensor in signature.inputs:
            unranked = {head(axis.dims[0]) for axis in tensor.axes if axis.group} - ranked
            if tensor.default is None and len(unranked) <= 1 and not any(dims[g].rank for g in unranked):
                ranked |= unranked
                for axis in tensor.axes:
                    if sum(dim not in known for dim in axis.dims) == 1:
                        known.update(axis.dims)
    unsolved = [dim for dim in signature.dims if dim.name not in known]
    for dim in sorted(unsolved, key=lambda dim: bool(dim.size))[:1]:
        what = "rank" if dim.ranks and head(dim.name) not in ranked else "size"
        message = f"dim {dim.name} cannot be solved from the required inputs and params"
        fix = f"use it in the shape of a required input, or give it a `{what}` under `dims`"
        if dim.size and what == "size":
            fix = "give it a size that does not depend on itself, or on other dims that cannot be solved"
        raise Mistake(message, dim_key(model, dim.name), word=dim.name, fix=fix)
