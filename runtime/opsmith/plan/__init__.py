"""From a problem to the kernels that solve it."""

from .plan import Plan, Step
from .planner import make_plan
from .policy import Choice, Policy

__all__ = ["Choice", "Plan", "Policy", "Step", "make_plan"]
