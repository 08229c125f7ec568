"""No name in a spec can meet one of ours: in OpenCL C, the reference, the wrapper, a gradient's spec or C."""

import builtins
import functools
import keyword
import os
import re
import runpy
import string
import subprocess
from importlib.metadata import files
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_allclose

import opsmith.kernels
from arranging import normal
from building import ROOT, build_operator
from c_programs import COMPILERS, STRICT, needs_compilers
from launching import run_alone
from opsmith.backend.devices import current_device
from opsmith.backend.opencl import drivers
from opsmith.core.dtypes import TOKENS
from opsmith.core.reducers import REDUCERS
from opsmith.core.stems import stem
from opsmith.plan.policy import Policy, forced
from opsmith.plan.schedules import SCHEDULES
from opsmith_codegen.cli.arguments import problem_of_call
from opsmith_codegen.export import default_name, export_any_shape, header
from opsmith_codegen.export.standalone import standalone
from opsmith_codegen.export.syntax import field_names
from opsmith_codegen.spec.schema import name_problem

RECORDER = runpy.run_path(str(ROOT / "scripts" / "record_plans.py"))
DEVICES = RECORDER["devices"]()
GENERATOR = ROOT / "codegen" / "opsmith_codegen"

# Between them, these two have every schedule.
STORED = string.Template("""
dims: {$S: {rank: 1..2}, $K: {rank: $S}, $P: $S - $K + 1}
params:
  $f: {type: float, default: 2}
  $g: {type: ints, per: $S, default: 1, min: 1, max: 1}
inputs:
  $x: $N $C $S...
  $w: $M $C $K...
  $u: $N $C
  $v: $N $N
  $b: {shape: $M, default: 1}
  $a: {shape: $C, default: 1}
  $i: {shape: $N, dtype: int, values: 0..$C}
outputs: {$conv: $N $M $P..., $norm: $N $C, $cross: $C, $scan: $N $C, $sent: $C, $pool: $N $C $P...,
          $added: $N $C, $least: $N, $walk: $N $C, $mixed: $N $C}
compute: |
  $conv[$n, $m, $p] = $b[$m] + sum($x[$n, $c, $p * $g + $k] * $w[$m, $c, $k] for $c in $C for $k in $K)
  $mean[$n] = mean($u[$n, $c] for $c in $C)
  $var[$n] = mean(($u[$n, $c] - $mean[$n]) ** 2 for $c in $C)
  $norm[$n, $c] = $u[$n, $c] * $a[$c] * $f + $var[$n] + $c
  $cross[$c] = sum($u[$n, $c] * $var[$n] for $n in $N)
  $scan[$n, $c] = sum($u[$n, $j] for $j in $C if $j <= $c)
  $sent[$c] = sum($u[$n, $j] for $n in $N for $j in $C if $i[$n] == $c)
  $pool[$n, $c, $p] = $u[$n, $i[$n]] * sum($x[$n, $c, $s] for $s in $S for $k in $K if $s == $p + $k)
  $added[$n, $c] = $u[$n, $c] + sum($var[$j] for $j in $N if $i[$j] == $c)
  $least[$n] = sort($u[$n, $j] for $j in $C)[0]
  for $c in $C:
      $walk[$n, $c] = $a[$c] + ($walk[$n, $c - 1] if $c > 0 else 0)
      $mixed[$n, $c] = sum(($mixed[$j, $c - 1] if $c > 0 else 0) * $v[$n, $j] for $j in $N) + $u[$n, $c]
""")
STREAMED = string.Template("""
inputs: {$q: $L $E, $k: $S $E, $x: $S $V, $z: $S, $d: {shape: $S, dtype: int, values: 0..$S}}
outputs: {$y: $L $V}
narrow: [$w]
compute: |
  $dot[$l, $s] = sum($q[$l, $e] * $k[$s, $e] for $e in $E)
  $score[$l, $s] = 2 * $dot[$l, $s] + $z[$s] if $d[$s] <= $l and $s <= $l else -inf
  $top[$l] = max($score[$l, $s] for $s in $S)
  $w[$l, $s] = exp($score[$l, $s] - $top[$l]) / sum(exp($score[$l, $t] - $top[$l]) for $t in $S)
  $y[$l, $v] = sum($w[$l, $s] * $x[$s, $v] for $s in $S)
""")
# Stands for any name in the identifiers that are made from one.
PLACEHOLDER = re.compile(r"[Zz]q[a-z]+q\d*")


def identifiers(text):
    return set(re.findall(r"(?<![\w#])[A-Za-z_]\w*", re.sub(r"//.*", "", text)))


