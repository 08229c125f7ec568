"""MIOpenDriver's commands other than `conv`, held to PyTorch with the formulas of MIOpen's host code."""

import json
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from typer.testing import CliRunner

import opsmith_ops
from opsmith import ArgumentError
from opsmith_codegen.cli import app
from opsmith_codegen.cli.arguments import parse, problem_of_call
from opsmith_codegen.cli.miopen import directions

SMALL, SHAPE = "-n 2 -c 6 -H 4 -W 5", (2, 6, 4, 5)


def draw(*shapes):
    torch.manual_seed(0)
    return [(2 * torch.randn(shape, dtype=torch.float64)).requires_grad_() for shape in shapes]


def with_gradients(y, **inputs):
    dy = torch.randn_like(y)
    gradients = torch.autograd.grad(y, list(inputs.values()), dy)
    return {"y": y, "dy": dy, **inputs} | {f"d{name}": each for name, each in zip(inputs, gradients)}


def call_of(direction):
    op = getattr(opsmith_ops, direction.operator)
    return op, parse(op.signature, direction.words, seed=None)


def views(line):
    """Every tensor of the line's directions, by name."""
    problems = (problem_of_call(op.signature, call) for op, call in map(call_of, directions(line)))
    return {name: view for problem in problems for name, view in problem.views.items()}


def hold(line, names, tensors):
    """Gives each direction its inputs from `tensors`, and holds its outputs to those there."""
    assert [direction.name for direction in directions(line)] == names.split()
    arrays = {name: each.detach().numpy() for name, each in tensors.items()}
    for direction in directions(line):
        op, call = call_of(direction)
        problem = problem_of_call(op.signature, call)
        assert {name: problem.views[name].shape for name in problem.views} == {
            name: arrays[name].shape for name in problem.views
        }
        call.pop("out", None)
        call |= {name: arrays[name] for name in problem.inputs} | {"outputs": problem.outputs}
        for name, result in zip(problem.outputs, op.reference(**call), strict=True):
            np.testing.assert_allclose(result, arrays[name], atol=1e-9, err_msg=f"{direction.name}: {name}")


@pytest.mark.parametrize(
    ("flags", "formula"),
    [
        ("", torch.relu),
        ("-m 0", lambda x: x + 0),
        ("-m 1", torch.sigmoid),
        ("-m 2 -A 1 -B 1.0 -G 0", torch.tanh),
        ("-m 3 -A 0 -B 0 -G 0", torch.relu),
        ("-m 4 -A 3 -B 2", lambda x: torch.log1p(torch.exp(x))),
        ("-m 5", torch.abs),
        ("-m 7", lambda x: x.clamp(0, 1)),
        ("-m 7 -A 2.5 -B 9", lambda x: x.clamp(0, 2.5)),
        ("--mode 8 --alpha 1e-01", lambda x: F.leaky_relu(x, 0.1)),
        ("-m 9 -A 0.5", lambda x: F.elu(x, 0.5)),
        ("-m 10 -A 0 -B 1.5", lambda x: x.clamp(0, 1.5)),
    ],
)
def test_activ(flags, formula):
    (x,) = draw(SHAPE)
    hold(f"activ {SMALL} {flags}", "forward backward", with_gradients(formula(x), x=x))


@pytest.mark.parametrize(("mode", "shape"), [(0, (2, 120)), (1, SHAPE)])
@pytest.mark.parametrize(("algorithm", "function"), [(0, F.softmax), (1, F.softmax), (2, F.log_softmax)])
def test_softmax(mode, shape, algorithm, function):
    (x,) = draw(shape)
    line = f"softmax {SMALL} -a {algorithm} -m {mode} -A 1.000000 -B 0.000000"
    hold(line, "forward backward", with_gradients(function(x, 1), x=x))


@pytest.mark.parametrize(
    ("flags", "shape", "slopes"),
    [
        ("-D 2x3x4", (2, 3, 4), 1),
        ("--input 2x3x1x2x4 --NumParameters 3", (2, 3, 1, 2, 4), 3),
        ("--input {2,3} --weight {3}", (2, 3), 3),
        ("--input {7} --weight {1}", (7,), 1),
    ],
)
def test_prelu(flags, shape, slopes):
    x, weight = draw(shape, slopes)
    hold(f"prelu {flags} -F 0", "forward backward", with_gradients(F.prelu(x, weight), x=x, weight=weight))


