"""A spec that passed every check."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opsmith.core.signature import Signature
from opsmith_codegen import ir

from .declarations import Declarations
from .document import Document


@dataclass(frozen=True)
class Spec:
    document: Document
    signature: Signature
    statements: tuple[ir.Statement, ...]
    doc: str
    docs: Mapping[str, str]  # of params and tensors
    declared: Declarations
    differentiated: tuple[str, ...] = ()  # the inputs under `gradient:`
    forward_path: Path | None = None  # the spec beside it that `backward_of` names
    called: Mapping[str, str] = field(
        default_factory=dict
    )  # the specs that it calls, as a package keeps them
    depth: int = 0  # of its calls
    gradient: Spec | None = None  # the spec that was derived from it
    overloads: tuple[Spec, ...] = ()

    @property
    def name(self) -> str:
        return self.signature.name

    @property
    def derived(self) -> list[Spec]:
        """Its gradient, its overloads and theirs."""
        own = [self.gradient] if self.gradient else []
        return own + [spec for overload in self.overloads for spec in (overload, *overload.derived)]
