"""Goes through the statements backwards, and states the gradient of each tensor from those of its readers.

A gradient is *sparse* if a branch or a condition can make it zero. What follows from one is computed only
where it is not zero, so that no NaN leaks from a value that nothing used.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from opsmith.core.signature import Gradient
from opsmith_codegen import ir

from .algebra import ZERO, Product, compare, conditions_of, is_finite_constant, over, plus, provided, times
from .carries import Carry
from .program import Indices, Program, loop_index, renamed
from .proportions import has_as_factor, source_products, weighed
from .rules import Pullback, smooth_reads, term_share
from .shifts import cancels
from .sums import Summer

_MOST_ADDENDS = 64


class Reversal:
    def __init__(
        self, program: Program, names: Gradient, active: Collection[str], carries: Sequence[Carry]
    ) -> None:
        """`active` holds the tensors that vary smoothly with the differentiated inputs."""
        self.program = program
        self.names = names
        self.forward = list(program.statements.values())
        ends = {*names.seeds, *(carry.state for carry in carries)}
        temporaries = (name for name in active if name in program.statements and name not in ends)
        self.active = set(active) - {name for name in temporaries if cancels(name, program, ends)}
        self.sparse = {names.seeds[output] for output in self._side_outputs()}
        self.sparse |= {carry.later.name for carry in carries}
        self.indices = {statement.name: statement.indices for statement in self.forward}
        self.indices |= {
            name: program.left_side(program.forward.tensors[name].dims) for name in names.results
        }
        self.shares: dict[str, list[ir.Expr]] = {name: [] for name in self.active}
        self.results = dict(names.results)
        self.adjoints: dict[str, str] = {}  # each statement -> the one that holds its gradient, if any
        self.weighed: set[str] = set()  # the products that stand in for a pass over their weights
        self._ends = ends
        self._gradients: dict[str, ir.Expr] = {}
        for carry in carries:
            self.indices[carry.earlier.name] = carry.earlier.indices
            self.results[carry.earlier.name] = carry.gradient
            self.shares.get(carry.state, []).append(carry.later.read())

    def _side_outputs(self) -> set[str]:
        """The outputs whose gradients are often left out: all but a largest one that no other follows."""
        ranks = {s.name: len(s.indices) for s in self.forward if s.name in self.names.seeds}
        largest = [name for name, rank in ranks.items() if rank == max(ranks.values())]
        upstream: set[str] = set()
        for statement in reversed(self.forward):
            if statement.name in upstream or statement.name in largest:
                upstream.update(statement.reads)
        main = set(largest) - upstream
        return ranks.keys() - (main if len(main) == 1 else set())

    def run(self) -> None:
        for statement in reversed(self.forward):
            if statement.name in self.active and (gradient := self._gradient(statement)) is not ZERO:
                self._gradients[statement.name] = gradient
                # The inputs come last, since their sums can often start from those of the temporaries.
                reads = smooth_reads(statement.value, self.active)
                for read in sorted(reads, key=lambda read: read.tensor in self.names.results):
                    share = self._of_a_divisor(statement, read) or self._share(statement, gradient, read)
                    self.shares[read.tensor].append(share)
        for name, result in self.results.items():
            self.program.add(result, self.indices[name], self._total(name, self.shares[name]))

    def _total(self, name: str, shares: list[ir.Expr]) -> ir.Expr:
        """Each addend is a level of a sum, so many shares are added in batches."""
        if len(shares) <= _MOST_ADDENDS:
            return plus(shares)
        batches = (plus(shares[at : at + _MOST_ADDENDS]) for at in range(0, len(shares), _MOST_ADDENDS))
        return self._total(
            name, [self.program.named(f"d{name}_part", batch, self.indices[name]) for batch in batches]
        )

    def _gradient(self, statement: ir.Statement) -> ir.Expr:
        """The gradient of a statement: a read, or a constant multiple of one."""
        name, shares = statement.name, self.shares[statement.name]
        if seed := self.names.seeds.get(name):
            shares = [replace(statement.read(), tensor=seed), *shares]
        total = self._total(name, shares)
        product = Product.of(total)
        if isinstance(total, ir.Read) and total.tensor in self.program.invented:
            self.program.better_names.setdefault(total.tensor, self.program.fresh(f"d{name}"))
            self.adjoints[name] = total.tensor
        if total is ZERO or (
            len(product.factors) == 1 and _is_bare_read(product.factors[0]) and product.above
        ):
            return total
        own = self.program.add(
            self.program.fresh(f"d{name}{'_total' * bool(seed)}"), statement.indices, total
        )
        self.adjoints[name] = own.name
        if self._is_sparse(total):
            self.sparse.add(own.name)
        return own.read()

    def _is_sparse(self, node: ir.Expr) -> bool:
        match node:
            case ir.Read(tensor=name) if name in self.program.invented:
                return self._is_sparse(self.program.statements[name].value)
            case ir.Read(tensor=name):
                return name in self.sparse
            case ir.Reduce(op="sum"):
                return bool(node.where) or self._is_sparse(node.term)
            case ir.Apply(op="+" | "-"):
                return all(map(self._is_sparse, node.args))
            case ir.Apply(op="if" | "*" | "/" | "neg", type="float"):
                return any(map(self._is_sparse, node.args))
        return node is ZERO

    def _of_a_divisor(self, weights: ir.Statement, read: ir.Read) -> ir.Expr | None:
        """The share of a total, where the weights that it divides lie between two matrix products."""
        kept, forward = self.indices[read.tensor], {statement.name: statement for statement in self.forward}
        divides = read.indices == kept and set(kept) < set(weights.indices)
        if not (divides and has_as_factor(weights.value, read, below=True)):
            return None
        result = (
            weighed(weights, kept, forward, self._ends)
            if any(source_products(weights.name, forward))
            else None
        )
        if not (result and result.name in self._gradients):
            return None
        self.weighed.add(result.name)
        gradient = self._gradients[result.name]
        (source,) = ir.find(ir.Read, gradient)
        loops = tuple(index for index in result.indices if index not in kept)
        tests = [compare("!=", source, ZERO)] * self._is_sparse(source)
        total = Summer(self.program, f"d{read.tensor}", kept, False).total(
            loops, tests, times(gradient, result.read())
        )
        guards = [test for test in conditions_of(weights.value)[0] if test.free <= set(kept)]
        return provided([*guards, compare("!=", total, ZERO)], times(-1, over(total, read)))

    def _share(self, statement: ir.Statement, gradient: ir.Expr, read: ir.Read) -> ir.Expr:
        """What one read adds to the gradient of its tensor, in that tensor's indices."""
        loops, where, body, incoming = self._terms(statement, gradient)
        kept = self.indices[read.tensor]
        mapping, summed, equations = _meet(loops, read, kept)
        own = renamed(read, mapping)
        assert isinstance(own, ir.Read)
        tests = [renamed(test, mapping) for test in where]
        body, incoming, gradient = (renamed(part, mapping) for part in (body, incoming, gradient))

        # An index that can itself be read out of range is compared only where the forward spec computes it.
        late = equations if any(equation.can_fail for equation in equations) else []
        term = Pullback(own, lambda arrived: provided(late, arrived))(body, incoming)
        known: dict[ir.Expr, ir.Expr] = {}
        if isinstance(statement.value, ir.Apply) and not body.can_fail:
            known[body] = renamed(statement.read(), mapping)
        if not late:
            known[own] = replace(own, indices=kept, inside=(True,) * len(kept))
            tests = [*equations, *(ir.substitute(test, known) for test in tests)]
        term = ir.substitute(term, known)

        (source,) = ir.find(ir.Read, gradient)
        if self._is_sparse(source) and _may_leak(term, source, summed, kept):
            tests.append(compare("!=", source, ZERO))
        result = self.names.results.get(read.tensor)
        return Summer(self.program, result or f"d{read.tensor}", kept, bool(result)).total(
            summed, tests, term
        )

    def _terms(
        self, statement: ir.Statement, gradient: ir.Expr
    ) -> tuple[Indices, tuple[ir.Expr, ...], ir.Expr, ir.Expr]:
        """A statement's loops, the conditions for a term to have a gradient, that term, and its gradient."""
        node = statement.value
        if not isinstance(node, ir.Reduce):
            return statement.indices, (), node, gradient

        def named(role: str, value: ir.Expr) -> ir.Expr:
            return self.program.named(f"{statement.name}_{role}", value, statement.indices)

        tests, share = term_share(node, statement.read(), gradient, named)
        where = tuple(part for test in (*node.where, *tests) for part in ir.conjuncts(test))
        return (*statement.indices, *node.over), where, node.term, share