@pytest.mark.parametrize(
    ("flags", "size", "alpha", "beta", "k"),
    [("-m cross", 5, 0.001, 0.75, 1), ("-A 0.3 -B 0.6 -K 2 -N 3 -m 1", 3, 0.3, 0.6, 2)],
)
def test_lrn(flags, size, alpha, beta, k):
    (x,) = draw(SHAPE)
    y = F.local_response_norm(x, size, alpha, beta, k)
    hold(f"lrn {SMALL} {flags}", "forward backward", with_gradients(y, x=x))


def test_gemm():
    x, mat2 = draw((2, 3, 5), (2, 5, 4))
    hold("gemm -b 2 -m 3 -n 4 -k 5 -u 1 -F 0", "forward backward", with_gradients(x @ mat2, x=x, mat2=mat2))


# The driver's leading dimensions, for m = 3, n = 4 and k = 5, as the steps of a row and a column.
@pytest.mark.parametrize(
    ("flags", "a", "b", "c"),
    [
        ("", (5, 1), (4, 1), (4, 1)),
        ("-u 1", (1, 3), (4, 1), (4, 1)),
        ("-v 1", (5, 1), (1, 5), (4, 1)),
        ("-C 1", (1, 3), (1, 5), (1, 3)),
        ("-C 1 -u 1 -v 1", (5, 1), (4, 1), (1, 3)),
    ],
)
def test_how_matrices_lie(flags, a, b, c):
    found = views(f"gemm -b 2 -m 3 -n 4 -k 5 -F 0 {flags}")
    assert [found[name].steps[1:] for name in ("x", "mat2", "y", "dx", "dmat2", "dy")] == [a, b, c] * 2


# The flags, the input, and PyTorch's window, stride and padding.
POOLS = [
    ("-n 2 -c 3 -H 9 -W 8", (2, 3, 9, 8), 3, 1, 0),
    ("-M 0 -n 2 -c 3 -H 9 -W 8 -y 3 -x 2 -p 1 -q 0 -v 2 -u 3", (2, 3, 9, 8), (3, 2), (2, 3), (1, 0)),
    ("-M 0 --input 2x3x9x8,216x72x8x1 -y 2 -x 4 -p 0 -q 2 -v 3 -u 1", (2, 3, 9, 8), (2, 4), (3, 1), (0, 2)),
    ("-W 2x3x9x8,NHWC -p 1 -q 1 -z valid -v 2", (2, 3, 9, 8), 3, (2, 1), 0),
    ("-W 2x3x9x8 -z same", (2, 3, 9, 8), 3, 1, 1),
    ("-d 3 -M 1 -n 1 -c 2 -D 7 -H 4 -W 5 -Z 2 -o 1 -s 3", (1, 2, 7, 4, 5), (2, 3, 3), (3, 1, 1), (1, 0, 0)),
    ("--input 1x2x7x4x5,NDHWC -Z 2 -o 1 -s 3 -u 2", (1, 2, 7, 4, 5), (2, 3, 3), (3, 1, 2), (1, 0, 0)),
]


@pytest.mark.parametrize("mode", ["max", "avg", "avg_in"])
@pytest.mark.parametrize("row", POOLS, ids=[row[0] for row in POOLS])
def test_pool(row, mode):
    flags, shape, *window = row
    (x,) = draw(shape)
    function = getattr(F, f"{mode[:3]}_pool{len(shape) - 2}d")
    if mode == "max":
        y, indices = function(x, *window, return_indices=True)
        tensors = with_gradients(y, x=x) | {"indices": indices}
    else:
        tensors = with_gradients(function(x, *window, count_include_pad=mode == "avg_in"), x=x)
    hold(f"pool {flags} -m {mode}", "forward backward", tensors)


