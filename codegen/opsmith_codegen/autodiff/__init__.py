"""From the typed statements of a spec to the spec of its gradient."""

from __future__ import annotations

from dataclasses import replace

from opsmith_codegen.spec import Spec, SpecError, read_spec
from opsmith_codegen.spec.document import Document
from opsmith_codegen.spec.load import located

from .derive import check_gradient, derive, too_large


def with_gradient(spec: Spec) -> Spec:
    """The spec, together with the one that its `gradient:` asks for."""
    if not spec.differentiated:
        return spec
    with located(spec.document):
        names = check_gradient(spec.differentiated, spec.signature, spec.statements)
        spec = replace(spec, signature=replace(spec.signature, gradient=names))
        return replace(spec, gradient=_derived(spec))


def _derived(spec: Spec) -> Spec:
    """A derived spec is right by construction, but it is longer than its origin, and so may pass a limit."""
    try:
        text = derive(spec.document.data, spec.signature, spec.statements, spec.declared.names.groups)
        derived = read_spec(Document(spec.document.path, text), spec.declared)
    except RecursionError:
        raise too_large("its expressions nest too deeply") from None
    except SpecError as error:
        raise too_large(error.diagnostics[0].message) from None
    # With no outputs, examples still tell the suite of calls that are legal.
    calls = tuple(replace(example, outputs={}) for example in spec.signature.examples)
    return replace(derived, signature=replace(derived.signature, examples=calls))