def _is_bare_read(node: ir.Expr) -> bool:
    return isinstance(node, ir.Read) and node.plain


def _meet(
    loops: Indices, read: ir.Read, kept: Indices
) -> tuple[Mapping[ir.Index, ir.Index], Indices, list[ir.Expr]]:
    """Turns a read round: the new name of each loop, those left to sum, and the equations for them."""
    mapping: dict[ir.Index, ir.Index] = {}
    computed = []
    for index, inside, target in zip(read.indices, read.inside, kept):
        if inside and isinstance(index, ir.Index) and index not in mapping:
            mapping[index] = target
        else:
            computed.append((target, index))
    summed = [index for index in loops if index not in mapping]
    for index in summed:
        mapping[index] = loop_index(index, {*kept, *mapping.values()})
    equations = [compare("==", target, renamed(index, mapping)) for target, index in computed]
    return mapping, tuple(mapping[index] for index in summed), equations


def _may_leak(term: ir.Expr, source: ir.Read, summed: Indices, kept: Indices) -> bool:
    """Whether a zero gradient might meet a factor that is not finite, other than in a matrix product."""
    _, value = conditions_of(term)
    others = [factor for factor in Product.of(value).factors if factor is not source]
    if all(is_finite_constant(factor) or _is_size(factor) for factor in others):
        return False
    varying = [factor for factor in others if not factor.free.isdisjoint(summed)]
    if len(varying) != 1 or source.free.isdisjoint(summed):
        return True
    own, other = source.free & set(kept), varying[0].free & set(kept)
    return not (own - other and other - own)


def _is_size(node: ir.Expr) -> bool:
    return node.uniform and not ir.find(ir.Param, node)
