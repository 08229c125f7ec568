"""The text of `codegen show --standalone` is short, compiles alone, and gives the bits that the call does."""

import dataclasses
import re
import runpy
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest

import opsmith
import opsmith_ops
from building import ROOT
from launching import run_alone, stated
from opsmith.backend.devices import current_device
from opsmith.backend.nvidia import ptx, tensor_cores
from opsmith.plan.policy import Policy, forced
from opsmith.plan.schedules import SCHEDULES
from opsmith.verify.cases import Case
from opsmith.verify.coverage import draw_case
from opsmith.verify.harness import run_twice
from opsmith_codegen.cli.arguments import parse, problem_of_call
from opsmith_codegen.emit.opencl.syntax import comment
from opsmith_codegen.export.standalone import program, standalone
from random_specs import random_case
from sampling import one_in

pytestmark = pytest.mark.usefixtures("through_opencl")

RECORDER = runpy.run_path(str(ROOT / "scripts" / "record_plans.py"))
CPU, H100 = RECORDER["devices"]()
CPU.options = H100.options = "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
H100.name = "NVIDIA H100 80GB HBM3"
CLANG = shutil.which("clang-15") or shutil.which("clang")

LAYER_NORM = "layer_norm x=float32[{0},{1}] weight=float32[{1}] bias=float32[{1}]"
TRANSPOSED = "conv_backward_data dy=float32[2,5,7,6] w=float32[5,3,3,3] stride=2 size=15,13"
ATTENTION = "sliding_window_attention query={0}[1,2,9,8] key={0}[1,1,21,8] value={0}[1,1,21,8] window=5"
WARPGROUPS = "linear x=float16[1024,512] weight=float16[1024,512] bias=float16[1024]"

# The schedule that a call is there for, the kind of plan, and the call.
CALLS = [
    (
        "map",
        "cpu",
        "adam param=float32[99] grad=float32[99] exp_avg=float32[99] exp_avg_sq=float32[99] step=3",
    ),
    ("map", "gpu", "activation x=float16[7,333] function=gelu"),
    ("row", "cpu", LAYER_NORM.format(64, 1000)),
    ("row", "gpu", LAYER_NORM.format(64, 1000)),
    ("row", "cpu", "rms_norm x=float32[256,1024] weight=float32[1024]"),
    ("row", "gpu", "softmax x=bfloat16[5,131]"),
    ("split", "cpu", "layer_norm x=float64[2,40001]"),
    ("split", "gpu", "argmax x=float16[2,30011] axis=1"),
    ("column", "cpu", "bias_backward dy=float32[33,19,5,7]:channels_last"),
    ("column", "gpu", "softmax x=float32[301,12] axis=0"),
    ("general", "cpu", "max_pool x=float32[2,3,9,11] kernel_size=3 stride=2 pad_left=1"),
    ("general", "gpu", "group_norm x=float16[2,6,35] groups=3"),
    ("contraction", "gpu", "conv_forward x=float32[2,5,9,11] w=float32[7,5,3,3] bias=float32[7] pad_left=1"),
    ("direct", "cpu", TRANSPOSED),
    ("direct", "gpu", "bmm x=float16[3,5,37] mat2=float16[3,37,9]"),
    ("tensor", "gpu", "linear x=float16[70,72] weight=float16[24,72] bias=float16[24]"),
    ("tensor32", "gpu", "linear x=float32[70,40] weight=float32[12,40]"),
    ("thin", "gpu", "linear x=float32[3,300] weight=float32[20,300]"),
    ("bulk", "gpu", "linear x=float16[70,72] weight=float16[24,72] bias=float16[24]"),
    ("stream", "cpu", ATTENTION.format("float32")),
    ("stream", "gpu", ATTENTION.format("float32")),
    ("stream_tensor", "gpu", ATTENTION.format("float16")),
    ("stream_tensor32", "gpu", ATTENTION.format("float32")),
    ("scan", "cpu", "cumsum x=float32[3,5001]"),
    ("scan", "gpu", "cumsum x=bfloat16[301,6] axis=0"),
    ("sort", "cpu", "embedding_backward dy=float32[301,19] indices=int64[301] num_weights=23"),
    ("scatter", "gpu", "embedding_backward dy=float16[99,8] indices=int32[99] num_weights=5 padding_idx=1"),
    ("select", "gpu", "topk x=float32[3,700] k=4"),
    ("sort", "gpu", "sort x=float64[3,70]"),
    ("update", "cpu", "cache_update cache=float16[2,3,9,8] rows=float16[2,3,2,8] positions=int64[2,2]"),
    ("steps", "gpu", "linear_recurrence x=float32[2,200,5] decay=float16[2,200,5]"),
    ("steps", "gpu", "rnn x=float32[4,3,5] weight_ih=float32[6,5] weight_hh=float32[6,6]"),
    ("lockstep", "gpu", "rnn x=float32[4,3,5] weight_ih=float32[6,5] weight_hh=float32[6,6]"),
]


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


