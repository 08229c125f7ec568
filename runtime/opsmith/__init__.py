"""The runtime: binds, plans, compiles, launches and verifies generated operators."""