def parts(words):
    """Each of these, and what comes before each of its underscores."""
    return {*words, *(word[: found.start()] for word in words for found in re.finditer("(?<=.)_", word))}


def text_of(folder, pattern):
    return "\n".join(path.read_text("utf-8") for path in sorted(folder.rglob(pattern)))


def headers():
    folder = Path(opsmith.kernels.__file__).parent
    return "\n".join(opsmith.kernels.header(path.name) for path in sorted(folder.glob("*.h")))


@functools.cache
def compilers_words():
    """The keywords, built-ins and macros of OpenCL C, as PoCL's own headers have them."""
    included = [path.locate() for path in files("pocl-binary-distribution") if path.suffix == ".h"]
    text = "\n".join(path.read_text("utf-8", "replace") for path in included)
    keywords = "kernel global local constant private read_only write_only read_write inline restrict pipe"
    predefined = "__FILE__ __LINE__ __func__ __OPENCL_VERSION__ __ENDIAN_LITTLE__ __kernel __attribute__"
    return identifiers(re.sub(r"(?s)/\*.*?\*/", "", text)) | {*keywords.split(), *predefined.split()}


def with_placeholders(template, folder):
    names = {key: f"zq{key.lower()}q" for key in template.get_identifiers()}
    names |= {key: name.capitalize() for key, name in names.items() if key.isupper()}
    return build_operator(template.substitute(names), folder)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """Operators whose names are placeholders, and the steps of their plans for a CPU and a GPU."""
    ops = [with_placeholders(each, tmp_path_factory.mktemp("placeholders")) for each in (STORED, STREAMED)]
    plans = [plan for op in ops for device in DEVICES for plan in RECORDER["plans"](op, device)]
    inputs = dict(zip(ops[1].signature.input_names, [*[normal(5, 5)] * 3, normal(5), np.arange(5)]))
    plans.append(
        ops[1].plan(problem_of_call(ops[1].signature, inputs), DEVICES[1], Policy("stream_tensor32"))
    )
    steps = [step for plan in plans for step in plan.steps]
    assert {step.choice.schedule for step in steps} == SCHEDULES.keys()
    return ops, steps


@pytest.fixture(scope="module")
def vocabulary(planned):
    """The suffixes that follow a stem, and the identifiers that have none in them."""
    ops, steps = planned
    preludes = {step.source.partition(opsmith.kernels.header("memory.h"))[0] for step in steps}
    words = identifiers("\n".join([*preludes, *(text_of(op.folder, "*.cl") for op in ops), headers()]))

    pasted = {
        "side": ["left", "right"],
        "R": ["moments_f", *(each.symbol(kind) for each in REDUCERS.values() for kind in each.folds)],
        "T": TOKENS.values(),
        **{parameter: ["zqxq"] for parameter in ("access", "name")},
        "buffer": ["zqxq_in", "zqxq_out", "zqxq_tmp"],
    }
    for parameter, rest in re.findall(r"(\w+)##(\w+)", headers()):
        words |= {argument + rest for argument in pasted.get(parameter, ())}
        words |= {"zqxq_" + rest} if parameter == "stem" and rest[0] != "_" else set()
    words |= identifiers(re.sub(r"\{\{[^}]*\.name \}\}", "zqxq", text_of(GENERATOR, "stage.cl.j2")))

    # The generator makes further stems from a name, and those are distinct as any others are.
    made = re.compile(
        r"^(_(result|order|rest|prefix|bucket|size|at\d*|axes|inside|read|place|now|back\d|queue|lines\d*|slice|stored)(?=_|$)|_sum(?=_))+"
    )
    suffixes = {made.sub("", word[found.end() :]) for word in words if (found := PLACEHOLDER.match(word))}
    ours = {word for word in words if not PLACEHOLDER.search(word)}
    suffixes |= {"_start", "_copied", "_batch0", "_phase0"}  # of plans that these calls do not get
    drawn = re.compile(
        r"(sum_of_terms|token_terms|integer|axis|sum|chosen|feed|ranks_entries|condition|number|(row|col)_value"
        r"|term|is_term|is_taken|holds|opening|tap|some_terms|minus_inf|dot|peak|pair|line|tile|held|scale|least|greatest|surveyed)\d*(_.*)?"
    )
    return suffixes - {""}, {word for word in ours if not drawn.fullmatch(word)}