@pytest.mark.parametrize("flags", ["-z same", "--output 1x2x4x3"])
def test_a_last_window_that_overhangs(flags):
    """MIOpen's avg_in always divides by the whole window, which PyTorch's ceil_mode does not."""
    (x,) = draw((1, 2, 8, 6))
    line = f"pool --input 1x2x8x6 -v 2 -u 2 {flags}"
    whole = F.avg_pool2d(F.pad(x, (0, 1, 0, 1)), 3, 2)
    hold(f"{line} -m avg_in", "forward backward", with_gradients(whole, x=x))
    hold(f"{line} -m avg", "forward backward", with_gradients(F.avg_pool2d(x, 3, 2, ceil_mode=True), x=x))
    hold(f"{line} -F 1", "forward", {"x": x, "y": F.max_pool2d(x, 3, 2, ceil_mode=True)})


def statistics(rows, eps):
    return {"mean": rows.mean(-1), "rstd": (rows.var(-1, correction=0) + eps).rsqrt()}


@pytest.mark.parametrize(
    ("size", "shape"),
    [(f"{SMALL} -m 1", SHAPE), (f"{SMALL} -m 1 -D 3 -L NDHWC", (2, 6, 3, 4, 5)), (SMALL, (2, 120))],
)
@pytest.mark.parametrize(
    ("flags", "name", "operator", "results"),
    [
        ("", "forward", "batch_norm", "y"),
        ("--forw 1 -b 0 -s 1", "forward", "batch_norm", "y mean rstd"),
        ("--forw 1 -b 0 -r 1", "forward", "batch_norm", "y new_running_mean new_running_var"),
        ("--forw 2 -b 0 -r 1 -I 0", "inference", "batch_norm_inference", "y"),
        ("--forw 2 -b 0 -s 1", "inference", "batch_norm_inference", "y"),
        ("-F 2", "inference", "batch_norm", "y"),
        ("--forw 0 -b 1 -s 1", "backward", "batch_norm_backward", "dx dweight dbias"),
        ("--forw 0 -b 1 -r 1", "backward", "batch_norm_backward", "dx dweight dbias"),
        ("-b 1", "backward", "batch_norm_grad", "dx dweight dbias"),
    ],
)
def test_bnorm(size, shape, flags, name, operator, results):
    line = f"bnorm {size} {flags}"
    op, call = call_of(*directions(line))
    assert (op.signature.name, *problem_of_call(op.signature, call).outputs) == (operator, *results.split())
    x, weight, bias, mean, deviation = draw(shape, *[shape[1]] * 4)
    old = {"running_mean": mean.detach(), "running_var": deviation.detach() ** 2}
    new = {f"new_{key}": value.clone() for key, value in old.items()}
    y = F.batch_norm(x, *new.values(), weight, bias, training=operator != "batch_norm_inference", eps=1e-3)
    saved = statistics(x.transpose(0, 1).flatten(1), 1e-3)
    hold(line, name, with_gradients(y, x=x, weight=weight, bias=bias) | old | new | saved)


