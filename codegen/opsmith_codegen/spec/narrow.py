"""Checks the temporaries that a spec lets kernels round."""

from __future__ import annotations

from collections.abc import Sequence

from opsmith_codegen import ir

from .declarations import Declarations
from .diagnostics import Mistake, Mistakes, suggest


def check_narrow(declared: Declarations, statements: Sequence[ir.Statement]) -> Sequence[str]:
    listed, signature, mistakes = declared.model.narrow, declared.signature, Mistakes()
    kinds = {statement.name: statement.kind for statement in statements if not statement.output}
    seen: set[str] = set()
    for position, name in enumerate(listed):
        cause, fix = "", f"remove `{name}` from `narrow`"
        if name in signature.output_names:
            cause, fix = "is an output", f"name a temporary, and copy that to `{name}`"
        elif name in signature.input_names:
            cause, fix = "is an input", "pass it in 16 bits, or name a temporary that copies it"
        elif name not in kinds:
            floats = [other for other, kind in kinds.items() if kind == "float"]
            cause, fix = "is not a temporary", suggest(name, floats, "name a temporary of `compute`")
        elif kinds[name] != "float":
            cause = f"holds {kinds[name]}s, which are never rounded"
        elif name in seen:
            cause, fix = "is listed twice", "remove one"
        seen.add(name)
        if cause:
            mistakes.found.append(Mistake(f"`{name}` {cause}", ("narrow", position), word=name, fix=fix))
    mistakes.check()
    return listed
