"""Finds out whether the members of a batch are computed apart from each other."""

from __future__ import annotations

from opsmith.core.signature import Tensor
from opsmith_codegen import ir
from opsmith_codegen.spec import Spec


def is_separable(spec: Spec) -> bool:
    """Whether a slice of the outermost dim of each output follows from the same slice of the inputs alone."""
    signature, batch = spec.signature, spec.signature.outermost
    if batch is None:
        return False
    sliced = [*signature.outputs, *(tensor for tensor in signature.inputs if batch in tensor.dims)]
    return all(_leads(batch, tensor) for tensor in sliced) and all(
        _keeps_apart(batch, statement) for statement in spec.statements
    )


def _leads(batch: str, tensor: Tensor) -> bool:
    if tensor.dims.count(batch) != 1 or tensor.broadcast or tensor.sum_to:
        return False
    return tensor.axes[0].dims == (batch,)


def _keeps_apart(batch: str, statement: ir.Statement) -> bool:
    """Whether it uses the dim only to read the member that it assigns."""
    own = next((index for index in statement.indices if index.dim == batch), None)
    others = [statement.value]  # the operands that are not such an index of a read
    for node in ir.walk(statement.value):
        if isinstance(node, ir.Read):
            if any(dim == batch and index is not own for dim, index in zip(node.dims, node.indices)):
                return False
            others += [index for dim, index in zip(node.dims, node.indices) if dim != batch]
        else:
            others += [*node.children, *(node.over if isinstance(node, ir.Reduce) else ())]
    return not any(isinstance(node, ir.Index | ir.Extent) and node.dim == batch for node in others)
