"""One record for each shipped operator: PyTorch's way to compute it, and the calls to compare."""

from oracles import activations, bias, convolutions, layer_norms, products

FAMILIES = (bias, convolutions, products, layer_norms, activations)
ORACLES = {name: oracle for family in FAMILIES for name, oracle in family.ORACLES.items()}
