"""The sets of cases. Each is a function that takes the factor of the batch sizes, and gives the cases."""

SETS = {
    "core": "races.memory:core",
    "memory": "races.memory:many",
    "conv": "races.products:backward_data",
    "forward": "races.products:forward",
    "weights": "races.products:backward_weights",
    "bmm": "races.products:matrices",
    "linear": "races.products:linear_layers",
    "reduced": "races.epilogues:reduced",
    "trained": "races.epilogues:trained",
    "eight_bits": "races.quantised:eight_bits",
    "four_bits": "races.quantised:four_bits",
    "attention": "races.attention:forward",
    "attention_gradient": "races.attention:training",
    "attention_float32": "races.attention:float32",
    "attention_variants": "races.attention:variants",
    "decoding": "races.attention:decoding",
    "loss": "races.attention:loss",
    "catalogue": "races.catalogue:cases",
    "kernelbench1": "races.kernelbench.level1:cases",
    "kernelbench2": "races.kernelbench.level2:cases",
}

# The options whose defaults change when one of these sets is named.
DEFAULTS = {
    "reduced": {"compile": True},
    "catalogue": {"compile": True, "ms": 15, "plans": False},
    # A worker holds up to 15 GB of the device's memory.
    **{f"kernelbench{level}": {"compile": True, "j": 4} for level in (1, 2)},
}