def affine(mode, shape):
    """The gradients of mode 0 are those at a weight of 1 and a bias of 0."""
    plain = (torch.full(shape, value, dtype=torch.float64, requires_grad=True) for value in (1.0, 0.0))
    return dict(zip(("weight", "bias"), draw(shape, shape) if mode else plain))


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize(
    ("flags", "shape", "axis", "eps"),
    [
        (SMALL, SHAPE, 3, 1e-5),
        (f"{SMALL} -D 3 --nomalized_dim 2 -e 0.1", (2, 6, 3, 4, 5), 2, 0.1),
        ("--input 2x3x8 -o 1", (2, 3, 8), 1, 1e-5),
        ("-X 4x8 -o 0", (4, 8), 0, 1e-5),
        ("-N 2 -C 6 -H 4 -W 5 -L NHWC -o 2 -u 1", SHAPE, 2, 1e-5),
        ("--in_n 3 --in_c 0 --in_h 0 --in_w 7 --layout NW --normalized_dim 1", (3, 7), 1, 1e-5),
    ],
)
def test_layernorm(flags, shape, axis, eps, mode):
    (x,), inputs = draw(shape), affine(mode, shape[axis:])
    tensors = with_gradients(F.layer_norm(x, shape[axis:], **inputs, eps=eps), x=x, **inputs)
    hold(f"layernorm {flags} -m {mode}", "forward backward", tensors | statistics(x.flatten(axis), eps))
    assert ("weight" in views(f"layernorm {flags} -m {mode}")) == bool(mode)


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize(
    ("flags", "shape", "groups", "eps"),
    [
        (f"{SMALL} -D 3 -g 2", (2, 6, 3, 4, 5), 2, 1e-5),
        (f"{SMALL} -D 0 -g 3 -e 0.5", SHAPE, 3, 0.5),
        ("-n 2 -c 8 -D 0 -H 0", (2, 8, 14), 4, 1e-5),
    ],
)
def test_groupnorm(flags, shape, groups, eps, mode):
    (x,), inputs = draw(shape), affine(mode, shape[1:2])
    tensors = with_gradients(F.group_norm(x, groups, **inputs, eps=eps), x=x, **inputs)
    line = f"groupnorm {flags} -m {mode} -F 0"
    hold(line, "forward backward", tensors | statistics(x.reshape(2, groups, -1), eps))
    assert ("weight" in views(line)) == bool(mode)


@pytest.mark.parametrize(
    ("line", "shape", "remark"),
    [
        (f"groupnormfp32 {SMALL} -g 2 -m 1 -F 1", SHAPE, None),
        ("groupnormfp16 -n 2 -c 6 -W 5 -g 2 -m 0 -F 1 -t 1", (2, 6, 5), None),
        (f"groupnorm {SMALL} -g 2", (2, 6, 14, 4, 5), "--in_d.*-D 0"),
        (f"layernormfp32 {SMALL} -F 2 -m 1", SHAPE, None),
        ("layernormbfp16 -n 2 -c 6 -W 5 -F 1 -m 1", (2, 6, 5), "--normalized_dim.*last axis"),
        ("layernormfp32 -n 2 -c 6 -F 1 -m 0", (2, 6), "--normalized_dim.*last axis"),
        ("layernorm -n 2 -c 6 -W 5", (2, 6, 32, 5), None),
        ("layernorm -N 2 -C 6 -W 5 -F 1 -m 1", (2, 6, 32, 5), None),
        (f"pool {SMALL} -D 8", SHAPE, "--in_d.*--spatial_dim 3"),
        (f"bnorm {SMALL} -m 1 -F 1 -b 1", SHAPE, "--back.*only the forward"),
    ],
)
def test_what_a_line_leaves_unsaid(line, shape, remark):
    with pytest.warns(UserWarning, match=remark) if remark else warnings.catch_warnings(action="error"):
        assert views(line)["x"].shape == shape


@pytest.mark.parametrize(
    ("line", "shape", "names"),
    [
        ("bnorm", (32, 3 * 32 * 32), "forward"),
        ("pool", (100, 3, 32, 32), "forward backward"),
        ("pool -F 1", (100, 3, 32, 32), "forward"),
        ("softmax", (100, 3, 32, 32), "forward backward"),
        ("activ --forw 1", (100, 3, 32, 32), "forward"),
        ("lrn -m cross -F 2", (100, 3, 32, 32), "backward"),
        ("layernorm", (100, 3, 32, 32), "forward backward"),
        ("groupnorm", (32, 32, 14, 14, 14), "forward"),
        ("prelu", (256, 4, 1, 1, 8723), "forward"),
        ("gemm", (1, 256, 256), "forward"),
    ],
)
def test_the_defaults(line, shape, names):
    assert views(line)["x"].shape == shape
    assert [direction.name for direction in directions(line)] == names.split()


