"""From the typed statements of a spec to the spec of its gradient."""

from __future__ import annotations

import sys
from dataclasses import replace

from opsmith_codegen.spec import Spec, limits, read_spec
from opsmith_codegen.spec.document import Document
from opsmith_codegen.spec.load import located

from .derive import check_gradient, derive


def with_gradient(spec: Spec) -> Spec:
    """The spec, together with the one that its `gradient:` asks for."""
    if not spec.differentiated:
        return spec
    with located(spec.document):
        names = check_gradient(spec.differentiated, spec.signature, spec.statements)
        spec = replace(spec, signature=replace(spec.signature, gradient=names))
        return replace(spec, gradient=_derived(spec))


def _derived(spec: Spec) -> Spec:
    # Until it is cut up, a derivative is several times as deep as its statement, and each level takes frames.
    frames = sys.getrecursionlimit()
    sys.setrecursionlimit(frames + 40 * limits.EXPRESSION_DEPTH)
    try:
        text = derive(spec)
    finally:
        sys.setrecursionlimit(frames)
    with limits.lifted():
        derived = read_spec(Document(spec.document.path, text), spec.declared)
    # With no outputs, examples still tell the suite of calls that are legal.
    calls = tuple(replace(example, outputs={}) for example in spec.signature.examples)
    return replace(derived, signature=replace(derived.signature, examples=calls))
