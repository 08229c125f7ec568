"""From typed statements to stages: inlining, hoisting of reductions, and fusion."""

from __future__ import annotations

from opsmith_codegen import ir
from opsmith_codegen.ir.products import in_product_form
from opsmith_codegen.ir.recurrences import grouped, in_order
from opsmith_codegen.spec import Spec

from .branches import merged
from .centres import with_rests
from .condensing import mark_reductions
from .factoring import Factoring
from .hoist import hoist
from .inline import absorbed, inline
from .keeping import forward_products
from .narrowing import narrowed
from .ranks import with_sorts
from .recurrences import lightened
from .separate import Separator
from .sharing import shared
from .stages import Stage, fuse
from .storage import with_origins
from .streaming import Streamed, streamed
from .summing import summing_stage, sums

__all__ = ["Stage", "Streamed", "lower", "lower_both"]


def lower(spec: Spec, *, centres: bool = True) -> list[Stage]:
    """Without `centres`, means keep the arithmetic that the spec gives them."""
    return _stages(spec, *_statements(spec, centres))


def lower_both(spec: Spec) -> tuple[list[Stage], Streamed | None]:
    """The stages that store each product, and those that stream one."""
    found = _statements(spec, centres=True)
    other = streamed(*found)
    return _stages(spec, *found), other


def _stages(
    spec: Spec, statements: list[ir.Statement], totals: list[ir.Statement], factoring: Factoring
) -> list[Stage]:
    signature, handed = spec.signature, [statement.name for statement in forward_products(spec)]
    stages = [*fuse(statements, signature, handed), *map(summing_stage, totals)]
    mark_reductions(stages, signature, factoring.names, handed)
    return [with_origins(stage, stages, signature) for stage in stages]


def _statements(spec: Spec, centres: bool) -> tuple[list[ir.Statement], list[ir.Statement], Factoring]:
    """In the forms that stages take; then the sums of the outputs with `sum_to`."""
    signature = spec.signature
    names = ir.Names([*signature.tensors, *(statement.name for statement in spec.statements)])
    totals = list(sums(spec.statements, signature, names))
    written = with_sorts(in_product_form(spec.statements, signature.narrow), names)
    inlined = in_order(inline([*written, *totals]))
    if (once := shared(inlined, signature.narrow, names)) != inlined:
        inlined = in_order(inline(once))
    inlined = narrowed(absorbed(inlined, signature), signature)
    first_total = len(inlined) - len(totals)
    separator, separated = Separator(signature, names), list[ir.Statement]()
    for group in grouped(inlined[:first_total]):
        plain, loop = lightened(group, names) if group[0].step else (group, [])
        separated += [*(part for statement in plain for part in separator.separate(merged(statement))), *loop]
    factoring = Factoring(signature, names)
    statements = [part for each in separated for part in ([each] if each.step else hoist(each, factoring))]
    statements = with_rests(statements, signature, names) if centres else statements
    return statements, inlined[first_total:], factoring
