"""`codegen export`: C and C++ programs call the headers, and their results are held to the reference."""

import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import opsmith_ops
from building import ROOT, build_operator, build_package, import_package
from c_programs import CallInC, run_program, with_plan
from opsmith.backend.devices import current_device
from opsmith.core.dtypes import BFLOAT16
from opsmith.plan import Policy
from opsmith.verify.check import judge
from opsmith_codegen.cli import app
from opsmith_codegen.cli.arguments import parse, problem_of_call
from opsmith_codegen.export import export_fixed, header
from opsmith_codegen.export.records import Needs

BAD_PARAM, BAD_SHAPE, REQUIREMENT, BAD_BUFFER, OVERLAP, OUT_OF_RANGE, UNFIT_DEVICE, BUILD_FAILED = range(1, 9)

# Its names, messages and choices are ones that C would misread.
LOOKUP = r"""
    params:
      new: {type: float, default: 2, max: 10}
      größe: {type: choice, of: ['plain', 'minus??/'], default: plain}
    inputs:
      float: N
      ids: {shape: M, dtype: int, values: 0..N}
      shift: {shape: M, default: 0}
    outputs: {y: M}
    require:
      - {that: N != 13, else: 'unlucky */ "100%s" \'}
    compute: |
      y[m] = (float[ids[m]] * new + shift[m]) * (1 if größe == 'plain' else -1)
"""

MIXED = """
    params:
      rows: {type: int, min: 1}
    dims: {V: rows}
    inputs:
      x: B T
      ids: {shape: T, dtype: int, values: 0..V}
      scale: {shape: B T, broadcast: true}
    outputs:
      running: B T
      bins: B V
      total: {shape: B T, sum_to: scale}
    compute: |
      running[b, t] = sum(x[b, j] for j in T if j <= t)
      bins[b, v] = sum(x[b, t] for t in T if ids[t] == v)
      total[b, t] = x[b, t] * scale[b, t]
"""