def test_no_stem_and_suffix_give_an_identifier_of_ours_or_of_opencl(vocabulary):
    suffixes, ours = vocabulary
    macros = re.findall(r"#\s*define (\w+)", text_of(Path(opsmith.kernels.__file__).parent, "*.h"))
    taken = {*ours, *macros, *compilers_words()}
    names = [name for name in parts(taken) if not name_problem(name)]
    met = {(name, suffix) for name in names for suffix in suffixes if stem(name) + suffix in taken}
    dims = [name for name in parts(taken) if not name_problem(name, dim=True)]
    met |= {(dim, end) for dim in dims for end in ("_ARG", "_RANK", "_value") if stem(dim) + end in taken}
    assert not met, f"add these names to `_OURS` in core/stems.py: {sorted(met)}"


def test_no_two_stems_give_the_same_identifier(vocabulary):
    suffixes, _ = vocabulary
    longer = parts({"x" + suffix for suffix in suffixes})
    names = {*longer, *map(stem, longer), "xé", "xU00E9", "x\U00010428", "x\u10428", "left", "left_user"}
    owners = {}
    for name in names:
        for suffix in suffixes:
            owners.setdefault(stem(name) + suffix, set()).add(name)
    shared = {word: found for word, found in owners.items() if len(found) > 1}
    assert not shared, "add the last words of these names to `_INNER_WORDS` in core/stems.py"


def test_ordinary_names_keep_their_spelling():
    for name in (
        "x",
        "mean",
        "max",
        "running_mean",
        "exp_avg_sq",
        "in_channels",
        "pad_left",
        "dX",
        "lambda_",
    ):
        assert stem(name) == name


def test_no_macro_expands_a_stem(planned):
    """A driver may define any word: PoCL makes a macro of each built-in."""
    needs_compilers()
    _, steps = planned
    for source in {(s.stage.name, s.choice.schedule, s.choice.target): s.source for s in steps}.values():
        defined = [f"-D{name}=EXPANDED" for name in set(PLACEHOLDER.findall(source))]
        text = subprocess.check_output(["gcc", "-E", *defined, "-"], input=source, text=True)
        met = re.findall(r"\w*EXPANDED\w*", text)
        assert not met, "a macro passes a stem on to another: paste its suffix first"


ROLES = ("input", "output", "temporary", "param", "dim", "index", "helper")
INPUTS = {"a0": normal(5, 7), "b0": normal(7, 3), "ids0": np.int32([2, 0, 2, 1, 0])}
# Names that have met ours, or that are a keyword, a built-in or a driver's macro.
AWKWARD = """left right shift left_source others first a0_in a0 a0_tmp y0_out y0_result y0_sum
    max exp kernel global float linux number __LINE_ __attribute _Bool xé xU00E9 np range like
    self""".split()  # noqa: SIM905


def usable(role, words):
    """Those that the language allows in this role, beside the other names of `spec_with`."""
    names = (word[0].upper() + word[1:] if role == "dim" else word for word in words)
    own = re.compile(r"(?i)(a|b|ids|m|n|k|j|y|z|run|sent)0")
    called = ("sum", "float") if role == "helper" else ()
    allowed = (name for name in names if not name_problem(name, dim=role == "dim") and name not in called)
    return list({name.lower(): name for name in allowed if not own.fullmatch(name)}.values())


def spec_with(role, names):
    """Each name gives a value of its own to a contraction, a row, a scan and a scatter."""
    sections = {"input": [], "output": [], "param": [], "dim": []}
    lines, terms = [], []
    for nth, name in enumerate(names, 1):
        declared = {"param": f"{{type: float, default: {nth}}}", "dim": nth}.get(role, "M0")
        sections.get(role, []).append(f'"{name}": {declared}')
        if role in ("output", "temporary"):
            lines.append(f"{name}[m0] = sum(a0[m0, k0] + {nth} for k0 in K0)")
        if role == "helper":
            lines.append(f"def {name}({name}): return {name} * {nth}")
        read = {
            "param": name,
            "dim": name,
            "helper": f"{name}(float(m0))",
            "index": f"sum(a0[{name}, 0] * {nth} for {name} in M0 if {name} == m0 // 2)",
        }
        terms.append(read.get(role, f"{name}[m0]"))
    total = " + ".join(f"({' + '.join(terms[at : at + 10])})" for at in range(0, len(terms), 10))
    lines += [
        f"y0[m0, n0] = {total} + sum(a0[m0, k0] * b0[k0, n0] for k0 in K0)",
        f"z0[m0] = sum(a0[m0, k0] * ({total}) for k0 in K0)",
        f"run0[m0, k0] = sum(a0[m0, j0] + {terms[0]} for j0 in K0 if j0 <= k0)",
        f"sent0[n0] = sum({terms[-1]} for m0 in M0 if ids0[m0] == n0)",
    ]
    inputs = ["a0: M0 K0", "b0: K0 N0", "ids0: {shape: M0, dtype: int, values: 0..N0}", *sections["input"]]
    outputs = ["y0: M0 N0", "z0: M0", "run0: M0 K0", "sent0: N0", *sections["output"]]
    keys = {"inputs": inputs, "outputs": outputs, "params": sections["param"], "dims": sections["dim"]}
    head = "".join(f"{key}: {{{', '.join(entries)}}}\n" for key, entries in keys.items())
    return head + "gradient: [b0]\ncompute: |\n" + "".join(f"  {line}\n" for line in lines)