@pytest.mark.parametrize(
    ("line", "dtypes"),
    [
        ("bnormfp16 -r 1 -s 1", {"float16": "x y", "float32": "weight bias mean running_var"}),
        ("bnormbfp16 -b 1 -s 1", {"bfloat16": "x dy dx", "float32": "weight rstd dweight dbias"}),
        ("bnormfp16fp32 -F 2 -r 1", {"float16": "x y weight bias", "float32": "running_mean"}),
        ("bnormbfp16fp32 -b 1", {"bfloat16": "x weight", "float32": "dy dx dweight dbias"}),
        ("layernormfp16 -m 1", {"float16": "x y weight bias mean rstd dy dx dweight dbias"}),
        ("groupnormfp64 -m 1", {"float64": "x y weight mean"}),
        ("poolbfp16", {"bfloat16": "x y dy dx"}),
        ("prelufp32 -F 2", {"float32": "x weight dx dweight"}),
    ],
)
def test_the_dtypes_of_a_suffix(line, dtypes):
    found = views(line)
    for dtype, names in dtypes.items():
        assert {found[name].dtype.name for name in names.split()} == {dtype}


@pytest.mark.parametrize(
    ("line", "channels_last"),
    [
        ("pool --input 2x6x4x5,120x20x5x1", ""),
        ("pool --input 2x6x4x5,120x1x30x6", "x y indices dy dx"),
        ("pool --input 1x6x4x5,7x1x30x6 -m avg", "x y dy dx"),
        ("pool -W 2x6x4x5,NHWC -O 2x6x2x3,NCHW -m avg", "x dx"),
        ("pool -W 2x6x4x5 -H 2x6x2x3,NHWC -D 2x6x4x5,NHWC", "dy dx"),
        (f"bnorm {SMALL} -m 1 --layout nhwc", "x y"),
        (f"bnorm {SMALL} -m 1 -L NHWC -b 1 -s 1", "x dy dx"),
        (f"softmax {SMALL} -L NHWC", "x y dy dx"),
        (f"layernorm {SMALL} -L NHWC", "x y dy dx"),
    ],
)
def test_layouts(line, channels_last):
    found = {name for name, view in views(line).items() if len(view.shape) == 4 and view.steps[1] == 1}
    assert found == set(channels_last.split())


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("poolint8 -n 1", "poolint8"),
        ("softmaxfp16fp32", "softmaxfp16fp32"),
        ("CBAInfer -F 4", "CBAInfer"),
        ("activ -m 2 -A 0.5", "--alpha.* 0.5.*tanh"),
        ("activ -m 2 -B 2", "--beta"),
        ("activ -m 6", "--mode.* 6.*power"),
        ("activ -m 7 -A -1", "--alpha"),
        ("activ -m 8 -A nan", "--alpha"),
        ("activ -m 10", "--alpha.*default"),
        ("activ -m 11", "--mode"),
        ("activ -F 4", "--forw"),
        ("activ -k 3", "-k.*activ"),
        ("softmax -A 2", "--alpha"),
        ("softmax -B 1.000000", "--beta"),
        ("softmax -a 3", "--algorithm"),
        ("softmax -L NDHWC", "--layout"),
        ("lrn", "--mode.*within.*default"),
        ("lrn -m 0", "--mode.*within"),
        ("lrn -m cross -N 4", "--lrnN.*even"),
        ("lrn -m cross -K -1", "--lrnK"),
        ("bnorm -f 3 -x 1 -y 1 -z 0", "--activ_mode"),
        ("bnorm -F 2 -r 1 -I 1", "--inverse_variance"),
        ("bnorm -A 0.5", "--alpha"),
        ("bnorm -F 3", "--forw"),
        ("bnorm -m 2", "--mode"),
        ("bnorm -n 1", "--batchsize.*one value"),
        ("bnorm -D 4 -L NHWC", "--layout.*NDHWC"),
        ("pool -m min", "--mode"),
        ("pool -r 1", "--pad_val"),
        ("pool -j x.bin", "--in_data"),
        ("pool -p 2", "--pad_h.*half"),
        ("pool -W 2", "--win_w.*no output"),
        ("pool -v 0", "--pool_stride_h"),
        ("pool --input 2x8x9x9 -n 4", "-n"),
        ("pool --input 2x8x9", "--input.*3 lengths"),
        ("pool --input 2x0x9x9", "--input.*positive"),
        ("pool --input 2x8x9x9,NWHC", "--input.*NWHC"),
        ("pool --input 2x8x9x9,720x90x10x1", "--input.*gaps"),
        ("pool --input 2x8x9x9,81x9x1", "--input.*3 strides"),
        ("pool --input 2x8x9x9 --output 2x4x7x7", "--output.*channels"),
        ("pool --input 2x8x9x9 --output 2x8x7x5", "--output.*along W"),
        ("pool --input 2x8x9x9 --doutput 2x8x9x9", "--doutput.*2x8x7x7"),
        ("layernorm -m 2", "--mode"),
        ("layernorm -o 4", "--normalized_dim"),
        ("layernorm -X 2x8 -N 2", "--input.*--batchsize"),
        ("layernorm -e -1", "--eps"),
        ("groupnorm -g 5", "--num_groups.*--in_channels"),
        ("groupnorm -c 0", "--in_channels"),
        ("prelu -D 2x3x4 -P 4", "--NumParameters"),
        ("prelu --input {2,3} --weight {2}", "--weight"),
        ("gemm -A 2", "--alpha"),
        ("gemm -B 1", "--beta"),
    ],
)
def test_what_cannot_be_honoured_is_named(line, named):
    with pytest.raises(ArgumentError, match=named):
        directions(line)


