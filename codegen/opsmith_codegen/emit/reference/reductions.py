"""Prints reductions. One whose loops span more than a tensor runs in blocks, so that memory stays bounded."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opsmith_codegen import ir
from opsmith_codegen.ir.formulas import Formulas
from opsmith_codegen.ir.products import is_product

from .code import LONGEST, Axes, Code, call, conjunction, infix, joint_axes, literal, tuple_of
from .nests import Nest, Operand, in_order, inside, operands, position, solved
from .prefixes import Running, running, simpler
from .scope import Scope

Printer = Callable[[ir.Expr, Scope], Code]
Pair = tuple[Operand, Operand]

DTYPES = {"float": "np.float64", "int": "np.int64", "bool": "np.bool_"}


def _identity(node: ir.Reduce) -> Code:
    """The result of no terms."""
    return literal(node.fold.empty)


def _ufunc(node: ir.Reduce) -> str:
    return f"np.{node.reducer.ufunc}"


def _may_be_a_sum(term: ir.Expr, scope: Scope) -> bool:
    inputs = {tensor.name for tensor in scope.function.signature.inputs}
    return term.reduces or any(read.tensor not in inputs for read in ir.find(ir.Read, term))


def _kept_axes(indices: Sequence[ir.Index], scope: Scope) -> Axes:
    return tuple(index for index in scope.loops if index in indices)


@dataclass(frozen=True)
class Reducer:
    value: Printer
    stored: Printer

    def reduce(self, node: ir.Reduce, scope: Scope) -> Code:
        if node.rank:
            return self._ranks(node, scope)
        if formula := node.reducer.formula:
            return self.value(Formulas({}, node).read(formula), scope)
        if other := simpler(node, scope.function.signature):
            return self.value(other, scope)
        self._hoist(node, scope)
        guarded = {axis for guard in scope.guards for axis in guard.axes} if node.can_fail else set()
        prefix = running(node, scope.function.signature)
        if prefix and not (node.can_fail and prefix.bound.free & (guarded | scope.blocks.keys())):
            return self._running(prefix, scope)
        if node.reducer.beats:
            return self._extreme(node, scope)
        nest = solved(node, node.free - guarded)
        scope.function.share(*nest.parts)
        pair = operands(nest) if node.op == "sum" else None
        large = self._large_arrays(nest, pair, scope)
        kept = _kept_axes(nest.kept, scope)
        if not large and not nest.targets:
            return self._fold(node, nest, pair, self._enter(nest, [], scope))

        total = self._total(node, nest, kept, scope)
        inner = self._enter(nest, large, scope)
        part = self._fold(node, nest, pair, inner)
        if nest.targets:
            return self._scatter(node, nest, total, part, inner)
        part = inner.spread(part, kept)
        if node.op == "sum":
            inner.write(f"{total.text} += {part.text}")
        else:
            inner.write(f"{total.text} = {call(_ufunc(node), total, part).text}")
        return total

    def _ranks(self, node: ir.Reduce, scope: Scope) -> Code:
        rank, reverse = node.rank
        own = tuple(index for index in scope.loops if index in rank.free)
        rows = tuple(index for index in scope.loops if index in node.term.free)
        inner = replace(scope, loops=(*rows, *node.over), known=scope.known.new_child())
        terms = inner.spread(self.stored(node.term, inner), inner.loops)
        if own[1:]:
            terms = terms.then(f".reshape({tuple_of([*map(scope.length, rows), scope.volume(own)])})", ())
        code = Code(f"ranks({terms.text}, {self.value(reverse, scope).text})", (*rows, *own))
        return code.then(f".reshape({scope.shape(code.axes)})", code.axes) if own[1:] else code

    def _hoist(self, node: ir.Reduce, scope: Scope) -> None:
        """Computes ahead of the loops the inner reductions that do not depend on them."""

        def invariant(part: ir.Expr) -> bool:
            return part.free <= node.free and not part.can_fail

        for part in ir.walk(*node.children, enter=lambda part: part.reduces and not invariant(part)):
            if part.reduces and invariant(part):
                scope.remember(part, self.value(part, scope))

    def _large_arrays(self, nest: Nest, pair: Pair | None, scope: Scope) -> list[Axes]:
        """The axes of the arrays that could be larger than any tensor."""
        everything = {*nest.kept, *nest.over}
        arrays = [everything]
        if pair:
            arrays = [set(pair[0].indices), set(pair[1].indices), everything - set(nest.folded)]
        guards = {axis for guard in scope.guards for axis in guard.axes}
        guards.update(index for test in nest.where for index in test.free)
        for part in ir.find(ir.Read, *nest.parts):
            if part.can_fail:  # its check spans the conditions under which it is read
                arrays.append(guards | (part.free & everything))
        large = (array for array in arrays if array & set(nest.over) and not nest.covers(array))
        return list(dict.fromkeys(map(in_order, large)))

    def _enter(self, nest: Nest, large: list[Axes], scope: Scope) -> Scope:
        """The scope of the terms, inside a loop over blocks if any array is large."""
        loops = (*(index for index in scope.loops if index not in nest.targets), *nest.over)
        inner = replace(scope, loops=loops, known=scope.known.new_child())
        if not large:
            return inner
        slices = {index: scope.function.names.fresh(index.name) for index in nest.over}
        arguments = [
            f"[{', '.join(map(scope.length, nest.over))}]",
            scope.volume((*nest.kept, *nest.targets)),
        ]
        for axes in large:
            each = scope.volume(axis for axis in axes if axis not in slices)
            arguments.append(f"({each}, {[at for at, index in enumerate(nest.over) if index in axes]})")
        names = tuple_of(slices.values()) if len(slices) == 1 else ", ".join(slices.values())
        scope.write(f"for {names} in blocks({', '.join(arguments)}):")
        return replace(inner, indent=scope.indent + 1, blocks={**scope.blocks, **slices})

    def _conditions(self, nest: Nest, scope: Scope) -> tuple[list[Code], Scope]:
        """The conditions that filter terms, and the scope in which they all hold."""
        sent = {inside(place, scope.function.extent(index.dim)) for index, place in nest.targets.items()}
        parts = (*nest.where, nest.term)
        last_checked = max((at for at, part in enumerate(parts) if part.can_fail), default=0)
        tests: dict[frozenset[ir.Index], Code] = {}  # those with the same axes are joined
        passed = scope
        for at, test in enumerate(nest.where):
            if test in sent and at >= last_checked:
                continue
            code = self.value(test, passed)
            axes = frozenset(code.axes)
            code = infix("&", tests[axes], code) if axes in tests else code
            named = at < last_checked or len(code.text) > LONGEST
            tests[axes] = scope.variable(code, "test") if named else code
            if at < last_checked:
                passed = replace(scope, guards=(*scope.guards, *tests.values()))
        return list(tests.values()), passed

    def _fold(self, node: ir.Reduce, nest: Nest, pair: Pair | None, scope: Scope) -> Code:
        """The terms of one block, reduced over the loops along which they all go to one place."""
        tests, passed = self._conditions(nest, scope)
        if pair:
            masks = [test for test in tests if set(test.axes) & set(nest.folded)]
            tests = [test for test in tests if test not in masks]
            factors = ir.factors(nest.term)
            moves = len(factors) > 2 and (is_product(node) or not _keeps_order(nest.term, pair))
            written = [self._named(factor, passed).text for factor in factors if moves]
            terms = _einsum(*self._sides(pair, passed), masks, nest.folded, scope)
            if written:
                terms = Code(f"regrouped({terms.text}, {', '.join(written)})", terms.axes)
        else:
            terms = self.stored(nest.term, passed)
            if node.op == "sum" and not nest.folded and _may_be_a_sum(nest.term, scope):
                terms = call("np.positive", terms)  # or the verifier would take it for a part of this sum
        if tests:
            terms = call("np.where", conjunction(tests), terms, _identity(node))
        if pair or not nest.folded:
            return terms
        terms = scope.repeated(terms, nest.folded)
        numbers = [at for at, axis in enumerate(terms.axes) if axis in nest.folded]
        arguments = f"axis={numbers[0] if len(numbers) == 1 else tuple_of(numbers)}"
        if node.reducer.picks:
            arguments += f", initial={_identity(node).text}"
        rest = tuple(axis for axis in terms.axes if axis not in nest.folded)
        if node.type == "bool":
            return Code(f"np.{node.op}({terms.text}, {arguments})", rest)
        return terms.then(f".{node.op}({arguments})", rest)

    def _named(self, factor: ir.Expr, scope: Scope) -> Code:
        code = self.value(factor, scope)
        return code if factor.uniform else scope.remember(factor, code)

    def _sides(self, pair: Pair, scope: Scope) -> tuple[Code, Code]:
        left, right = (
            scope.repeated(self.stored(side.value, scope), in_order(side.indices)) for side in pair
        )
        return left, right

    def _total(self, node: ir.Reduce, nest: Nest, kept: Axes, scope: Scope) -> Code:
        """Starts a result. A scatter's has its targets along one last axis, after a slot for misses."""
        shape = scope.shape(kept)
        if nest.targets:
            shape = tuple_of([*map(scope.length, kept), f"1 + {scope.volume(nest.targets)}"])
        start = f"np.zeros({shape}" if node.op == "sum" else f"np.full({shape}, {_identity(node).text}"
        name = scope.function.names.fresh("total")
        scope.write(f"{name}: Array = {start}, {DTYPES[node.type]}, like=like)")
        return Code(name, kept)

    def _scatter(self, node: ir.Reduce, nest: Nest, total: Code, part: Code, scope: Scope) -> Code:
        hits, slot = [], None
        for index, place in nest.targets.items():
            extent = scope.function.extent(index.dim)
            hits.append(self.value(inside(place, extent), scope))
            at = self.value(position(place, extent), scope)
            if block := scope.blocks.get(index):
                at = scope.variable(infix("-", at, Code(f"{block}.start")))
                hits += [infix(">=", at, literal(0)), infix("<", at, Code(scope.length(index)))]
            slot = infix("+", infix("*", slot, Code(scope.length(index))), at) if slot else at
        assert slot
        slot = call("np.where", conjunction(hits), infix("+", slot, literal(1)), literal(0))
        slot = scope.variable(slot, "slot")
        axes = (*total.axes, *(index for index in nest.over if index not in nest.folded))
        terms = scope.spread(part, axes).text if axes else f"np.asarray({part.text}, like=like)"
        scope.write(f"scatter({_ufunc(node)}, {total.text}, {slot.aligned(axes).text}, {terms})")
        result = (*total.axes, *nest.targets)
        return total.then("[..., 1:]" + f".reshape({scope.shape(result)})" * (len(nest.targets) > 1), result)

    def _running(self, prefix: Running, scope: Scope) -> Code:
        """Accumulates the terms along the last axis, and picks the result that each bound selects."""
        node, index = prefix.rest, prefix.index
        nest = Nest(node.over, node.where, node.term, {})
        scope.function.share(*nest.parts)
        shared = [axis for axis in _kept_axes(nest.kept, scope) if axis in prefix.bound.free]
        others = [axis for axis in _kept_axes(nest.kept, scope) if axis not in shared]
        axes, turned = (*others, *shared, index), "[..., ::-1]" * prefix.backwards
        inner = self._enter(nest, [], scope)
        if node.reducer.beats:
            tests, passed = self._conditions(nest, inner)
            terms = inner.spread(self.stored(node.term, passed), axes)
            passing = conjunction(tests).aligned(axes) if tests else literal(True)
            largest = node.reducer.beats == ">"
            results = f"running_extreme({largest}, {terms.text}, {passing.text}, {prefix.backwards})"
        else:
            terms = inner.spread(self._fold(node, replace(nest, over=()), None, inner), axes)
            terms = terms.then(turned, axes) if turned else terms
            results = f"{_ufunc(node)}.accumulate({terms.text}, axis=-1)"
        if prefix.in_step(scope.function.signature) and prefix.bound not in scope.blocks:
            assert isinstance(prefix.bound, ir.Index)
            return Code(results + turned, (*others, prefix.bound))
        count = scope.variable(self.value(prefix.count, scope), "count")
        places = [Code(f"np.arange({scope.length(axis)})", (axis,)) for axis in shared]
        places.append(infix("-", count, literal(1)))
        arguments = ", ".join(place.aligned(count.axes).text for place in places)
        picked = Code(f"gather({results}, {arguments})", (*others, *count.axes))
        some = infix(">", call("np.minimum", count, Code(scope.length(index))), literal(0))
        return call("np.where", some, picked, _identity(node))

    def _extreme(self, node: ir.Reduce, scope: Scope) -> Code:
        nest = Nest(node.over, node.where, node.term, {})
        kept = _kept_axes(nest.kept, scope)
        large = self._large_arrays(nest, None, scope)
        best = scope.function.names.fresh("best") if large else ""
        if large:
            scope.write(f"{best}: Any = (np.full({scope.shape(kept)}, -1), 0)")
        inner = self._enter(nest, large, scope)
        tests, passed = self._conditions(nest, inner)
        axes = (*kept, *node.over)
        terms = inner.spread(self.stored(node.term, passed), axes)
        passing = conjunction(tests).aligned(axes) if tests else literal(True)
        arguments = f"{node.reducer.beats == '>'}, {terms.text}, {passing.text}"
        if not large:
            return Code(f"first_extreme({arguments})[0]", kept)
        start = f"{inner.blocks[node.over[0]]}.start"
        inner.write(f"{best} = first_extreme({arguments}, {start}, {best} if {start} else None)")
        return Code(f"{best}[0]", kept)


def _keeps_order(term: ir.Expr, pair: Pair) -> bool:
    """Whether the sides are what the spec's last multiplication takes."""
    halves = {frozenset(ir.factors(half)) for half in ir.bare(term).children}
    return halves == {frozenset(ir.factors(side.value)) for side in pair}


def _einsum(left: Code, right: Code, masks: list[Code], summed: Axes, scope: Scope) -> Code:
    letters: dict[ir.Index, str] = {}
    for axis in joint_axes(left, right):
        spare = (c for c in axis.name[0] + string.ascii_letters if c.isascii() and c.isalpha())
        letters[axis] = next(letter for letter in spare if letter not in letters.values())
    axes = tuple(axis for axis in scope.loops if axis in letters and axis not in summed)
    a, b, result = ("".join(letters[axis] for axis in part) for part in (left.axes, right.axes, axes))

    arguments = f'"{a},{b}->{result}", {left.text}, {right.text}'
    if masks:
        return Code(f"masked_einsum({arguments}, {conjunction(masks).aligned(left.axes).text})", axes)
    return Code(f"np.einsum({arguments}, optimize=True)", axes)