rng = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def blank(*shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


def export(folder, *words, status=0):
    result = CliRunner().invoke(app, ["export", *map(str, words), "--out", str(folder)])
    assert result.exit_code == status, result.output
    return result.output


class Checked(CallInC):
    """A call whose results must lie within the reference's radii."""

    def __init__(self, folder, op, tensors, params=None, name=None, fixed=False):
        super().__init__(folder, op, name or op.name, tensors, params or {}, fixed=fixed)
        inputs = {key: x.copy() for key, x in tensors.items() if key in op.signature.input_names}
        self.op, self.arguments = op, {**inputs, **(params or {})}

    def check(self):
        results = self.results()
        problem = problem_of_call(
            self.op.signature,
            {**self.arguments, "outputs": list(results), "out": {k: y.copy() for k, y in results.items()}},
        )
        plan = self.op.plan(problem, current_device())
        report = judge(self.op, plan, {key: self.arguments[key] for key in problem.inputs}, results)
        assert report.ok, report


def run_and_check(folder, calls, language="c", before=""):
    """`calls` has those of each header."""
    blocks = [with_plan(name, *(call.code for call in each)) for name, each in calls.items()]
    run_program(folder, calls, "\n".join([before, *blocks]), language)
    for each in calls.values():
        for call in each:
            call.check()


def test_fixed_shapes_in_c_and_cpp(tmp_path):
    """Between them the plans have tables, scratch, several stages, and a param that stays free."""
    conv, norm = opsmith_ops.conv_forward, opsmith_ops.layer_norm_backward
    shapes = [
        "x=float16[2,16,20,20]:channels_last",
        "w=float16[32,16,3,3]",
        "stride=2,1",
        "activation=leaky_relu",
    ]
    report = json.loads(export(tmp_path, "conv_forward", *shapes, "--name", "conv", "--json"))
    assert report["fixed_shapes"] and report["header"] == str(tmp_path / "conv.h")
    shapes = ["dy=float32[512,512]", "x=float32[512,512]", "mean=float32[512]", "rstd=float32[512]"]
    export(tmp_path, "layer_norm_backward", *shapes, "outputs=dx,dbias")

    for language in "c", "c++":
        x, y = (
            normal(2, *sides, dtype=np.float16).transpose(0, 3, 1, 2) for sides in [(20, 20, 16), (9, 18, 32)]
        )
        tensors = {"x": x, "w": normal(32, 16, 3, 3, dtype=np.float16), "y": y}
        calls = {"conv": [], norm.name: []}
        for params in {}, {"negative_slope": 0.5}:
            calls["conv"].append(Checked(tmp_path, conv, tensors, params, "conv", fixed=True))
            calls["conv"][-1].arguments |= {"stride": (2, 1), "activation": "leaky_relu"}
        tensors = {"dy": normal(512, 512), "x": normal(512, 512), "mean": normal(512), "rstd": normal(512)}
        calls[norm.name] = [
            Checked(tmp_path, norm, tensors | {"dx": blank(512, 512), "dbias": blank(512)}, fixed=True)
        ]
        if language == "c":
            run_and_check(tmp_path, calls)
        else:
            unordered = "properties = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;" * current_device().is_cpu
            run_and_check(tmp_path, {norm.name: calls[norm.name]}, language, unordered)


@pytest.mark.slow
def test_a_stream_and_slices(tmp_path):
    """A plan in slices has each of its stages several times."""
    window, loss = opsmith_ops.sliding_window_attention, opsmith_ops.linear_cross_entropy_grad
    heads = {name: normal(1, 2, 20, 8) for name in ("query", "key", "value")}
    export(tmp_path, window.name, *(f"{name}=float32[1,2,20,8]" for name in heads), "window=5")
    tokens = {"x": normal(8, 300), "weight": normal(20, 300) / 10, "target": np.arange(8), "dloss": normal(8)}
    plan = loss.plan(
        problem_of_call(loss.signature, tokens), current_device(), Policy(None, "gpu", smallest=True)
    )
    assert "slices 3" in plan.describe()
    (tmp_path / f"{loss.name}.h").write_text(header(export_fixed(loss, plan), loss.name, "unverified"))
    calls = {
        window.name: [Checked(tmp_path, window, heads | {"y": blank(1, 2, 20, 8)}, fixed=True)],
        loss.name: [
            Checked(tmp_path, loss, tokens | {"dx": blank(8, 300), "dweight": blank(20, 300)}, fixed=True)
        ],
    }
    calls[window.name][0].arguments["window"] = 5
    run_and_check(tmp_path, calls)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_large_product_for_an_nvidia_gpu(tmp_path, dtype):
    if not current_device().nvidia_generation:
        pytest.skip("needs an NVIDIA GPU, whose plans are built twice")
    export(
        tmp_path,
        "conv_forward",
        f"x={dtype}[8,64,18,18]:channels_last",
        f"w={dtype}[128,64,3,3]:channels_last",
    )
    assert "conv_forward_stage1_edits" in (tmp_path / "conv_forward.h").read_text()
    shapes = {"x": (8, 18, 18, 64), "w": (128, 3, 3, 64), "y": (8, 16, 16, 128)}
    tensors = {name: normal(*shape, dtype=dtype).transpose(0, 3, 1, 2) for name, shape in shapes.items()}
    call = Checked(tmp_path, opsmith_ops.conv_forward, tensors, fixed=True)
    run_and_check(tmp_path, {"conv_forward": [call]})


def test_fixed_shapes_in_place(tmp_path):
    export(tmp_path, "bias_forward", "x=bfloat16[3,5]", "bias=float32[5]", "--in-place")
    x = normal(3, 5, dtype=BFLOAT16)
    call = Checked(tmp_path, opsmith_ops.bias_forward, {"x": x, "bias": normal(5), "y": x}, fixed=True)
    run_and_check(tmp_path, {"bias_forward": [call]})


def test_any_shape_takes_ranks_strides_and_optional_tensors(tmp_path):
    op = opsmith_ops.layer_norm
    assert "for any shape" in export(tmp_path, "layer_norm", "x=float16", "weight=float32", "eps=0.5")
    x, flat = (
        normal(3, 4, 10, 6, dtype=np.float16)[::-1, 1:, ::2].transpose(2, 0, 3, 1),
        normal(700, dtype=np.float16),
    )
    strided = {"x": x, "weight": normal(6, 6)[:, ::2], "y": blank(3, 6, 3, 5, dtype=np.float16).T}
    calls = [
        Checked(tmp_path, op, strided | {"rstd": blank(5, 3, 1, 1)}, {"axis": -2, "eps": 0.25}),
        Checked(tmp_path, op, {"x": flat, "bias": normal(700, dtype=np.float16), "y": flat}),
        Checked(
            tmp_path, op, {"x": flat[:0].reshape(0, 8), "y": blank(0, 8, dtype=np.float16)}, {"eps": 1.0}
        ),
    ]
    calls[1].arguments["eps"] = 0.5
    run_and_check(tmp_path, {op.name: calls}, "c++")


@pytest.mark.slow
def test_any_shape_reduces_one_axis_of_an_operator_that_takes_several(tmp_path):
    assert "for any shape" in export(tmp_path, "sum")
    call = Checked(tmp_path, opsmith_ops.sum, {"x": normal(3, 4, 5), "y": blank(3, 5)}, {"axis": 1})
    run_and_check(tmp_path, {"sum": [call]})


@pytest.mark.slow
def test_any_shape_with_sorts_scans_and_sums_of_broadcasts(tmp_path):
    build_package(MIXED, tmp_path, "mixed")
    op = import_package(tmp_path / "ops").mixed
    export(tmp_path, "mixed", "--package", tmp_path / "ops")
    calls = []
    for tokens, rows, scale in (3, 2, (4, 1)), (9000, 50, ()), (0, 3, (4, 0)):
        inputs = {"x": normal(4, tokens), "ids": rng.integers(0, rows, tokens), "scale": normal(*scale)}
        outputs = {"running": blank(4, tokens), "bins": blank(4, rows), "total": blank(*scale)}
        calls.append(Checked(tmp_path, op, inputs | outputs, {"rows": rows}))
    run_and_check(tmp_path, {"mixed": calls})


def test_any_shape_builds_a_program_for_each_rank_of_a_window(tmp_path, monkeypatch):
    monkeypatch.setattr("opsmith_codegen.export.checks.MOST_RANKS", 1)
    export(tmp_path, "conv_forward")
    line = {"x": normal(2, 4, 9), "w": normal(6, 2, 3), "bias": normal(6), "y": blank(2, 6, 5)}
    plane = {"x": normal(1, 2, 5, 6), "w": normal(3, 2, 2, 3), "y": blank(1, 3, 4, 2)}
    both = [
        (line, {"groups": 2, "stride": 2, "pad_left": 1}),
        (plane, {"stride": (1, 2), "activation": "relu"}),
    ]
    calls = [Checked(tmp_path, opsmith_ops.conv_forward, *call) for call in (*both, both[0])]
    run_and_check(tmp_path, {"conv_forward": calls})


def test_each_mistake_has_its_code_and_message(tmp_path):
    build_package(LOOKUP, tmp_path, "lookup")
    export(tmp_path, "lookup", "ids=int32", "--package", tmp_path / "ops")
    mistakes = {
        "args.new_ = 11": (BAD_PARAM, "new: expected a number, at most 10.*, got 11"),
        'args.grU00F6U00DFe = "odd"': (BAD_PARAM, "größe: expected one of .*, got 'odd'"),
        "args.float_.rank = 2": (BAD_SHAPE, r"float: expected shape \[N\], got \(4, 0\).*"),
        "args.float_.rank = 9": (BAD_SHAPE, "float: expected a rank of 0 to 8, got 9"),
        "args.y.shape[0] = 3": (BAD_SHAPE, r"y: expected shape \[M\], got \(3\); with .*M = 2.*"),
        "args.float_.shape[0] = 13": (REQUIREMENT, re.escape('unlucky */ "100%s" \\') + "; with .*N = 13.*"),
        "args.float_.offset = 1": (BAD_BUFFER, "float: lies from byte 4 to 20, but its buffer has 16"),
        "args.float_.strides[0] = -1": (BAD_BUFFER, "float: lies from byte -12 to 4, .*"),
        "args.shift = opsmith_packed(NULL, 1, &two)": (BAD_BUFFER, "shift: expected a buffer, got NULL"),
        "args.y.buffer = NULL": (BAD_BUFFER, "expected a buffer for some output"),
        "args.y.buffer = foreign": (BAD_BUFFER, "y: expected a buffer in the context of the queue"),
        "args.y.buffer = good.float_.buffer": (OVERLAP, "y: expected memory apart from that of float"),
        "args.y.strides[0] = 0": (OVERLAP, "y: expected strides that give each element an address"),
    }
    body = """
        float table[] = {1, 2, 3, 4}, y[] = {0, 0};
        int32_t ids[] = {3, 1};
        const int64_t four = 4, two = 2;
        cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        cl_mem foreign = clCreateBuffer(other, CL_MEM_READ_WRITE, 8, NULL, NULL);
        cl_event gate = clCreateUserEvent(context, NULL), done;
        lookup_args args, good = lookup_defaults();
        good.float_ = opsmith_packed(upload(table, sizeof table), 1, &four);
        good.ids = opsmith_packed(upload(ids, sizeof ids), 1, &two);
        good.y = opsmith_packed(upload(y, sizeof y), 1, &two);
    """
    enqueue = "SHOW(lookup, lookup_enqueue(&plan, &args, 0, NULL, NULL));"
    show_y = """
        clEnqueueReadBuffer(queue(), good.y.buffer, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
        printf("%g %g\\n", y[0], y[1]);
    """
    tries = [f"args = good; {mistake}; {enqueue}" for mistake in mistakes]
    afterwards = f"""
        args = good; args.float_.shape[0] = 3; {enqueue}
        SHOW(lookup, lookup_finish(&plan));
        args = good; args.grU00F6U00DFe = "minus?\\?/";
        CHECK(lookup, lookup_enqueue(&plan, &args, 1, &gate, &done));
        clSetUserEventStatus(gate, CL_COMPLETE);
        require(!clWaitForEvents(1, &done), "wait");
        SHOW(lookup, lookup_finish(&plan));
        {show_y}
        lookup_release(&plan);
        {enqueue}
    """
    lines = run_program(tmp_path, ["lookup"], with_plan("lookup", body, *tries, show_y, afterwards))
    for line, (status, message) in zip(lines, mistakes.values()):
        assert re.fullmatch(f"{status} {message}", line), line
    assert lines[len(mistakes) :] == [
        "0 0",
        "0 ",
        f"{OUT_OF_RANGE} lookup: an index is out of range for float",
        "0 ",
        "-8 -4",
        f"{BAD_PARAM} plan: expected one that has been created and not released",
    ]


def test_create_refuses_a_device_that_the_plan_does_not_fit(tmp_path):
    op, device = opsmith_ops.bias_forward, current_device()
    problem = problem_of_call(op.signature, parse(op.signature, ["x=float32[3,5]", "bias=float32[5]"]))
    good = export_fixed(op, op.plan(problem, device, Policy()))
    (step,) = good.steps
    wide = replace(step, launches=tuple(replace(launch, group_size=1 << 20) for launch in step.launches))
    exports = {
        "kind": (
            replace(good, needs=Needs("gpu" if device.is_cpu else "cpu")),
            UNFIT_DEVICE,
            "needs a [GC]PU",
        ),
        "wide": (replace(good, steps=(wide,)), UNFIT_DEVICE, "needs work-groups of 1048576 items"),
        "broken": (
            replace(good, steps=(replace(step, source="kernel void"),)),
            BUILD_FAILED,
            "did not build",
        ),
    }
    if not device.nvidia_generation:
        exports["hopper"] = replace(good, needs=Needs(hopper=True)), UNFIT_DEVICE, "compute capability 9.0"
        exports["nvidia"] = replace(good, needs=Needs(nvidia=8)), UNFIT_DEVICE, "NVIDIA GPU"
    blocks = []
    for name, (exported, _, _) in exports.items():
        (tmp_path / f"{name}.h").write_text(header(exported, name, "unverified"))
        blocks.append(
            f"{{ {name}_plan plan; SHOW({name}, {name}_create(&plan, queue())); {name}_release(&plan); }}"
        )
    output = "\n".join(run_program(tmp_path, exports, "\n".join(blocks)))
    for _, status, message in exports.values():
        assert re.search(f"^{status} .*{message}", output, re.MULTILINE), output


@pytest.mark.parametrize("shapes", [[], ["x=float32[3,5]", "bias=float32[5]"]])
def test_a_wrong_kernel_is_not_exported(tmp_path, shapes):
    build_package(
        (ROOT / "specs/bias_forward.yaml").read_text().replace("gradient:", "#"),
        tmp_path,
    )
    for kernel in (tmp_path / "ops/op").glob("*.cl"):
        kernel.write_text(kernel.read_text().replace("x_ + bias_", "x_ - bias_"))
    output = export(tmp_path / "include", "op", *shapes, "--package", tmp_path / "ops", status=1)
    assert "disagrees with its reference" in output
    assert not (tmp_path / "include").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x=float17"], "x: expected the dtype"),
        (["x=int32"], "x: expected dtype float16"),
        (["x=float32[4,8]", "weight=float32"], r"weight: expected DTYPE\[SIZES\]"),
        (["eps=-1"], "eps: expected at least 0"),
        (["outputs=z"], "there is no output 'z'"),
        (["mean=float16", "outputs=y"], "mean: it is not among the outputs"),
        (["--name", "my-norm"], "--name: expected a C identifier"),
        (["--name", "mine"], "mine.h exists, and `codegen export` did not write it"),
        (["x=float32[4,8]", "outputs=mean", "--in-place"], "--in-place: no output"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, words, message):
    (tmp_path / "mine.h").write_text("int mine;")
    assert re.search(message, export(tmp_path, "layer_norm", *words, status=2))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.h", "int mine;")]


@pytest.mark.slow
def test_the_manual_runs(tmp_path):
    text = (ROOT / "docs" / "c.md").read_text("utf-8")
    for line in re.findall(r"^codegen export (.*) --out include/$", text, re.MULTILINE):
        export(tmp_path, *shlex.split(line))
    (tmp_path / "manual.h").write_text("".join(re.findall(r"```c\n(.*?)```", text, re.DOTALL)))
    x, weight = normal(8, 64), normal(64)
    for name, array in {"x": x, "weight": weight, "y": blank(8, 64), "z": blank(8, 64)}.items():
        array.tofile(tmp_path / name)
    body = """
        cl_mem x = load("x"), weight = load("weight"), y = load("y"), z = load("z");
        require(!normalise(queue(), x, weight, y) && !normalise_any(queue(), x, z, 8, 64), "normalise");
        save(y, "y");
        save(z, "z");
    """
    run_program(tmp_path, ["manual"], body)
    for name, inputs in {"y": (x, weight), "z": (x,)}.items():
        expected = opsmith_ops.layer_norm.reference(*inputs, eps=1e-6).y
        np.testing.assert_allclose(np.fromfile(tmp_path / name, np.float32), expected.ravel(), atol=1e-5)


def test_the_edits_of_a_binary(tmp_path):
    op, ptx = opsmith_ops.bias_forward, ".target sm_90\n.x 1\n//@a; //@b\n.entry k\n.x 2\n.x 3"
    problem = problem_of_call(op.signature, parse(op.signature, ["x=float32[3,5]", "bias=float32[5]"]))
    plan = op.plan(problem, current_device())
    plan.steps = tuple(replace(step, source=step.source + "//@") for step in plan.steps)
    (tmp_path / "marked.h").write_text(header(export_fixed(op, plan), "marked", "unverified"))
    body = f"""
        const opsmith_edit once = {{".entry k", ".x", ".y .x"}}, never = {{".entry m", ".x", ""}};
        char *text = strcpy((char *)malloc(99), {json.dumps(ptx)});
        for (int nth = 0; nth < marked_steps[0].edit_count; nth++)
            text = opsmith_edited(text, &marked_steps[0].edits[nth]);
        puts(opsmith_edited(opsmith_edited(text, &once), &never));
    """
    assert run_program(tmp_path, ["marked"], body) == [
        ".target sm_90a",
        ".x 1",
        "a; b",
        ".entry k",
        ".y .x 2",
        ".x 3",
    ]


@pytest.mark.parametrize("word", ["q=int16[2,19]", "q=int16"])
def test_int16_with_a_function_on_the_host_and_on_the_device(tmp_path, word):
    text = """
        params: {bits: {type: float, default: 0.5}}
        inputs: {q: {shape: M N, dtype: [int8, int16]}}
        outputs: {y: {shape: M N, dtype: like q}}
        compute: y[m, n] = int(q[m, n] * exp2(bits) * exp2(m))
    """
    op = build_operator(text, tmp_path, "gain")
    export(tmp_path, "gain", word, "--package", tmp_path / "ops")
    q = rng.integers(-(2**15), 2**15, (2, 19), np.int16)
    call = Checked(tmp_path, op, {"q": q, "y": np.zeros_like(q)}, fixed="[" in word)
    run_and_check(tmp_path, {"gain": [call]})