# One line of each form that MIOpen logs, and of gemm, which it does not log.
LOGGED = [
    f"[LogCmdActivation] ./bin/MIOpenDriver activfp16 {SMALL} -m 8 --forw 2 -A 0.1 -B 0 -G 0",
    f"[LogCmdBNorm] ./bin/MIOpenDriver bnormbfp16 {SMALL} -m 1 -I 0 --forw 1 -b 0 -r 1 -s 1 --layout NHWC",
    f"[LogCmdBNorm] ./bin/MIOpenDriver bnormfp16fp32 {SMALL} -m 1 -I 0 --forw 0 -b 1 -s 1 --layout NCHW",
    f"[LogCmdBNorm] ./bin/MIOpenDriver bnorm {SMALL} -m 0 --forw 2 -b 0 -s 1",
    f"[Pooling_logging_cmd] ./bin/MIOpenDriver poolfp16 -M 0 {SMALL} -y 2 -x 2 -v 2 -u 1 -m avg -F 2 -t 1",
    "[Pooling_logging_cmd] ./bin/MIOpenDriver pool -M 0 --input 2x6x4x5,120x1x30x6 -y 2 -m max -F 0 -t 1",
    f"[LogCmdSoftmax] ./bin/MIOpenDriver softmax {SMALL} -F 2 -a 2 -m 1 -A 1.000000 -B 0.000000",
    "[LogCmdLRN] ./bin/MIOpenDriver lrn -A 0.0001 -B 0.75 -F 2 -H 4 -K 2 -N 5 -W 5 -c 6 -m 1 -n 2",
    f"[LogCmdLayerNorm] ./bin/MIOpenDriver layernormfp16 {SMALL} -F 2 -m 0",
    f"[LogCmdGroupNorm] ./bin/MIOpenDriver groupnormfp32 {SMALL} -g 3 -m 1 -F 1",
    "[LogCmdPReLU] ./bin/MIOpenDriver prelubfp16 --input {2,6,5} --weight {6} -F 2",
    "./bin/MIOpenDriver gemmfp16 -m 9 -n 7 -k 20 -C 1 -v 1",
]


@pytest.mark.parametrize(
    "line", [LOGGED[0], *(pytest.param(each, marks=pytest.mark.slow) for each in LOGGED[1:])]
)
def test_logged_lines_pass_on_the_device(line):
    log = f"MIOpen(HIP): Info [Handle] stream: 0\nMIOpen(HIP): Command {line}\n"
    result = CliRunner().invoke(app, ["run", "--miopen-log", "-", "--json"], input=log)
    assert result.exit_code == 0, result.output
    (found,) = json.loads(result.stdout)["lines"]
    assert found["line"] == 2
    assert {each["verdict"] for each in found["directions"]} == {"pass"}
    assert all(each["seconds"] > 0 for each in found["directions"])
