"""The C code of an exported header solves sizes and evaluates expressions as the runtime does."""

from random import Random

import pytest

import opsmith_ops
from c_programs import run_program, set_params, set_view
from opsmith import ArgumentError
from opsmith.backend.devices import current_device
from opsmith.core import expressions
from opsmith.core.functions import FUNCTIONS
from opsmith.core.sizes import solve
from opsmith.verify import knobs
from opsmith.verify.sampling import draw_sizes
from opsmith_codegen.export import export_any_shape, formulas, header
from opsmith_codegen.export.checks import names_several_axes
from opsmith_codegen.export.records import MAX_RANK
from opsmith_codegen.export.syntax import field_names
from opsmith_codegen.spec.typecheck import ARITY

CALLS = 6  # of each operator, and as many again with one length changed


def write_header(folder, op):
    exported = export_any_shape(op, current_device(), {}, {}, op.signature.output_names)
    (folder / f"{op.name}.h").write_text(header(exported, op.name, "unverified"), "utf-8")


def draw_calls(signature, rng):
    for _ in range(CALLS):
        values, lacking = draw_sizes(signature, rng, 1 << 16)
        inputs = [tensor for tensor in signature.inputs if tensor.default is None or rng.random() < 0.5]
        sizes = knobs.realise(signature, values, lacking, [tensor.name for tensor in inputs])
        if sizes is None or any(len(sizes.full_shape(t)) > MAX_RANK for t in signature.tensors.values()):
            continue
        if names_several_axes(signature, sizes):
            continue
        shapes = {tensor.name: sizes.shape(tensor) for tensor in inputs}
        params = {
            p.name: sizes.values[p.name] for p in signature.params if not p.default or rng.random() < 0.8
        }
        yield shapes, params
        name = rng.choice(list(shapes))
        if shape := list(shapes[name]):
            shape[rng.randrange(len(shape))] = rng.choice([0, 2, 3, 12])
            yield shapes | {name: tuple(shape)}, params


def expected_line(signature, shapes, params):
    try:
        sizes = solve(signature, shapes, params)
    except ArgumentError:
        return "refused"
    return " ".join(f"({', '.join(map(str, sizes.shape(tensor)))})" for tensor in signature.outputs)


def asking(signature, shapes, params):
    name, fields = signature.name, field_names(signature.tensors)
    lines = [f"{name}_args args = {name}_defaults();", *set_params(signature, params)]
    lines += [line for tensor, shape in shapes.items() for line in set_view(fields[tensor], shape)]
    lines.append(f'if ({name}_shapes(&args, text)) strcpy(text, " refused"); else {{')
    for output in map(fields.get, signature.output_names):
        lines.append(
            f'opsmith_add(text, " "); opsmith_add_shape(text, args.{output}.rank, args.{output}.shape);'
        )
    return "\n".join(["{", *lines, "}", "puts(text + 1);", "}"])


@pytest.mark.slow
def test_every_shipped_operator_compiles_and_solves_its_shapes(tmp_path):
    rng, calls = Random(0), []
    for name in opsmith_ops.__all__:
        op = getattr(opsmith_ops, name)
        write_header(tmp_path, op)
        calls += [(op.signature, *call) for call in draw_calls(op.signature, rng)]
    body = "\n".join(["char text[OPSMITH_MESSAGE_SIZE];", *(asking(*call) for call in calls)])
    lines = run_program(tmp_path, opsmith_ops.__all__, body)
    assert len(lines) == len(calls) > 5 * lines.count("refused") / 2 > 0
    wrong = [
        (call[0].name, *call[1:], line) for call, line in zip(calls, lines) if line != expected_line(*call)
    ]
    assert not wrong


VALUES = {"a": -7, "b": 2, "zero": 0, "x": -2.5, "y": 0.75, "G": (3, 8, 5), "E": (), "mode": "same"}
TEXTS = [
    *(
        f"{name}({', '.join(arguments[:count])})"
        for name, count in ARITY.items()
        if name not in ("flat", "size", "uniform", "normal")
        for arguments in ("axy", "xya", "yab", ["G", "b", "y"])
        if arguments[0] != "G" or name not in FUNCTIONS or FUNCTIONS[name].types != "test"
    ),
    *(
        f"{left} {op} {right}"
        for op in ["+", "-", "*", "/", "//", "%", "**"]
        for left in "ax"
        for right in ["a", "b", "y", "zero"]
    ),
    *(
        f"{left} {op} {right}"
        for op in ["==", "!=", "<", "<=", ">", ">="]
        for left in ["G", "b", "nan"]
        for right in "b5"
    ),
    "max(G, 4) // b - min(G, 4) % b",
    "max(x, nan)",
    *(f"a {op} {right}" for op in ["&", "|", "^", "<<", ">>"] for right in ["a", "b", "64", "G"]),
    "size(G) + size(E) + size(G - 1) + flat(G - 1, G)",
    "int(ceil(G / b)) * -a",
    "int(inf) + int(nan)",
    "isinf(-inf) and isnan(nan) and not zero",
    "zero or b < a",
    "G if mode == 'same' else G + 1",
    "9007199254740993 > 9007199254740992",
    "(b > a) + pi",
]


def test_expressions(tmp_path):
    write_header(tmp_path, opsmith_ops.bias_forward)
    printed = formulas.Formulas([], VALUES)
    body = ["opsmith_value value;"]
    for text in TEXTS:
        printed.number(text)
        body += [
            f"value = {printed.cases[text]};",
            'for (int n = 0; n < opsmith_width(&value); n++) printf("%.17g ", opsmith_real_at(&value, n));',
            'printf("%d\\n", value.is_real);',
        ]
    for text, line in zip(TEXTS, run_program(tmp_path, ["bias_forward"], "\n".join(body)), strict=True):
        *got, is_real = map(float, line.split())
        expected = expressions.evaluate(text, VALUES)
        expected = expected if isinstance(expected, tuple) else (expected,)
        assert got == pytest.approx(list(map(float, expected)), rel=1e-14, nan_ok=True), text
        assert is_real == isinstance(expected[0], float), text
