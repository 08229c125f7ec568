"""Checks `compute`, statement by statement."""

from __future__ import annotations

import ast
from dataclasses import replace

from opsmith.core.expressions import CONSTANTS
from opsmith_codegen import ir
from opsmith_codegen.ir.recurrences import in_order

from . import limits
from .calls import Calls, Find
from .declarations import Declarations
from .diagnostics import Mistake, Mistakes, suggest
from .document import Document
from .left_sides import Pieces, left_side
from .loops import Loop
from .namespace import Helper, Readable, Scope
from .narrow import check_narrow
from .operators import convert
from .schema import name_problem
from .syntax import Compute, target_of
from .typecheck import ARITY, REDUCTIONS, Checker

_NO_RECURRENCE = "assign a new name, or state a recurrence under `for t in T:`"


def check_compute(
    compute: Compute, declared: Declarations, document: Document, find: Find
) -> tuple[ir.Statement, ...]:
    """The typed statements. The declarations gain what is assigned, and the dims that it takes."""
    names, outputs = declared.names, declared.outputs
    assigned = {target.id for target in map(target_of, compute.assignments) if target}
    for name in (assigned | outputs.keys()) - names.tensors.keys() - names.params.keys():
        names.later[name] = ("is read before it is assigned", "assign it in an earlier statement")
    body, mistakes = _Body(compute, declared, document, find), Mistakes()
    statements: list[ir.Statement] = []
    broken: set[str] = set()  # names whose own statement is wrong: a use of one is no new mistake
    for node in compute.body:
        try:
            statements += body.check(node)
        except Mistake as mistake:
            if mistake.word not in broken:
                mistakes.found.append(mistake)
            targets = map(target_of, node.body if isinstance(node, ast.For) else [node])
            broken.update(target.id if target else getattr(node, "name", "?") for target in targets)
            if len(mistakes.found) >= limits.MISTAKES:
                mistakes.check()
        if limits.exceeds(body.work, limits.SPEC_NODES):
            message = f"with all inlined, `compute` passes the limit of {limits.SPEC_NODES} operations"
            raise compute.source.mistake(node, message, "split the operator")
    for name in outputs:
        if name not in assigned and len(mistakes.found) < limits.MISTAKES:
            fix = suggest(name, assigned - outputs.keys(), f"assign `{name}` in `compute`")
            fix = fix.replace("did you mean", f"did you mean `{name}` where you assign")
            mistakes.found.append(
                Mistake(f"output `{name}` is never assigned", ("outputs", name), word=name, fix=fix)
            )
    mistakes.check()
    body.pieces.check_complete()
    declared.complete()
    checked = tuple(in_order(body.calls.tidied(statements)))
    narrow = {*check_narrow(declared, statements), *body.calls.narrow}
    rounded = (each.name for each in checked if each.name in narrow and not (each.step or each.output))
    declared.signature = replace(declared.signature, narrow=tuple(rounded))
    return checked


class _Body:
    def __init__(self, compute: Compute, declared: Declarations, document: Document, find: Find) -> None:
        self._source, self._declared, self._document = compute.source, declared, document
        self._names = declared.names
        self.calls, self.pieces = Calls(declared, find), Pieces(declared, compute)
        self.work = 0

    def check(self, node: ast.stmt) -> list[ir.Statement]:
        checker = Checker(self._names, self._source)
        if isinstance(node, ast.FunctionDef):
            self._names.helpers[node.name] = _helper(checker, node)
            return []
        return self._loop(Loop(checker, node)) if isinstance(node, ast.For) else self._statements(node)

    def _loop(self, loop: Loop) -> list[ir.Statement]:
        """A temporary that is read ahead of its statement is taken for an int, until it turns out a float."""
        while True:
            saved, open_pieces = self._names.saved(), dict(self.pieces.open)
            loop.declare(self._declared.outputs, self.pieces)
            for node in loop.body:
                loop.add(node, self._statements(node, loop))
                if limits.exceeds(self.work, limits.SPEC_NODES):
                    return []
            if not loop.widen():
                return loop.finish()
            self._names.restore(saved)
            self.pieces.open = open_pieces

    def _statements(self, node: ast.stmt, loop: Loop | None = None) -> list[ir.Statement]:
        """That of an assignment, after those that it needs."""
        checker, names = Checker(self._names, self._source), self._names
        try:
            statement = _assignment(checker, node, self.calls, self.pieces, loop)
        finally:
            self.work += checker.visits
        added, names.before = [*names.before, *filter(None, [statement])], []
        self.work += sum(each.value.weight for each in added)
        line = self._document.locate(self._source.mistake(target_of(node) or node, "")).line
        return [replace(each, line=line) for each in added]


