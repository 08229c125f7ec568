"""A contraction's pieces of code, and its description for the runtime."""

from __future__ import annotations

from dataclasses import dataclass, replace

from opsmith.core import model
from opsmith.core.model import Buffer
from opsmith.core.stems import stem
from opsmith_codegen import ir
from opsmith_codegen.ir import folding
from opsmith_codegen.ir.text import unparse
from opsmith_codegen.lower import prologues
from opsmith_codegen.lower.contraction import Operand, Product
from opsmith_codegen.lower.equations import Linear
from opsmith_codegen.lower.stages import Pool, Stage

from .expressions import certain_reductions, reducer
from .patterns import StageCode
from .pieces import Piece, epilogue, piece, term_piece
from .symbols import Symbols

_TERMS = 1 << 20  # the serial of a summed index that stands outside its sum


@dataclass(frozen=True)
class OperandCode:
    whole: Piece  # the factor that an `element` gives
    core: Piece  # the same without what can move out of the sum
    buffer: str
    default: str | None
    outside: str | None


@dataclass(frozen=True)
class ProductCode:
    left: OperandCode
    right: OperandCode
    scale: str | None  # what the cores lack
    epilogue: Piece  # the statement, given the sum as `total`
    sum: Piece
    outer: Piece | None  # the sum, given as `total` that of the two operands alone


def stage_code(product: Product, symbols: Symbols) -> StageCode:
    statement, *later = symbols.stage.statements
    found = _code(statement, product, symbols)
    functions = [found.sum, *filter(None, [found.outer]), found.epilogue]
    # Where only some branches take a sum that can read out of range, the others must not.
    lazy = product.reduction.can_fail and product.reduction not in certain_reductions(statement.value)
    if lazy:
        functions.append(replace(piece(statement, symbols), role="checked"))
    followers = [piece(each, symbols) for each in later if symbols.stage.levels[each.name] == "element"]
    pools = [_pool(each, symbols) for each in later[len(followers) :]]
    values = [found.epilogue, *followers]
    context: dict[str, object] = {
        "product": found,
        "part": None,
        "pieces": [functions[-1], *followers],
        "epilogue": values,
        "pools": pools,
        "condenser": symbols.stage.reduced and reducer(symbols.stage.reduced),
    }
    described = _describe(statement, product, symbols)
    if part := symbols.stage.part:
        element, total, record = _part(statement, part, product, tuple(described.summed), symbols)
        described = replace(described, part=record)
        context |= {"part": element, "sum_with_part": total}
        functions += [element, total]
    functions += [*followers, *(code for pool in pools for code in pool if code)]
    return StageCode("product", [*values, *(value for _, value in pools)], functions, context, described)


def _pool(statement: ir.Statement, symbols: Symbols) -> tuple[Piece | None, Piece]:
    """A term of the statement's window, if it has one, and the statement given their result."""
    for reduction in ir.find(ir.Reduce, statement.value):
        return term_piece(statement, reduction, symbols), epilogue(statement, reduction, symbols)
    return None, piece(statement, symbols)


def _part(
    statement: ir.Statement, part: ir.Statement, product: Product, summed: tuple[str, ...], symbols: Symbols
) -> tuple[Piece, Piece, model.Part]:
    """One element of the right operand, at a `col` and a `term`; and the sum that computes them."""
    read = product.right.read
    value = ir.substitute(part.value, dict(zip(part.indices, read.indices)))
    symbols.declare(ir.find(ir.Read, value))
    total = piece(replace(statement, value=ir.substitute(product.reduction, {read: value})), symbols)

    terms = {index: replace(index, serial=_TERMS + n) for n, index in enumerate(product.reduction.over)}
    names = {own: symbols.names.fresh(stem(f"{own.name}_term")) for own in terms.values()}
    symbols.indices |= names.items()
    symbols.declare(ir.find(ir.Read, value := ir.substitute(value, terms)))
    element = piece(replace(statement, value=value, text=part.text), symbols)
    moving = tuple(
        access for access in symbols.accesses if not set(access.indices).isdisjoint(names.values())
    )
    symbols.accesses = {access: None for access in symbols.accesses if access not in moving}
    spanned = {access.name for access in moving if access.buffer}
    operands = [each if each.name in spanned else each.reading("GET") for each in element.operands]
    record = model.Part(part.reads, moving, dict(zip(summed, names.values())))
    return replace(element, role="part", operands=operands), replace(total, role="sum_with_part"), record


