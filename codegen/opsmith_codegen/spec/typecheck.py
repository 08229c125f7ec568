"""Types the calls in parsed expressions: inlines helpers, and checks built-in functions and reductions."""

from __future__ import annotations

import ast
from dataclasses import replace

from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import COMPOSITES, REDUCERS
from opsmith_codegen import ir

from . import composites, limits
from .diagnostics import Mistake, suggest, suggest_function
from .namespace import Helper, Scope
from .operators import Operators, convert, literal_position
from .schema import name_problem

ARITY = {name: len(function.arguments) for name, function in FUNCTIONS.items()}
ARITY |= {"float": 1, "int": 1, "size": 1, "flat": 2, ir.RANDOM: 2, "normal": 2}
REDUCTIONS = (*REDUCERS, *COMPOSITES, "last", "sort", "argsort")


class Checker(Operators):
    """Types the expressions of one statement or key."""

    def call(self, node: ast.Call, function: ast.Name, scope: Scope) -> ir.Expr:
        name, args = function.id, node.args
        helper = self._helper(name, scope)
        if not helper and name not in ARITY and name not in REDUCTIONS:
            raise (
                self._misplaced(node, function) if self.takes_whole(node) else self.unknown_function(function)
            )
        if name == "last" and not helper:
            return self._last(node, function, scope)
        if name in ("sort", "argsort") and not helper and not self.takes_whole(node):
            raise self.fail(function, f"`{name}` needs a rank", f"write `{name}(... for m in M)[k]`")
        if node.keywords:
            if not helper and self.takes_whole(node):
                raise self._misplaced(node, function)
            message = f"`{self.source.word(node)}` is not part of the spec language"
            raise self.fail(node, message, "call a function by its bare name, with positional arguments")
        if not helper and name in REDUCTIONS and (len(args) == 1 or name not in ARITY):
            if len(args) != 1 or not isinstance(args[0], ast.GeneratorExp):
                raise self.fail(function, f"`{name}` takes a generator", f"write `{name}(... for i in I)`")
            return self._reduction(name, args[0], scope)
        count = len(helper.arguments) if helper else ARITY[name]
        if len(args) != count:
            message = f"`{name}` takes {count} argument{'s' * (count != 1)}, got {len(args)}"
            raise self.fail(function, message, f"pass {count}")
        if helper:
            local = {argument: self.expression(arg, scope) for argument, arg in zip(helper.arguments, args)}
            return self.expression(helper.body, Scope(local, name, scope.loops))
        if name == "size":
            return ir.Apply("int", None, name, (self._lengths(args[0], scope),))
        if name == "flat":
            extent = self._dim(args[1], scope)
            return ir.Apply("int", None, name, (self.index(args[0], extent.dim, scope), extent))
        if name in (ir.RANDOM, "normal"):
            return self._random(node, name, scope)
        return self._function(name, self.numbers(node, args, scope))

    def takes_whole(self, node: ast.Call) -> bool:
        """Whether its first argument is a whole tensor, as in a call of a spec."""
        first = next(iter([*node.args, *(keyword.value for keyword in node.keywords)]), None)
        tensor = self.names.tensors.get(first.id) if isinstance(first, ast.Name) else None
        return bool(tensor and (tensor.dims or node.keywords))

    def _misplaced(self, node: ast.Call, function: ast.Name) -> Mistake:
        message = f"`{function.id}` takes a whole tensor here, as only a spec on the whole right side can"
        return self.fail(node, message, "give the call a statement of its own")

    def _random(self, node: ast.Call, name: str, scope: Scope) -> ir.Expr:
        seed, position = self.integers(node, node.args, scope)
        for argument, value in zip(node.args, (seed, position)):
            if value.group:
                message = f"`{self.source.word(argument)}` is a group, but `{name}` takes single integers"
                raise self.fail(argument, message, "make it one value with `flat(...)`")
        return (composites.normal if name == "normal" else composites.uniform)(seed, position)

    def _helper(self, name: str, scope: Scope) -> Helper | None:
        helper, caller = self.names.helpers.get(name), self.names.helpers.get(scope.inside)
        return None if helper and caller and helper.position >= caller.position else helper

    def unknown_function(self, node: ast.Name) -> Mistake:
        name = node.id
        fix = suggest_function(name, self.names.helpers, [*ARITY, *REDUCTIONS])
        if name in self.names.tensors:
            fix = f"read a tensor with square brackets: `{name}[...]`"
        return self.fail(node, f"unknown function `{name}`", fix)

    def _function(self, name: str, values: list[ir.Expr]) -> ir.Expr:
        if name in ("float", "int"):
            return convert(values[0], "float" if name == "float" else "int")
        types = FUNCTIONS[name].types
        if types != "number":
            values = [convert(value, "float") for value in values]
        if types == "test":
            test = ir.apply(name, *values, type="bool")
            return self.compare(ast.Pass(), "==", test, ir.const(1)) if test.group else test
        return ir.apply(name, *values)

    def _lengths(self, node: ast.expr, scope: Scope) -> ir.Expr:
        """What `size` multiplies: a dim, or an integer for each axis of a group."""
        if isinstance(node, ast.Name) and node.id not in {*scope.local, *self.names.params}:
            return self._dim(node, scope)
        value = self.number(node, scope)
        if isinstance(value, ir.Extent) or (value.group and value.type == "int"):
            return value
        message = f"`{self.source.word(node)}` is neither a dim nor an integer for each axis of a group"
        raise self.fail(node, message, "write `size(S)`, or compute with a group, as in `size(S - 1)`")

    def _dim(self, node: ast.expr, scope: Scope) -> ir.Extent:
        if isinstance(node, ast.Name):
            if node.id in self.names.groups or isinstance(scope.local.get(node.id), ir.Extent):
                extent = self.name(node, scope)
                assert isinstance(extent, ir.Extent)
                return extent
            fix = suggest(node.id, self.names.groups, "declare it under `dims`")
            raise self.fail(node, f"`{node.id}` is not a dim", fix)
        fix = "write a dim's bare name, as in `for c in C`; declare other sizes under `dims`"
        raise self.fail(node, f"`{self.source.word(node)}` is not a dim", fix)

    def claim(self, node: ast.Name, scope: Scope, what: str) -> None:
        """Refuses a new name that is invalid or already means something."""
        name, names = node.id, self.names
        if problem := name_problem(name):
            raise self.fail(node, *problem)
        for taken, meaning in ((scope.local, "an index or argument"), (names.params, "a param")):
            if name in taken:
                raise self.fail(node, f"{what} `{name}` has the name of {meaning}", "rename one of them")
        if name in names.tensors or name in names.later:
            raise self.fail(node, f"{what} `{name}` has the name of a tensor", "rename one of them")

    def loop_extent(self, node: ast.expr, scope: Scope) -> ir.Extent:
        match node:
            case ast.Call(ast.Name("range"), [end], []) if (length := literal_position(end)) is not None:
                if length >= limits.LITERAL_LENGTH:
                    raise self.fail(end, "this length is past the limit of 2**62", "make it smaller")
                return self.names.extent(self.names.literal_dim(length))
        return self._dim(node, scope)

    def _terms(self, op: str, node: ast.GeneratorExp, scope: Scope) -> composites.Terms:
        over, where = [], []
        for loop in node.generators:
            if not isinstance(loop.target, ast.Name) or loop.is_async:
                raise self.fail(loop.target, "a `for` takes one name", "write one `for` for each dim")
            if limits.exceeds(scope.loops + 1, limits.NESTED_LOOPS):
                raise self.fail(loop.target, f"more than {limits.NESTED_LOOPS} nested `for`s", "use a group")
            self.claim(loop.target, scope, "index")
            over.append(self.names.loop(self.loop_extent(loop.iter, scope).dim, loop.target.id))
            scope = replace(scope, local={**scope.local, loop.target.id: over[-1]}, loops=scope.loops + 1)
            where += [part for test in loop.ifs for part in ir.conjuncts(self.condition(test, scope))]
        term = self.number(node.elt, scope)
        if term.group:
            raise self.fail(node.elt, f"a term of `{op}` is a group", "make it one value with `flat(...)`")
        return composites.Terms(tuple(over), term, tuple(where))

    def _reduction(self, op: str, node: ast.GeneratorExp, scope: Scope) -> ir.Expr:
        if op in REDUCERS and REDUCERS[op].beats and len(node.generators) > 1:
            raise self.fail(node.generators[1].target, f"`{op}` takes one `for`", "reduce over a group")
        terms = self._terms(op, node, scope)
        if op in COMPOSITES:
            return composites.written_out(op, terms._replace(term=convert(terms.term, "float")), self.names)
        kinds = list(REDUCERS[op].folds)
        term = terms.term if terms.term.type in kinds else convert(terms.term, kinds[0])
        return ir.reduction(op, terms.over, term, terms.where)

    def ranked(self, call: ast.Call, function: ast.Name, rank: ast.expr, scope: Scope) -> ir.Expr:
        name = function.id
        match call.args, call.keywords:
            case [ast.GeneratorExp() as generator], [] | [ast.keyword("reverse")] if not self._helper(
                name, scope
            ):
                terms = self._terms(name, generator, scope)
            case _:
                fix = f"write `{name}((... for m in M), reverse=True)[k]`"
                raise self.fail(function, f"`{name}` takes a generator, and perhaps `reverse`", fix)
        reverse = self.condition(call.keywords[0].value, scope) if call.keywords else ir.const(False)
        if not reverse.uniform:
            raise self.fail(
                call.keywords[0].value, "`reverse` depends on an index or a tensor", "use only params"
            )
        position = composites.position_of_rank(
            terms, self.index(rank, composites.flat_dim(terms, self.names), scope), reverse, self.names
        )
        return position if name == "argsort" else composites.term_at(terms, position)

    def _last(self, node: ast.Call, function: ast.Name, scope: Scope) -> ir.Expr:
        match node.args, node.keywords:
            case [ast.GeneratorExp() as generator], [ast.keyword("default", given)]:
                terms, default = self._terms("last", generator, scope), self.number(given, scope)
            case _:
                fix = "write `last((... for t in T if ...), default=...)`"
                raise self.fail(function, "`last` takes a generator and a default", fix)
        if default.group:
            raise self.fail(given, "the default of `last` is a group", "make it one value with `flat(...)`")
        term, default = self.unify(node, [terms.term, default], "bool")
        return composites.last(terms._replace(term=term), default, self.names)