def _helper(checker: Checker, node: ast.FunctionDef) -> Helper:
    helpers = checker.names.helpers
    arguments = tuple(argument.arg for argument in node.args.args)
    plain = len(list(ast.walk(node.args))) == 1 + len(arguments)  # no defaults, annotations or stars
    simple = plain and len(set(arguments)) == len(arguments)
    match node.body:
        case [ast.Return(ast.expr() as body)] if simple and not node.decorator_list:
            pass
        case _:
            fix = f"write `def {node.name}(a, b): return ...`"
            raise checker.fail(node, "a helper has distinct plain arguments and one `return`", fix)
    if node.name in helpers:
        raise checker.fail(node, f"helper `{node.name}` is defined twice", "rename one of them")
    for name in (node.name, *arguments):
        if problem := name_problem(name, dim=name[0].isupper()):
            raise checker.fail(node, *problem)
    _check_helper_names(checker, node.name, arguments, body)
    return Helper(arguments, body, len(helpers))


def _check_helper_names(checker: Checker, helper: str, arguments: tuple[str, ...], body: ast.expr) -> None:
    """A helper is typed only where it is called, but its names can be checked even if it never is."""
    names = checker.names
    called = {node.func for node in ast.walk(body) if isinstance(node, ast.Call)}
    used = [node for node in ast.walk(body) if isinstance(node, ast.Name)]
    local = {*arguments, *(node.id for node in used if isinstance(node.ctx, ast.Store))}
    values = (local, names.params, names.groups, names.tensors, names.later, CONSTANTS)
    for node in used:
        if node not in called:
            if not any(node.id in known for known in values):
                raise checker.unknown_name(node, Scope(dict.fromkeys(sorted(local), ir.const(0)), helper))
        elif node.id == helper:
            raise checker.fail(node, f"helper `{helper}` is recursive", "a helper may call only earlier ones")
        elif not any(node.id in known for known in (names.helpers, ARITY, REDUCTIONS, ["range"])):
            raise checker.unknown_function(node)


def _assignment(
    checker: Checker, node: ast.stmt, calls: Calls, pieces: Pieces, loop: Loop | None
) -> ir.Statement | None:
    names, target, declared = checker.names, target_of(node), calls.declared
    if not target or not isinstance(node, ast.Assign):
        fix = "write `name[indices] = ...` or `def name(...): return ...`; sum with `sum(... for i in I)`"
        raise checker.fail(node, "a statement assigns one name or defines a helper", fix)
    name = target.id
    if problem := name_problem(name):
        raise checker.fail(target, *problem)
    if name not in names.later:
        is_input = name in declared.signature.input_names
        what = "is a param" if name in names.params else "is an input" if is_input else "is assigned twice"
        raise checker.fail(target, f"`{name}` {what}", "assign a new name")
    output, text = declared.outputs.get(name), checker.source.text(node)
    unassigned, names.later[name] = names.later[name], ("is read by its own statement", _NO_RECURRENCE)
    try:
        if called := calls.result(checker, node, target, in_loop=bool(loop)):
            left, value = called
        else:
            left = left_side(checker, node.targets[0], target, output, loop.index if loop else None)
            scope = Scope({index.name: index for index in left if isinstance(index, ir.Index)})
            value = checker.expression(node.value, scope)
    finally:
        names.later[name] = unassigned
    if output:
        value = _stored(checker, node.value, name, value, output.type)
    elif loop and value.type == "bool" and not value.group:
        value = convert(value, "int")
    whole = pieces.add(checker, node, target, left, value)
    if whole is None:
        return None
    statement = ir.Statement(name, *whole, text, name if output else None)
    formula = statement if value.group or value.type == "choice" else None
    names.tensors[name] = output or Readable(statement.value.type, statement.dims, formula=formula)
    del names.later[name]
    return None if formula else statement


def _stored(checker: Checker, node: ast.expr, name: str, value: ir.Expr, type: ir.Type) -> ir.Expr:
    if value.group or value.type == "choice":
        what, fix = ("a group", "use `flat(...)`") if value.group else ("a choice", "compare it with `==`")
        raise checker.fail(node, f"output `{name}` cannot hold {what}", fix)
    if value.type == "float" and type != "float":
        fix = "wrap it in `int(...)`" if type == "int" else "compare it, as in `... != 0`"
        raise checker.fail(node, f"{type} output `{name}` cannot hold a float", fix)
    return convert(value, type)
