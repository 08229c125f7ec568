"""An operator's generated files: its description, its kernels and its reference."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from opsmith.backend.base import Device
from opsmith.core import model
from opsmith.core.problem import Problem
from opsmith.plan import Plan, Policy, make_plan, policy

from .memo import loose_params


class Generated:
    """All that it takes to plan a call and to run its two halves. `Operator` adds the calls themselves."""

    def __init__(self, definition: Mapping[str, Any], file: str) -> None:
        model.check_format(definition)
        self._data = definition
        self.name: str = definition["signature"]["name"]
        self.folder = Path(os.path.abspath(file)).parent

    @cached_property
    def definition(self) -> model.Definition:
        return model.load(self._data)

    @cached_property
    def signature(self) -> model.Signature:
        return self.definition.signature

    @cached_property
    def reference_function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = importlib.import_module(".reference", type(self).__module__).reference
        return function

    @cached_property
    def reference_source(self) -> str:
        return (self.folder / "reference.py").read_text("utf-8")

    @cached_property
    def loose_params(self) -> frozenset[str]:
        return loose_params(self.definition)

    def plan(self, problem: Problem, device: Device, policy: Policy = policy.DEFAULT) -> Plan:
        return make_plan(self.definition, self.folder, problem, device, policy)

    def sibling(self, name: str, package: str | None = None) -> Any:
        """Another operator, by default of this one's package. Raises `ImportError` if there is none."""
        package = package or type(self).__module__.rpartition(".")[0]
        return importlib.import_module(f"{package}.{name}").operator
