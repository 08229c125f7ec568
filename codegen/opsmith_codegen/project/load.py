"""Loads a spec file with all that follows from it."""

from __future__ import annotations

from pathlib import Path

from opsmith_codegen.autodiff import with_gradient
from opsmith_codegen.spec import Spec, read_spec
from opsmith_codegen.spec.document import Document


def load_spec(path: Path) -> Spec:
    return with_gradient(read_spec(Document(path)))