def _code(statement: ir.Statement, product: Product, symbols: Symbols) -> ProductCode:
    def of(value: ir.Expr, bound: dict[ir.Expr, str]) -> Piece:
        return piece(replace(statement, value=value), symbols, bound)

    operands, factors = [], []
    for operand, split in _splits(product, symbols):
        read = operand.read
        default = symbols.default(read.tensor)
        operands.append(
            OperandCode(
                of(operand.value, {read: "element"}),
                of(split.core, {read: "element"}),
                symbols.source(read.tensor).name,
                symbols.constant(default).code if default else None,
                symbols.constant(read.outside).code if read.outside and not read.plain else None,
            )
        )
        factors += [symbols.scalar(split.factor)] if split.factor is not prologues.ONE else []
    own = (Buffer("packed", "left"), Buffer("packed", "right"), Buffer("partials"), Buffer("taps"))
    symbols.buffers |= dict.fromkeys([*map(symbols.source, symbols.stage.sources), *own])
    total = replace(of(product.reduction, {}), role="sum")
    left, right = operands
    outer = None
    if product.outer:
        scaled = replace(
            statement, value=folding.product([product.reduction, folding.product(product.outer)])
        )
        outer = replace(epilogue(scaled, product.reduction, symbols), role="scaled")
    last = epilogue(statement, product.reduction, symbols)
    return ProductCode(left, right, " * ".join(factors) or None, last, total, outer)


def _describe(statement: ir.Statement, product: Product, symbols: Symbols) -> model.Contraction:
    taken = ir.Names(symbols.indices.values())
    names: dict[ir.Expr, str] = {index: taken.fresh(index.name) for index in product.reduction.over}
    names |= symbols.indices.items()

    def affine(form: Linear) -> model.Affine:
        return model.Affine(unparse(form.constant), {names[i]: unparse(f) for i, f in form.factors.items()})

    first, second = (
        model.Prologue(
            unparse(split.exact),
            unparse(split.bare),
            unparse(split.unscaled),
            ir.is_zero(operand.read.outside),
        )
        for operand, split in _splits(product, symbols)
    )
    left, right = product.left.read, product.right.read
    pool = symbols.stage.pool or Pool((), ())
    result, reduced = _only_result(symbols.stage), symbols.stage.reduced
    plain: ir.Expr = prologues.FALSE
    if result and not product.outer:
        plain = prologues.split(result, product.reduction, symbols.signature).identity
    return model.Contraction(
        symbols.source(left.tensor),
        tuple(map(affine, product.left_indices)),
        symbols.source(right.tensor),
        tuple(names[index] for index in right.indices),
        {names[index]: index.dim for index in product.reduction.over},
        tuple(names[index] for index in product.batch),
        tuple(names[index] for index in product.columns),
        {names[index]: affine(equation) for index, equation in product.equations.items()},
        padded=left.outside is not None,
        prologues=(first, second),
        plain_result=unparse(plain),
        masked=product.masked,
        scaled=bool(product.outer),
        sources=tuple(map(symbols.source, symbols.stage.sources)),
        spreads=_is_summed(statement, symbols) and not (product.equations or symbols.stage.part),
        window=tuple(names[index] for index in pool.window),
        pooled=tuple((affine(form), dim) for form, dim in pool.positions),
        reduced=tuple(names[index] for index in reduced.over) if reduced else (),
    )


def _only_result(stage: Stage) -> ir.Expr | None:
    """Its last statement as a function of the sum, unless an earlier one is an output."""
    match stage.statements:
        case [only]:
            return only.value
        case [first, last] if not (first.output or stage.pool):
            return ir.substitute(last.value, {first.read(): first.value})
    return None


def _is_summed(statement: ir.Statement, symbols: Symbols) -> bool:
    return bool(statement.output and symbols.signature.tensors[statement.output].sum_to)


def _splits(product: Product, symbols: Symbols) -> list[tuple[Operand, prologues.Split]]:
    operands = (product.left, product.right)
    return [(each, prologues.split(each.value, each.read, symbols.signature)) for each in operands]
