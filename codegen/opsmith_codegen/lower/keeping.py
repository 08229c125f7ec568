"""The matrix products that a forward call can keep, so that its gradient need not compute them again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.products import in_product_form, is_product
from opsmith_codegen.spec import Spec

from . import contraction
from .separate import can_move
from .sharing import form_of


def forward_products(spec: Spec) -> Iterator[ir.Statement]:
    """The statements of a derived gradient that have a product, and follow from the inputs alone.

    That of a recurrence has none worth keeping: it runs all the steps again.
    """
    signature = spec.signature
    if not signature.forward or spec.name != f"{signature.forward.operator}_grad":
        return
    if any(statement.step for statement in spec.statements):
        return
    later = set(signature.forward.seeds)
    for statement, formed in zip(spec.statements, in_product_form(spec.statements, signature.narrow)):
        if not later.isdisjoint(statement.reads):
            later.add(statement.name)
        elif statement.kind == "float" and not statement.output and _multiplies(formed, signature):
            yield statement


def _multiplies(statement: ir.Statement, signature: Signature) -> bool:
    reductions = ir.find(ir.Reduce, statement.value)
    return any(map(is_product, reductions)) or bool(contraction.match(statement, signature))


def with_products_named(spec: Spec) -> tuple[Spec, tuple[str, ...]]:
    """The forward spec with a statement for each such product that it has too, and their names."""
    statements, names = list(spec.statements), []
    taken = {*spec.signature.tensors, *spec.signature.param_names, *(each.name for each in statements)}
    taken |= {index.name for each in statements for index in ir.find(ir.Index, each.value, *each.indices)}
    for wanted in forward_products(spec.gradient) if spec.gradient else ():
        for at, statement in enumerate(statements):
            if (part := _equal_part(statement, wanted)) is None:
                continue
            if part is statement.value and statement.name == wanted.name:
                names += [wanted.name] * (not statement.output)
            elif wanted.name not in taken:
                own = replace(statement, name=wanted.name, value=part, text=wanted.text, output=None)
                rest = replace(statement, value=ir.substitute(statement.value, {part: own.read()}))
                statements[at : at + 1] = own, rest
                names.append(own.name)
            break
    return replace(spec, statements=tuple(statements)), tuple(names)


def _equal_part(statement: ir.Statement, wanted: ir.Statement) -> ir.Expr | None:
    """What has the wanted statement's value, element for element."""
    if statement.step or statement.dims != wanted.dims:
        return None
    theirs = form_of(wanted.value, ())
    slots = [wanted.indices.index(index) for index in theirs.indices]
    for node in ir.walk(statement.value, enter=lambda node: not isinstance(node, ir.Reduce)):
        if node.reduces and can_move(node, statement):
            form = form_of(node, ())
            if form.key is theirs.key and list(map(statement.indices.index, form.indices)) == slots:
                return node
    return None
