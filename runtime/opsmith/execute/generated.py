"""An operator's generated files: its description, its kernels and its reference."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from opsmith.backend.base import Device
from opsmith.core import model
from opsmith.core.problem import Problem
from opsmith.core.signature import Signature
from opsmith.plan import Plan, Policy, make_plan, policy
from opsmith.plan.marks import loose_params

from .migration import regenerated


class Generated:
    """All that it takes to plan a call and to run its two halves. `Operator` adds the calls themselves."""

    def __init__(self, definition: Mapping[str, Any], file: str) -> None:
        model.check_format(definition)
        self.name: str = definition["signature"]["name"]
        self.folder = Path(os.path.abspath(file)).parent
        self._module = type(self).__module__
        self.package_name = self._module.rpartition(".")[0]
        self.running_folder = self.folder  # holds the kernels and the reference that run
        if definition["format"] < model.FORMAT:
            self._module = regenerated(self.folder, self.package_name, definition["format"])
            module = sys.modules[self._module]
            definition, self.running_folder = module.DEFINITION, module.operator.folder
        self._data = definition

    @cached_property
    def definition(self) -> model.Definition:
        return model.load(self._data)

    @cached_property
    def signature(self) -> Signature:
        return self.definition.signature

    @cached_property
    def reference_function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = importlib.import_module(".reference", self._module).reference
        return function

    @cached_property
    def reference_source(self) -> str:
        return (self.running_folder / "reference.py").read_text("utf-8")

    @cached_property
    def loose_params(self) -> frozenset[str]:
        return loose_params(self.definition)

    def plan(self, problem: Problem, device: Device, policy: Policy = policy.DEFAULT) -> Plan:
        return make_plan(self.definition, self.running_folder, problem, device, policy)

    def replan(self, plan: Plan, problem: Problem) -> Plan:
        """A plan with the choices of another, for a problem with the same tensors, dtypes and ranks."""
        derived = plan.recipe and plan.recipe.plan_for(problem)
        return derived or self.plan(problem, plan.device, plan.same_choices)

    def sibling(self, name: str, package: str | None = None) -> Any:
        """Another operator, by default of this one's package. Raises `ImportError` if there is none."""
        return importlib.import_module(f"{package or self.package_name}.{name}").operator