def call_of(line, seed=0):
    name, *words = line.split()
    op = getattr(opsmith_ops, name)
    return op, parse(op.signature, words, seed=seed)


def plan_of(line, device):
    op, call = call_of(line, seed=None)
    return op.plan(problem_of_call(op.signature, call), device)


def alone(plan, inputs, text=None):
    by_buffer = {f"{name}_in": array for name, array in inputs.items()}
    return run_alone(text or standalone(plan).source, plan.device.queue.device, by_buffer)


def check_bits(op, call):
    """Runs a call both ways. Returns its plan and its text."""
    plan = op.current_plan(problem_of_call(op.signature, call), current_device())
    text, names = standalone(plan).source, plan.problem.outputs
    found = alone(plan, {name: np.asarray(call[name]) for name in plan.problem.inputs}, text)
    # On the device, the call has the very views that the plan was made for.
    moved = {name: opsmith.to_device(call[name]) for name in plan.problem.inputs}
    for name, expected in zip(names, op(**call | moved, outputs=list(names))):
        assert found.pop(f"{name}_out").tobytes() == expected.numpy().tobytes(), name
    assert not any(flag.any() for flag in found.values())
    return plan, text


def check_syntax(text):
    if not CLANG:
        pytest.skip("clang is not installed")
    command = [CLANG, "-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-target", "nvptx64-nvidia-nvcl"]
    done = subprocess.run([*command, "-Werror", "-Wunused", "-"], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def check_plain(plan, text):
    """Nothing is left of the macros, and each statement that is computed is quoted."""
    code = re.sub(r"(?m)^ *//.*", "", text)
    assert not re.search(r"#(?!pragma)|\bargs\b|while \(0\)|\(\d+ [=!]= \d+|if \(\d\)", code)
    lines = {line.strip() for line in text.split("\n")}
    for step in plan.steps:
        for value in step.stage.values:
            if value.output in plan.problem.outputs and not step.stage.sums and step.launches:
                assert lines.issuperset(comment(value.text))


def test_the_calls_cover_every_schedule():
    assert {schedule for schedule, _, _ in CALLS} == set(SCHEDULES)


@pytest.mark.parametrize(
    ("schedule", "target", "line"), CALLS, ids=[f"{s}-{t}-{c.split()[0]}" for s, t, c in CALLS]
)
@pytest.mark.slow
def test_it_gives_the_bits_of_the_call(schedule, target, line):
    if "float64" in line and not current_device().float64:
        pytest.skip("the device has no float64")
    with forced(Policy(schedule, target)):
        plan, text = check_bits(*call_of(line))
    assert schedule in [step.choice.schedule for step in plan.steps]
    check_plain(plan, text)


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_views_keep_their_strides_and_offsets(target):
    rng = np.random.default_rng(0)
    x, weight = (opsmith.to_device(rng.standard_normal(shape, np.float32)) for shape in [(13, 150), (200,)])
    with forced(Policy(target=target)):
        _, text = check_bits(opsmith_ops.rms_norm, {"x": x[::-2, 3:70], "weight": weight[140:6:-2]})
    assert "float32[7, 67], strides [-300, 1], offset 1803," in text


@pytest.mark.slow
def test_offsets_of_64_bits():
    with forced(Policy(target="cpu", smallest=True)):
        plan, _ = check_bits(*call_of("log_softmax x=float32[9,37]:transposed"))
    assert plan.steps[0].choice.wide


@pytest.mark.exhaustive
def test_a_plan_in_slices():
    line = (
        "linear_cross_entropy_grad x=float32[8,300] weight=float32[20,300] target=int64[8] dloss=float32[8]"
    )
    with forced(Policy(target="gpu", smallest=True)):
        plan, _ = check_bits(*call_of(line))
    assert "slices 3" in plan.describe()


def test_the_flag_tells_of_an_index_out_of_range():
    op, call = call_of("embedding weight=float32[10,6] indices=int64[9]")
    plan, text = check_bits(op, call)
    call["indices"][4] = 10
    (code,) = alone(plan, call, text)["fault"]
    assert f"must be zeroed. An index out of range sets it to {code} for weight" in text


@pytest.mark.slow
def test_a_table_is_a_constant_if_it_fits_and_else_a_buffer(monkeypatch):
    text = standalone(plan_of(TRANSPOSED, CPU)).source
    assert "constant uint stage1_taps[" in text and "taps" not in stated(text).buffers
    monkeypatch.setattr(program, "CONSTANT_BYTES", 0)
    with forced(Policy("direct", "cpu")):
        _, text = check_bits(*call_of(TRANSPOSED))
    assert stated(text).buffers["taps"][0] == "table"


@pytest.mark.parametrize("device", [CPU, H100], ids=["cpu", "h100"])
@pytest.mark.parametrize("shape", [(4096, 1024), (65536, 768), (8, 64), (64, 1000)], ids=str)
def test_a_layer_norm_takes_under_120_lines(shape, device):
    plan = plan_of(LAYER_NORM.format(*shape), device)
    text = standalone(plan).source
    assert text.count("\n") < 120
    assert max(map(len, text.split("\n"))) <= 110
    assert list(stated(text).buffers) == ["x_in", "weight_in", "bias_in", "y_out", "mean_out", "rstd_out"]
    assert "rsqrt(var_ + eps_value)" in text and "eps_value=1e-05f" in text
    check_plain(plan, text)
    check_syntax(text)


@pytest.mark.parametrize(
    ("line", "instruction"),
    [
        ("softmax x=float16[64,1001]", "max.NaN.f32"),
        ("cumsum x=float32[64,4096]", "shfl.sync.up"),
        ("linear_grad dy=bfloat16[512,256] x=bfloat16[512,256] weight=bfloat16[256,256]", "cp.async"),
    ],
)
@pytest.mark.slow
def test_nvidias_instructions_are_kept(line, instruction):
    text = standalone(plan_of(line, H100)).source
    assert instruction in text
    check_syntax(text)


def test_the_comment_gives_the_edits_that_wgmma_needs():
    plan = plan_of(WARPGROUPS, H100)
    found = standalone(plan)
    edits = ptx.edits(plan.steps[0].source)
    renamed = [(after.replace("multiply", "linear_multiply"), old, new) for after, old, new in edits]
    assert stated(found.source).edits == renamed and ("", "//@", "") in renamed
    assert found.needs_ptx_edits and "TRAPS" in found.source
    assert (
        found.source.index('"//@mov')
        < found.source.index('"trap;"')
        < found.source.index('"//@wgmma.mma_async')
    )
    check_syntax(found.source)


def test_wgmma_runs_after_the_edits_and_traps_without_them():
    if tensor_cores.of(current_device()) != "wgmma":
        pytest.skip("the device has no wgmma")
    _, text = check_bits(*call_of(WARPGROUPS))
    assert "//@wgmma" in text
    # A trap spoils the context, so it gets a process of its own.
    script = """if True:
        import sys
        from launching import run_alone
        from opsmith.backend.devices import current_device
        inputs = dict.fromkeys(["x_in", "weight_in", "bias_in"], 1)
        run_alone(sys.stdin.read(), current_device().queue.device, inputs, edit=False)
    """
    folder = ROOT / "tests" / "support"
    done = subprocess.run(
        [sys.executable, "-c", script], input=text, capture_output=True, text=True, cwd=folder
    )
    assert done.returncode != 0 and re.search(r"cl(WaitForEvents|EnqueueNDRangeKernel) failed", done.stderr)


def check_run(plan, inputs, in_place):
    """As `check_bits`, for any data. A NaN's sign and payload are the compiler's choice."""
    run = run_twice(plan, inputs, in_place)
    found = alone(plan, run.inputs)
    faulted = any(array.any() for buffer, array in found.items() if buffer.endswith("fault"))
    assert faulted == isinstance(run.results, IndexError)
    for name, expected in {} if faulted else run.results.items():
        if expected.size:
            got, numbers = found[f"{name}_out"], expected == expected
            assert np.array_equal(got == got, numbers), name
            assert got[numbers].tobytes() == expected[numbers].tobytes(), name


@pytest.mark.parametrize(("schedule", "target"), [("direct", "cpu"), ("contraction", "gpu")])
def test_a_condensed_product_gives_its_bits(schedule, target, make_operator):
    op = make_operator((ROOT / "benchmarks" / "specs" / "reduced" / "global_pool.yaml").read_text())
    sizes = {"N": 2, "C": 4, "H": 9, "W": 8, "K": 6, "R": 3, "S": 3}
    tensors = dict.fromkeys(("x", "w", "bias", "y"), ("f32", "packed"))
    case = Case(sizes, tensors, schedule=schedule, target=target, literal=True, smallest=True)
    plan = case.plan(op, current_device())
    assert plan.steps[0].choice.condensed
    check_run(plan, case.inputs(plan.problem), {})


@pytest.mark.slow
@pytest.mark.parametrize("name", one_in(24, opsmith_ops.__all__))
def test_drawn_calls_give_their_bits(name):
    op, device, rng = getattr(opsmith_ops, name), current_device(), Random(name)
    schedules = list(dict.fromkeys(each for stage in op.definition.all_stages for each in stage.schedules))
    plan = None
    while plan is None:
        if case := draw_case(op, device, rng, 1 << 12, whole=False, long=False):
            case = dataclasses.replace(
                case, schedule=rng.choice(schedules), target=rng.choice(["cpu", "gpu"])
            )
            plan = case.plan(op, device)
    check_run(plan, case.inputs(plan.problem), case.in_place)


@pytest.mark.slow
@pytest.mark.parametrize("seed", one_in(3, range(30)))
def test_random_specs_give_their_bits(seed, make_operator):
    case = random_case(Random(seed))
    op, call = make_operator(case.spec), case.arguments()
    inputs = {name: np.array(call[name]) for name in op.signature.input_names if call.get(name) is not None}
    call.pop("out", None)
    plan = op.plan(problem_of_call(op.signature, call | inputs), current_device(), case.policy)
    check_run(plan, {name: each.reshape(plan.problem.views[name].shape) for name, each in inputs.items()}, {})


@pytest.mark.slow
@pytest.mark.parametrize("name", one_in(12, opsmith_ops.__all__, 3))
def test_an_h100s_plans_are_valid_opencl(name):
    plan = Random(name).choice(list(RECORDER["plans"](getattr(opsmith_ops, name), H100)))
    check_syntax(standalone(plan).source)
