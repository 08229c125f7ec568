"""One record for each shipped operator: PyTorch's way to compute it, and the calls to compare."""

from oracles import (
    activations,
    attention,
    batch_norms,
    bias,
    convolutions,
    indexing,
    layer_norms,
    layers,
    movement,
    ordering,
    pooling,
    products,
    reductions,
    sequences,
    training,
)

FAMILIES = (
    bias,
    convolutions,
    products,
    attention,
    layer_norms,
    batch_norms,
    activations,
    pooling,
    reductions,
    training,
    movement,
    indexing,
    ordering,
    sequences,
    layers,
)
ORACLES = {name: oracle for family in FAMILIES for name, oracle in family.ORACLES.items()}