def expected(role, count):
    a, b, ids = INPUTS.values()
    nth, m = np.arange(1.0, count + 1)[:, None], np.arange(5)
    of_role = {"input": nth + m, "helper": nth * m, "index": nth * a[m // 2, 0]}
    terms = of_role.get(role, nth + 0 * m if role in ("param", "dim") else a.sum(1) + 7 * nth)
    total = terms.sum(0)
    return [
        total[:, None] + a @ b,
        a.sum(1) * total,
        (a + terms[0][:, None]).cumsum(1),
        np.bincount(ids, terms[-1]),
    ]


def inputs_for(role, names):
    given = {name: np.arange(5, dtype=np.float32) + nth for nth, name in enumerate(names, 1)}
    return INPUTS | (given if role == "input" else {})


def check_role(role, names, folder):
    """The references compute, and the compiler's front end takes the programs of a GPU's plan."""
    op = build_operator(spec_with(role, names), folder)
    inputs = inputs_for(role, names)
    for got, right in zip(op.reference(**inputs), expected(role, len(names))):
        assert_allclose(got, right, rtol=1e-4, atol=1e-3)
    seed = op.signature.gradient.seeds["y0"]
    got = op.gradient.reference(**inputs, **{seed: np.ones((5, 3), np.float32)})
    assert_allclose(got, INPUTS["a0"].T @ np.ones((5, 3)), rtol=1e-5)
    problem, context = problem_of_call(op.signature, inputs), cl.Context([handle()])
    for step in op.plan(problem, current_device(), Policy(target="gpu")).steps:
        cl.Program(context, '#pragma clang diagnostic error "-Wmacro-redefined"\n' + step.source).compile()


def handle():
    return drivers.select(os.environ.get("OPSMITH_DEVICE", "")).handle


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


def test_an_input_may_have_the_name_of_an_operand(make_operator):
    op = make_operator("""
        inputs: {left: M, a: M K, b: K N}
        outputs: {y: M N}
        compute: y[m, n] = left[m] + sum(a[m, k] * b[k, n] for k in K)
    """)
    left, a, b = normal(5), normal(5, 7), normal(7, 3)
    assert_allclose(op(left, a, b), left[:, None] + a @ b, atol=1e-5)


def test_an_input_called_shift_keeps_its_stride_where_rows_are_shifted(make_operator):
    op = make_operator("""
        inputs: {x: N C, shift: N C}
        outputs: {y: N}
        compute: y[n] = sum(x[n, c] + shift[n, c] for c in C)
    """)
    x, shift = normal(4, 9001), normal(4, 9003)[:, :9001]
    with forced(Policy("row", "gpu", literal=False)):
        assert (
            op.current_plan(problem_of_call(op.signature, {"x": x, "shift": shift}), current_device())
            .steps[0]
            .choice.peel
        )
        assert_allclose(op(x, shift), (x + shift).sum(1), atol=1e-3)


@pytest.mark.slow
def test_a_scan_and_a_scatter_may_have_the_name_of_a_macro(make_operator):
    op = make_operator("""
        inputs: {x: N, i: {shape: N, dtype: int, values: 0..N}}
        outputs: {max: N, exp: N}
        compute: |
          max[n] = max(x[j] for j in N if j <= n)
          exp[n] = sum(x[j] for j in N if i[j] == n)
    """)
    assert_allclose(op(np.float32([1, 3, 2]), np.int32([2, 0, 2])), [[1, 3, 3], [3, 0, 3]])


@pytest.mark.slow
@pytest.mark.parametrize("role", ["input", "param"])
def test_awkward_names_compute_in_kernels_and_in_standalone_text(role, make_operator, through_opencl):
    names = usable(role, AWKWARD)
    op, inputs = make_operator(spec_with(role, names)), inputs_for(role, names)
    plan = op.current_plan(problem_of_call(op.signature, inputs | {"outputs": "y0"}), current_device())
    buffers = {f"{stem(name)}_in": array for name, array in inputs.items()}
    got = run_alone(standalone(plan).source, handle(), buffers)
    for y in (got["y0_out"], op(**inputs, outputs="y0")):
        assert_allclose(y, expected(role, len(names))[0], rtol=1e-4)


def words_of_python(op):
    """Those of the generated Python, whatever the spec, with Python's built-ins."""
    found = identifiers(text_of(op.folder, "*.py") + text_of(GENERATOR / "emit" / "reference", "helpers.py"))
    return {word for word in found if not PLACEHOLDER.search(word)} | set(dir(builtins))


@pytest.mark.slow
def test_no_name_hides_one_that_a_reference_uses(planned, tmp_path):
    """Python gives a function one scope, so a param hides a name from all of it."""
    plain = {key: key + "9" for key in STORED.get_identifiers()}
    shapes = {"x9": (2, 3, 5), "w9": (4, 3, 2), "u9": (2, 3), "v9": (2, 2)}
    inputs = {name: normal(*shape) for name, shape in shapes.items()} | {"i9": [1, 0]}
    code = "\n".join(re.findall(r'f?"[^"\n]*"', text_of(GENERATOR / "emit" / "reference", "*.py")))
    names = usable("param", sorted(words_of_python(planned[0][0]) & (identifiers(code) | set(dir(builtins)))))
    right = build_operator(STORED.substitute(plain), tmp_path).reference(**inputs)
    for at in range(0, len(names), 190):
        params = "".join(f'\n  "{name}": {{type: int, default: 0}}' for name in names[at : at + 190])
        text = STORED.substitute(plain).replace("params:", "params:" + params)
        for got, each in zip(build_operator(text, tmp_path).reference(**inputs), right):
            assert_allclose(got, each)


def every_word(planned, vocabulary):
    suffixes, ours = vocabulary
    macros = {word for word in compilers_words() if not re.search(r"\d|^(_cl_|__|CL|cl_|convert)", word)}
    made = {name + suffix for name in ("a0", "y0") for suffix in suffixes}
    lowered = {"y0_sum", "z0_sum", "sent0_order", "y0_summed", "db0", "dy0", "dy0_total", "db0_"}
    found = (
        parts({*ours, *made, *words_of_python(planned[0][0])}) | macros | lowered | set(keyword.softkwlist)
    )
    return sorted(found | set(AWKWARD))


@pytest.mark.exhaustive
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.filterwarnings("ignore:Pre-build attribute access", "ignore::pyopencl.CompilerWarning")
def test_every_word_serves_in_every_role(role, planned, vocabulary, tmp_path):
    names = usable(role, every_word(planned, vocabulary))
    for at in range(0, len(names), 190):
        check_role(role, names[at : at + 190], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.filterwarnings("ignore:Pre-build attribute access", "ignore::pyopencl.CompilerWarning")
def test_awkward_names_serve_in_every_role(role, tmp_path):
    check_role(role, usable(role, [*AWKWARD, "db0", "dy0", "sum", "results", "t", "total"]), tmp_path)


@pytest.mark.parametrize("name", ["operator", "reference", "typing", "numpy", "opsmith", "cl", "kernel", "y"])
def test_an_operator_may_have_any_name(name, tmp_path):
    op = build_operator(
        "inputs: {x: N}\noutputs: {y: N}\ngradient: [x]\ncompute: y[n] = 2 * x[n]", tmp_path, name
    )
    assert op.reference([1.0]) == op.gradient.reference([1.0], [1.0]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("language", COMPILERS)
def test_no_name_meets_one_of_an_exported_header(language, make_operator):
    needs_compilers()
    op = make_operator("inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = 2 * x[n]")
    exported = export_any_shape(op, current_device(), {}, {}, ["y"])
    text, command = header(exported, "zqopq", ""), [*COMPILERS[language], "-x", language]

    def check(source):
        done = subprocess.run(
            [*command, *STRICT, "-fsyntax-only", "-"], input=source, text=True, capture_output=True
        )
        assert not done.returncode, done.stderr[:2000]

    expanded = subprocess.check_output([*command, "-E", "-dD", "-P", "-"], input=text, text=True)
    words = identifiers(re.sub(r'"(?:[^"\\\n]|\\.)*"', "", expanded))

    own = {word.removeprefix("zqopq") for word in words if word.startswith("zqopq_")}
    operators = {default_name(word) for word in parts(words) if word[0] != "_" and "zqopq" not in word}
    for name in {name for name in operators for suffix in own if name + suffix in words}:
        check(header(exported, name, ""))

    fields = field_names(usable("param", sorted(words)))
    members = "".join(f"double {field};\n" for field in fields.values())
    struct = (
        f"typedef struct {{\n{members} opsmith_tensor a0; cl_mem b0; int64_t c0; const char *d0; }} all;\n"
    )
    check(text + struct)
