"""Rewrites a spec's text in ways that keep its meaning."""

import ast
import copy
import re
import textwrap


def respelt(text, rng):
    head, compute = text.split("compute: |\n")
    statements = ast.parse(textwrap.dedent(compute)).body
    dims = {word.lower(): word for word in re.findall(r"\b[A-Z]\w*", head)}
    for number in range(4):
        rewrite = rng.choice([reorder, reorder, name_a_part, name_a_part, use_a_helper])
        at = rng.randrange(len(statements))
        if isinstance(statements[at], ast.Assign):
            statements[at:at] = rewrite(statements[at], f"part{number}", dims, rng)
    compute = "\n".join(ast.unparse(statement) for statement in statements)
    return re.sub(r"\by(\d+)\b", r"value_\1", f"{head}compute: |\n{textwrap.indent(compute, '  ')}\n")


def reorder(statement, name, dims, rng):
    """Swaps the operands of multiplications, and regroups them."""
    for node in ast.walk(statement.value):
        if is_product(node) and rng.random() < 0.5:
            node.left, node.right = node.right, node.left
        if is_product(node) and is_product(node.left) and rng.random() < 0.5:
            node.left, node.right = node.left.left, ast.BinOp(node.left.right, ast.Mult(), node.right)
    return []


def is_product(node):
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)


def name_a_part(statement, name, dims, rng):
    """Only one whose reads have bare indices: another may be out of range where it is not evaluated."""
    found = [
        (node, indices)
        for node, indices in parts(statement, dims)
        if len(set(indices.values())) == len(indices) and set(indices.values()) <= set(dims.values())
        if all(map(has_bare_indices, ast.walk(node)))
    ]
    if not found:
        return []
    node, indices = rng.choice(found)
    value = copy.deepcopy(node)
    for word in ast.walk(value):
        if isinstance(word, ast.Name) and word.id in indices:
            word.id = indices[word.id].lower()
    put(statement, node, f"{name}[{', '.join(indices)}]")
    return ast.parse(f"{name}[{', '.join(indices.values()).lower()}] = {ast.unparse(value)}").body


def has_bare_indices(node):
    if not isinstance(node, ast.Subscript):
        return True
    indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return isinstance(node.value, ast.Name) and all(isinstance(index, ast.Name) for index in indices)


def use_a_helper(statement, name, dims, rng):
    if not (found := list(parts(statement, dims))):
        return []
    node, indices = rng.choice(found)
    call = f"{name}({', '.join(indices)})"
    helper = ast.parse(f"def {call}: return {ast.unparse(node)}").body
    put(statement, node, call)
    return helper


def parts(statement, dims):
    """Each operation that reads a tensor outside any position, with the dim of each of its indices."""

    def visit(node, known):
        if isinstance(node, ast.GeneratorExp):
            known = known | {loop.target.id: ast.unparse(loop.iter) for loop in node.generators}
            yield from visit(node.elt, known)
        elif not isinstance(node, ast.Subscript):
            words = [word.id for word in ast.walk(node) if isinstance(word, ast.Name)]
            indices = {word: known[word] for word in words if word in known}
            reads = any(isinstance(part, ast.Subscript) for part in ast.walk(node))
            if indices and reads and isinstance(node, ast.BinOp | ast.Call | ast.UnaryOp):
                yield node, indices
            for child in ast.iter_child_nodes(node):
                yield from visit(child, known)

    left = [word.id for word in ast.walk(statement.targets[0]) if isinstance(word, ast.Name)]
    return visit(statement.value, {word: dims[word] for word in left if word in dims})


def put(statement, old, text):
    class Replacing(ast.NodeTransformer):
        def visit(self, node):
            return ast.parse(text, mode="eval").body if node is old else self.generic_visit(node)

    Replacing().visit(statement)
