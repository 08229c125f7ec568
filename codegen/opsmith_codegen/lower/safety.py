"""What the runtime must know to run stages safely: which reads can fail, and what may be overwritten."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .stages import Stage


def checks(stage: Stage) -> Literal["none", "data", "sizes"]:
    """What decides whether a read is out of range: `sizes` if for some read no tensor has a say."""
    values = [statement.value for statement in stage.statements]
    if any(map(_fails_by_sizes, values)):
        return "sizes"
    return "data" if any(value.can_fail for value in values) else "none"


def _fails_by_sizes(node: ir.Expr) -> bool:
    if not node.can_fail:
        return False
    if isinstance(node, ir.Read) and node.outside is None:
        computed = (index for index, inside in zip(node.indices, node.inside) if not inside)
        if any(not ir.find(ir.Read, index) for index in computed):
            return True
    guards = 0  # how many of the first children decide whether the later ones are evaluated
    if isinstance(node, ir.Reduce):
        guards = len(node.where)
    elif isinstance(node, ir.Apply) and node.op in ("if", "and", "or"):
        guards = 1
    for position, child in enumerate(node.children):
        if _fails_by_sizes(child):
            return True
        if position < guards and ir.find(ir.Read, child):
            break
    return False


def in_place(stages: Sequence[Stage], signature: Signature) -> Iterator[tuple[str, str]]:
    """Each (output, input) where the output is the last to read the input, element for element."""
    last = {name: (stage, s) for stage in stages for s in stage.statements for name in s.reads}
    for tensor in signature.inputs:
        if tensor.name not in last:
            continue
        stage, statement = last[tensor.name]
        by_element = not stage.serial or (stage.base and stage.base.tensor == tensor.name)
        if not statement.output or not by_element or stage.levels[statement.name] != "element":
            continue
        reads = ir.find(ir.Read, *(member.value for member in stage.statements))
        own = all(
            read.plain and read.indices == statement.indices for read in reads if read.tensor == tensor.name
        )
        if own and signature.tensors[statement.output].axes == tensor.axes:
            yield statement.output, tensor.name
