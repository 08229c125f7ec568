"""Counts the arithmetic of a call, for its place on a roofline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.bench.measure import Measurement
from opsmith.core.expressions import evaluate
from opsmith.core.sizes import Sizes
from opsmith.operator import Operator
from opsmith.plan.shortcuts import work_of
from opsmith_codegen import ir
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower import lower
from opsmith_codegen.lower.loops import stage_nests
from opsmith_codegen.lower.narrowing import FROM_SHORT, TO_SHORT
from opsmith_codegen.project.load import load_spec

_FREE = ("if", "and", "or", "not", "float", "int", "flat", FROM_SHORT, TO_SHORT)


def operations(op: Operator, found: Measurement) -> int:
    """Each operator, function and term of a reduction counts as one. Working out an index counts as none."""
    problem, sizes = found.problem, found.problem.sizes
    needed = work_of(op.definition, problem).needed
    spec = load_spec(op.folder / "spec.yaml")
    total = found.flops
    for stage in lower(spec, centres=False):
        if stage.product and found.flops:
            continue
        for statement in stage.statements:
            if statement.name in needed:
                nests = stage_nests(replace(stage, statements=[statement]), spec.signature)
                times = {False: sizes.count(*statement.dims), True: max(sizes.count(*n) for n in nests)}
                total += sum(times[looped] for looped in _counted(statement.value, sizes))
    return total


def _counted(root: ir.Expr, sizes: Sizes) -> Iterator[bool]:
    """For each operation that this call evaluates, whether it lies inside a reduction."""
    seen: set[ir.Expr] = set()
    stack = [(root, False)]
    while stack:
        node, looped = stack.pop()
        if node in seen or node.uniform or isinstance(node, ir.Read) or not ir.find(ir.Read, node):
            continue
        seen.add(node)
        looped |= isinstance(node, ir.Reduce)
        children = node.children
        if isinstance(node, ir.Apply) and node.op == "if" and children[0].uniform:
            children = (children[1] if evaluate(unparse(children[0]), sizes.values) else children[2],)
        if isinstance(node, ir.Reduce) or (isinstance(node, ir.Apply) and node.op not in _FREE):
            yield looped
        stack += [(child, looped) for child in children]
