"""Lets reductions that wait for one another share one pass over the cols.

What a term takes from an earlier reduction of the pass must move out of its sum. A factor or a test that no
col changes just moves. So does `d` in `exp(x + d)`: the kernel sums `exp(x - m)` for a running maximum `m` of
`x`, its *peak*, and multiplies by `exp(m + d)` at the end.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from opsmith_codegen import ir

from ..separate import certain
from . import terms
from .bounds import stand_in
from .consumers import Consumer
from .space import Indices, NoStream, Operand, Space, dots_in, operands_of
from .terms import EXP, LOWEST, MINUS_ONE, ZERO, Algebra, Nodes, Term

# In the formula of a result: the sum that the kernel holds, and its peak.
HELD, PEAK = stand_in("held"), stand_in("peak")

_GUARDED_READ = "a read that can be out of range stands under a condition. Give its tensor an `outside`"


@dataclass(frozen=True)
class Peak:
    tests: Nodes
    value: ir.Expr


@dataclass(frozen=True)
class Fold:
    """How a kernel comes to a consumer's result."""

    consumer: Consumer
    term: ir.Expr | None  # what it adds up, but for the peak's exponential. An extreme has none
    peak: ir.Expr | None
    result: ir.Expr  # of an extreme. For a sum, what multiplies it


@dataclass(frozen=True)
class Stream:
    space: Space
    folds: tuple[Fold, ...]
    visible: Nodes  # where one of these fails, no fold has a term. Their own terms do not test them

    @property
    def dots(self) -> list[ir.Reduce]:
        return dots_in(*(fold.consumer.reduction for fold in self.folds))

    @property
    def operands(self) -> list[Operand]:
        of_dots = (operand for dot in self.dots for operand in operands_of(dot, self.space.cols))
        return list(dict.fromkeys([*of_dots, *filter(None, (fold.consumer.operand for fold in self.folds))]))

    @property
    def widths(self) -> Indices:
        return tuple(dict.fromkeys(index for fold in self.folds for index in fold.consumer.width))


@dataclass
class Pass:
    """`members` are its consumers, and the statements that follow from them for each row or result."""

    members: list[ir.Statement | Consumer] = field(default_factory=list)

    @property
    def consumers(self) -> list[Consumer]:
        return [member for member in self.members if isinstance(member, Consumer)]

    @property
    def statements(self) -> list[ir.Statement]:
        return [member.statement if isinstance(member, Consumer) else member for member in self.members]

    def takes(self, item: ir.Statement | Consumer) -> bool:
        statement = item.statement if isinstance(item, Consumer) else item
        own = {member.name: member for member in self.statements}
        reads = [read for read in ir.find(ir.Read, statement.value) if read.tensor in own]
        if any(read.indices != own[read.tensor].indices for read in reads):
            return False
        if isinstance(item, Consumer):
            try:
                return bool(stream_of([*self.members, item]))
            except NoStream:
                return False
        kept = set(_kept(self.consumers[0]))
        shapes = [kept, *(set(each.statement.indices) for each in self.consumers)]
        plain = not (statement.step or statement.value.reduces or statement.value.can_fail)
        return bool(reads) and plain and set(statement.indices) in shapes


def _kept(consumer: Consumer) -> Indices:
    return tuple(index for index in consumer.statement.indices if index not in consumer.width)


def _space(consumers: Sequence[Consumer]) -> Space:
    kept, cols = _kept(consumers[0]), consumers[0].reduction.over
    if any((set(_kept(each)), set(each.reduction.over)) != (set(kept), set(cols)) for each in consumers):
        raise NoStream
    dots = dots_in(*(each.reduction for each in consumers))
    operands = [*(operands_of(dot, cols)[1] for dot in dots), *(each.operand for each in consumers)]
    shared = {index for operand in operands if operand for index in operand.read.free}
    if shared >= set(kept):
        raise NoStream("no two of its results share an operand's line")
    return Space(tuple(i for i in kept if i in shared), tuple(i for i in kept if i not in shared), cols)


def _plain(node: ir.Expr) -> ir.Expr:
    """Without names. One that can read out of range stays whole, since the spec evaluates it everywhere."""

    def rule(part: ir.Expr) -> ir.Expr:
        return part.value if isinstance(part, ir.Inlined) and not _own_failures(part.value) else part

    return ir.rewrite(node, rule)


def stream_of(members: Sequence[ir.Statement | Consumer]) -> Stream:
    consumers = [member for member in members if isinstance(member, Consumer)]
    late = {member.statement.name if isinstance(member, Consumer) else member.name for member in members}
    builder = _Builder(Algebra(_space(consumers)), late)
    drafts = [builder.draft(consumer) for consumer in consumers]
    drafts = [builder.shifted(draft) for draft in drafts]
    can_fail = any(consumer.reduction.can_fail for consumer in consumers)
    common = [test for test in drafts[0].tests if all(test in draft.tests for draft in drafts)]
    visible = () if can_fail else tuple(test for test in common if _is_structural(test))
    folds = tuple(builder.fold(draft, visible) for draft in drafts)
    if can_fail:
        _check_reads(folds)
    return Stream(builder.algebra.space, folds, visible)


