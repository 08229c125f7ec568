"""Says which statements get a slow schedule or lose the tensor cores, why, and what would cure it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opsmith.core.signature import Signature
from opsmith_codegen import ir
from opsmith_codegen.ir.products import is_product, widest
from opsmith_codegen.lower import Stage, prologues
from opsmith_codegen.lower.contraction import Operand
from opsmith_codegen.lower.equations import Nest, solve
from opsmith_codegen.lower.storage import narrow_values

__all__ = ["Cliff", "cliffs"]

_NO_TILES = "It gets no contraction, and so loads both factors of every term"
_NO_TENSOR_CORES = "In 16 bits it loses the tensor cores"


@dataclass(frozen=True)
class Cliff:
    stage: str
    line: int  # in the spec file
    effect: str
    cause: str
    cure: str
    wasteful: bool = False  # whether the statement costs more than its mathematics needs

    def __str__(self) -> str:
        return f"{self.effect}: {self.cause}."


def cliffs(stages: Sequence[Stage], signature: Signature) -> list[Cliff]:
    stored = {statement.name: statement for stage in stages for statement in stage.statements}
    narrow = {name for name, each in narrow_values(stages, signature).items() if each.when is prologues.TRUE}
    found = []
    for number, stage in enumerate(stages, 1):
        for statement in stage.statements:
            notes: Iterable[tuple[str, str, str]] = ()
            if product := stage.product:
                sides = (product.left, product.right) if statement is stage.statements[0] else ()
                wide = (_inexact(side, stored, side.read.tensor in narrow, signature) for side in sides)
                notes = ((_NO_TENSOR_CORES, *each) for each in wide if each)
            elif not (stage.ordered or stage.sorts or stage.recurs):
                reductions = [(each, solve(each, signature)) for each in ir.find(ir.Reduce, statement.value)]
                waste = [note for each in reductions for note in _waste(*each)]
                found += [Cliff(f"stage{number}", statement.line, *note, wasteful=True) for note in waste]
                notes = () if waste else (note for each in reductions for note in _slowness(*each))
            found += [Cliff(f"stage{number}", statement.line, *note) for note in notes]
    return list(dict.fromkeys(found))


def _inexact(
    operand: Operand, stored: dict[str, ir.Statement], is_narrow: bool, signature: Signature
) -> tuple[str, str] | None:
    tensor = operand.read.tensor
    if tensor in stored and not is_narrow:
        value, head = stored[tensor].value, stored[tensor].text.partition("[")[0].strip()
        if name := value.name if isinstance(value, ir.Inlined) else tensor * (head == tensor):
            derived = signature.forward and signature.name == f"{signature.forward.operator}_grad"
            what = (
                f"the forward spec's value that `{name}` is, or is the gradient of,"
                if derived
                else f"`{name}`"
            )
            return f"`{name}` is kept in float32", f"list {what} under `narrow`"
        sources = _listed(stored[tensor].reads or ["the indices"])
        cause = f"the part that is computed from {sources} is kept in float32"
    elif prologues.split(operand.value, operand.read, signature).exact is prologues.FALSE:
        cause = f"16 bits do not hold its function of `{tensor}`"
    else:
        return None
    return cause, "give that part a statement of its own, and list its name under `narrow`"


def _waste(reduction: ir.Reduce, nest: Nest) -> Iterator[tuple[str, str, str]]:
    if nest.solved:
        return
    loops = {*reduction.free, *reduction.over}
    factors = [factor for factor in ir.factors(reduction.term) if not factor.free.isdisjoint(reduction.over)]
    if reduction.op == "sum" and len(factors) > 1:
        for index in reduction.over:
            parts = [part for part in (*factors, *nest.where) if index in part.free]
            if parts and (spared := loops.difference(*(part.free for part in parts))):
                yield (
                    f"It repeats a sum over `{index.dim}` for each value of {_listed(_dims(spared))}",
                    f"the factors that have `{index.name}` lack {'those' if len(spared) > 1 else 'that'}",
                    f"sum over `{index.dim}` first, in a statement of its own",
                )
                return
    moved = {index for test in nest.where for index in test.free} - reduction.term.free - set(reduction.over)
    tests = [test for test in nest.where if test.free & moved and test.free & set(reduction.over)]
    reads = ir.find(ir.Read, *tests)
    if tests and not any(read.type == "float" or (read.free & moved and read.free - moved) for read in reads):
        yield (
            f"It tests every term for each value of {_listed(_dims(moved))}",
            "its condition is no equation, prefix or scatter that can be solved",
            "read at a computed position, or use one equation or one bound for each sum",
        )


def _slowness(reduction: ir.Reduce, nest: Nest) -> Iterator[tuple[str, str, str]]:
    inner = [child for child in reduction.children if child.reduces]
    walked = [read for read in ir.find(ir.Read, reduction) if not read.free.isdisjoint(nest.looped)]
    if inner and any(read.plain for read in walked):
        cure = "give the inner reduction a statement of its own"
        yield (
            "One work-item runs its whole reduction",
            "each term has a reduction that cannot run ahead",
            cure,
        )
    if inner or len(widest(read.free & reduction.free for read in walked)) < 2:
        return
    term = ir.bare(reduction.term)
    if reduction.op != "sum":
        yield _NO_TILES, f"it is a `{reduction.op}`, and not a plain sum", "state it through sums of products"
    elif reduction.type == "int":
        yield _NO_TILES, "a sum of integers is exact in int64", "put `float(...)` around a factor"
    elif isinstance(term, ir.Apply) and term.op in ("+", "-"):
        yield _NO_TILES, "its term adds several parts", "write a sum for each product"
    elif not is_product(reduction):
        cause = "its term does not split into two factors that each lack an index of the result"
        yield _NO_TILES, cause, "expand the term into products, and write a sum for each"
    elif reduction.can_fail:
        cause = "a read that can be out of range stands under a condition that lacks its indices"
        yield _NO_TILES, cause, "give that read a statement of its own, or its tensor an `outside`"
    else:
        cause = "a condition or a position joins the indices of both operands"
        yield _NO_TILES, cause, "move the condition into one factor, or out of the sum"


def _dims(indices: Iterable[ir.Index]) -> list[str]:
    return sorted({index.dim for index in indices})


def _listed(names: Sequence[str]) -> str:
    quoted = [name if " " in name else f"`{name}`" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
