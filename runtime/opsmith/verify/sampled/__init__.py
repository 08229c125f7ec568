"""Holds a plan of any size to its reference, at a bounded cost on the host.

The plan runs in full, on inputs that repeat a random block. The reference is traced, and then computes only a
sample of each output, and of each statement that one stage leaves for another. It starts from what earlier
stages stored, so one element costs no more than the reductions of its own stage.
"""

from .sampler import Sampler

__all__ = ["Sampler"]