def _is_structural(test: ir.Expr) -> bool:
    return not any(node.type == "float" and not node.uniform for node in ir.walk(test))


def _check_reads(folds: Sequence[Fold]) -> None:
    """A kernel must evaluate a read that can fail just where the spec does."""
    parts = [part for fold in folds for part in (fold.term, fold.peak) if part]
    outermost = ir.walk(*parts, enter=lambda node: not isinstance(node, ir.Inlined))
    evaluated = set().union(*map(certain, parts))
    for node in outermost:
        if node.can_fail and isinstance(node, ir.Inlined | ir.Read) and node not in evaluated:
            raise NoStream(_GUARDED_READ)


@dataclass(frozen=True)
class _Draft:
    consumer: Consumer
    term: Term | None
    peak: Peak | None
    last: Term  # what multiplies the sum at the end

    @property
    def tests(self) -> Nodes:
        return (*(self.term.tests if self.term else ()), *(self.peak.tests if self.peak else ()))


class _Builder:
    def __init__(self, algebra: Algebra, late: Collection[str]) -> None:
        self.algebra = algebra
        self._late = late
        self._peaks: list[Peak] = []

    def _is_late(self, node: ir.Expr) -> bool:
        return any(read.tensor in self._late for read in ir.find(ir.Read, node))

    def draft(self, consumer: Consumer) -> _Draft:
        total, space = consumer.reduction, self.algebra.space
        where, weight = terms.conditions(*map(_plain, total.where)), _plain(consumer.weight)
        if not _own_failures(total) <= (set() if where else certain(weight)):
            raise NoStream(_GUARDED_READ)
        operands = [operand for dot in dots_in(total) for operand in operands_of(dot, space.cols)]
        if any(self._is_late(operand.read) for operand in (*operands, consumer.operand) if operand):
            raise NoStream
        if total.op != "sum":
            if self._is_late(total):
                raise NoStream
            tests, value = terms.exponent_of(weight if total.op == "max" else ir.apply("neg", weight))
            self._peaks.append(peak := Peak(terms.conditions(*where, *tests), value))
            return _Draft(consumer, None, peak, Term((), (PEAK, *[MINUS_ONE] * (total.op == "min"))))

        term = self.algebra.provided(where, self.algebra.term_of(weight))
        last = term.part(lambda part: space.of_rows(part) and self._is_late(part))
        draft = _Draft(consumer, term.without(last), None, Term((), consumer.outer) * last)
        assert draft.term
        waiting = draft.term.part(self._is_late)
        growing = [factor for factor in draft.term.factors if _exponent(factor)]
        if waiting.tests or waiting.factors[1:] or not set(waiting.factors) <= set(growing):
            raise NoStream
        # Without a peak, what is held in place of a narrow weight could be of any size.
        if waiting.factors or (last.factors and consumer.narrow and consumer.operand):
            if not growing:
                raise NoStream
            return self._with_peak(draft, (waiting.factors or growing)[0])
        return draft

    def shifted(self, draft: _Draft) -> _Draft:
        """A sum that needs no peak still takes one whose exponential it shares."""
        if draft.term and not draft.peak:
            for factor in draft.term.factors:
                if self._known(_exponent(factor), draft.term.tests):
                    return self._with_peak(draft, factor)
        return draft

    def _known(self, value: ir.Expr | None, tests: Nodes) -> Peak | None:
        return next(
            (peak for peak in self._peaks if peak.value is value and set(peak.tests) <= set(tests)), None
        )

    def _with_peak(self, draft: _Draft, factor: ir.Expr) -> _Draft:
        assert draft.term
        early, late = terms.addends(factor.children[0], self._is_late)
        if not self.algebra.space.of_rows(late):
            raise NoStream
        if not (peak := self._known(early, draft.term.tests)):
            self._peaks.append(peak := Peak(draft.term.tests, early))
        growth = ir.apply("exp", PEAK if late is ZERO else ir.apply("+", PEAK, late))
        term = draft.term.without(Term(peak.tests, (factor,)))
        return replace(draft, term=term, peak=peak, last=draft.last * Term((), (growth,)))

    def fold(self, draft: _Draft, visible: Nodes) -> Fold:
        term = self.algebra.expression(draft.term, visible) if draft.term else None
        tests = [test for test in draft.peak.tests if test not in visible] if draft.peak else []
        peak = terms.guarded(tests, [draft.peak.value], LOWEST) if draft.peak else None
        return Fold(draft.consumer, term, peak, terms.guarded(draft.last.tests, draft.last.factors))


def _exponent(factor: ir.Expr) -> ir.Expr | None:
    return factor.args[0] if isinstance(factor, ir.Apply) and factor.op == EXP else None


def _own_failures(node: ir.Expr) -> set[ir.Expr]:
    """Its reads that can be out of range, but for those of other statements."""
    parts = ir.walk(node, enter=lambda part: not isinstance(part, ir.Inlined))
    return {part for part in parts if isinstance(part, ir.Read) and part.can_fail}
