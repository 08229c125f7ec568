"""MIOpenDriver's lines mean here what they mean there. PyTorch says what that is."""

import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import opsmith_ops
from opsmith import ArgumentError
from opsmith_codegen.cli import app
from opsmith_codegen.cli.arguments import parse
from opsmith_codegen.cli.miopen import commands_in_log, commands_in_text, directions

SMALL = "-n 2 -c 4 -H 6 -W 5 -k 6"

# A line, the shapes of its input and filter, and PyTorch's arguments for the same convolution.
MEANINGS = [
    ("conv", (100, 3, 32, 32), (32, 3, 3, 3), {}),
    (
        "conv -n 2 -c 4 -H 11 -W 9 -k 6 -y 3 -x 2 -p 2 -q 1 -u 2 -v 3 -l 1 -j 2 -g 2 -m conv -b 1",
        (2, 4, 11, 9),
        (6, 2, 3, 2),
        {"padding": (2, 1), "stride": (2, 3), "dilation": (1, 2), "groups": 2},
    ),
    (
        "conv -_ 3 -n 1 -c 2 -! 9 -H 5 -W 6 -k 3 -@ 2 -y 3 -x 1 -$ 2 -p 1 -# 3 -v 2 -^ 2",
        (1, 2, 9, 5, 6),
        (3, 2, 2, 3, 1),
        {"padding": (2, 1, 0), "stride": (3, 1, 2), "dilation": (2, 1, 1)},
    ),
    (
        "conv --batchsize 2 --in_channels 3 --in_h 7 --in_w 5 --out_channels 4 --fil_h 2 --fil_w 3 --pad_h 1 "
        "--conv_stride_h 2 --dilation_w 2 --in_d 1 --fil_d 1 --conv_stride_d 0 --spatial_dim 2 -g 0",
        (2, 3, 7, 5),
        (4, 3, 2, 3),
        {"padding": (1, 0), "stride": (2, 1), "dilation": (1, 2)},
    ),
    (f"conv {SMALL} -y 5 -z same", (2, 4, 6, 5), (6, 4, 5, 3), {"padding": "same"}),
    (f"conv {SMALL} -z same -u 2 -v 2", (2, 4, 6, 5), (6, 4, 3, 3), {"padding": (0, 1), "stride": 2}),
    (f"conv {SMALL} -p 1 -z valid", (2, 4, 6, 5), (6, 4, 3, 3), {"padding": "valid"}),
    (
        f"conv {SMALL} -m trans -g 2 -x 2 -u 2 -v 3 -p 1 -Y 1 -X 2 -b 1",
        (2, 4, 6, 5),
        (4, 3, 3, 2),
        {"padding": (1, 0), "stride": (2, 3), "output_padding": (1, 2), "groups": 2},
    ),
    (
        f"conv {SMALL} -m trans -l 3 -p 2 -Y 2",
        (2, 4, 6, 5),
        (4, 6, 3, 3),
        {"padding": (2, 0), "dilation": (3, 1), "output_padding": (2, 0)},
    ),
    (
        "conv -m trans -_ 3 -n 1 -c 2 -k 3 -! 2 -H 3 -W 4 -# 2 -% 1",
        (1, 2, 2, 3, 4),
        (2, 3, 3, 3, 3),
        {"stride": (2, 1, 1), "output_padding": (1, 0, 0)},
    ),
]


def run(*arguments, **options):
    return CliRunner().invoke(app, ["run", *map(str, arguments)], **options)


def call_of(direction):
    op = getattr(opsmith_ops, direction.operator)
    return op, parse(op.signature, direction.words)


@pytest.mark.parametrize(
    ("line", "x_shape", "w_shape", "options"), MEANINGS, ids=[row[0] for row in MEANINGS]
)
def test_each_direction_is_what_pytorch_computes(line, x_shape, w_shape, options):
    transposed, biased = "trans" in line, "-b 1" in line
    function = getattr(torch.nn.functional, f"conv{'_transpose' * transposed}{len(x_shape) - 2}d")
    torch.manual_seed(0)
    x, w = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in (x_shape, w_shape))
    channels = function(x, w, **options).shape[1]
    bias = torch.randn(channels, dtype=torch.float64, requires_grad=True)
    y = function(x, w, bias if biased else None, **options)
    dy = torch.randn_like(y)
    y.backward(dy)

    # What each direction gives, and the tensors that it takes, in its operator's order.
    expected = {
        "forward": (y, [x, w, bias] if biased else [x, w]),
        "backward data": (x.grad, [dy, w]),
        "backward weights": (w.grad, [x, dy] if transposed else [dy, x]),
    }
    if biased:
        expected["backward bias"] = bias.grad, [dy]
    assert [direction.name for direction in directions(line)] == list(expected)
    for direction, (result, tensors) in zip(directions(line), expected.values()):
        op, call = call_of(direction)
        names = [name for name in op.signature.input_names if name in call]
        assert [call[name].shape for name in names] == [tensor.shape for tensor in tensors]
        call |= {name: tensor.detach().numpy() for name, tensor in zip(names, tensors)}
        np.testing.assert_allclose(op.reference(**call), result.detach(), atol=1e-9, err_msg=direction.name)


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        (1, ["forward"]),
        (2, ["backward data"]),
        (4, ["backward weights"]),
        (5, ["forward", "backward weights"]),
    ],
)
def test_the_mask_picks_the_directions(mask, names):
    assert [direction.name for direction in directions(f"conv -F 7 --forw {mask}")] == names


@pytest.mark.parametrize(
    ("kind", "dtype"), [("conv", "float32"), ("convfp16", "float16"), ("convbfp16", "bfloat16")]
)
@pytest.mark.parametrize(
    ("flag", "shape"), [("-I", (2, 4, 6, 5)), ("-f", (6, 4, 3, 3)), ("-O", (2, 6, 4, 3))]
)
@pytest.mark.parametrize("direction", range(3))
def test_each_tensor_has_its_own_layout(kind, dtype, flag, shape, direction):
    _, call = call_of(directions(f"{kind} {SMALL} {flag} NHWC")[direction])
    arrays = [value for value in (call | call["out"]).values() if isinstance(value, np.ndarray)]
    assert [array.dtype.name for array in arrays] == [dtype] * 3
    for array in arrays:
        assert (np.moveaxis(array, 1, -1) if array.shape == shape else array).flags.c_contiguous


@pytest.mark.parametrize(
    "text",
    [
        "convfp16 -n 2 -# 1",
        "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 2 -# 1",
        "MIOpenDriver: convfp16 -n 2 -# 1\r\n",
        r'"C:\Program Files\AMD\MIOpenDriver.exe" convfp16 -n 2 -# 1 > out.txt',
        "$ MIOPEN_FIND_MODE=1 /opt/rocm/bin/MIOpenDriver  convfp16 \\\n  -n 2 \\\n  -\\# 1 2>&1 | tee log",
        "`./bin/MIOpenDriver convfp16 -n 2 '-#' 1`",
        "MIOpenDriver convfp16 -n\n2 -# 1  # wrapped by a mail program",
        "MIOpenDriver convfp16\r\n-n 2 -# 1\r\nForward Convolution FAILED: 0.2 > 0.08",
        "\x1b[1mMIOpenDriver convfp16 -n 2 -# 1\x1b[0m",
        "$ MIOpenDriver convfp16 \\\n> -n 2 \\\n> -# 1",
        "MIOpenDriver convfp16 -n 2 -# 1 \\\n> out.txt",
        "> > MIOpenDriver convfp16 -n\n> > 2 -# 1\n> > It fails.",
        "MIOpenDriver\xa0convfp16\xa0\u2013n 2 \u2018-#\u2019 1",
        '{"command": "./bin/MIOpenDriver convfp16 -n 2 -# 1", "ms": 0.2}',
        "| `MIOpenDriver convfp16 -n 2 -# 1` | 0.2 ms |",
        "[2024-01-01T10:00:00.000Z] 12: MIOpenDriver convfp16 -n 2 -# 1 &",
    ],
)
def test_lines_as_they_are_pasted(text):
    assert commands_in_text(text) == [(1, "convfp16 -n 2 -# 1")]


@pytest.mark.parametrize("flag", ["-&", r"-\&", "'-&'", '"-&"', "-'&'"])
def test_an_ampersand_can_be_a_flag(flag):
    text = f"MIOpenDriver conv {flag} 3 -F 1 && echo done"
    assert commands_in_text(text) == [(1, "conv -& 3 -F 1")]


def test_every_command_of_a_line_counts():
    text = "MIOpenDriver poolfp16 && MIOpenDriver lrn -m 1 ; \\\n> MIOpenDriver ??? -M 0"
    assert commands_in_text(text) == [(1, "poolfp16"), (1, "lrn -m 1"), (1, "??? -M 0")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_the_commands_of_a_log(encoding):
    lines = ["ld MIOpenDriver", "MIOpenDriver conv \\", " -n 1", "MIOpenDriver a échoué", "MIOpenDriver conv"]
    log = "\r\n".join(lines)
    assert list(commands_in_log(log.encode(encoding))) == [(2, "conv -n 1"), (5, "conv")]


def test_flags_that_leave_the_problem_alone():
    flags = "-t 1 -w 2 -i 50 -V 0 -s 1 -S -1 -P 0 -G 1 --solution ConvDirectNaiveConvFwd -r 0 -Z 0 -U -1"
    assert directions(f"conv {flags}") == directions("conv")
    newer = "-M 1 -N 1 -& 4 -~ 2 -J 1 --math_type -1 --tuning_policy 3 --in_layout nchw"
    assert directions(f"convfp32 {newer}") == directions("conv")


def test_a_depth_without_a_third_axis_is_remarked_on():
    with pytest.warns(UserWarning, match="in_d.*spatial_dim 3"):
        assert directions("conv --in_d 16") == directions("conv")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("convint8 -n 1", "convint8"),
        ("rnn -n 1", "rnn"),
        ("", "convfp16"),
        ("conv -r 1", "--pad_val"),
        ("conv --tensor_vect 1", "--tensor_vect"),
        ("conv --in_cast_type fp8", "--in_cast_type"),
        ("conv -d input.bin", "--in_data"),
        ("conv -Q 1", "-Q"),
        ("conv --batch_size 1", "--batch_size.*--batchsize"),
        ("conv -m dw", "--mode.* dw"),
        ("conv -F 8", "--forw"),
        ("conv -f CHWN", "--fil_layout.*CHWN"),
        ("conv -I NDHWC", "--in_layout"),
        ("conv -_ 1", "--spatial_dim"),
        ("conv -z same -l 2", "--pad_mode"),
        ("conv -Y 1", "--trans_output_pad_h.*-m trans"),
        ("conv -m trans -X 1", "--trans_output_pad_w"),
        ("conv -m trans -X 1 -j 2", "--trans_output_pad_w.*backwards"),
        ("conv -g 2", "--in_channels.*--group_count"),
        ("conv -n 2147483648", "--batchsize.*below"),
        ("conv -u 0", "--conv_stride_h"),
        ("conv -p -1", "--pad_h"),
        ("conv -H 2", "--in_h.*no output"),
        ("conv -n", "--batchsize"),
        ("conv -n -c 3", "--batchsize"),
        ("conv -n 1 2", "expected a flag"),
    ],
)
def test_what_cannot_be_honoured_is_named(line, named):
    with pytest.raises(ArgumentError, match=named):
        directions(line)


def test_a_line_is_run_verified_and_timed():
    result = run("--miopen", *f"./bin/MIOpenDriver convfp16 {SMALL} --pad_h 1 -S -1 -t 1".split(), "--json")
    assert result.exit_code == 0, result.output
    (line,) = json.loads(result.stdout)["lines"]
    assert [each["verdict"] for each in line["directions"]] == ["pass"] * 3
    assert all(each["seconds"] > 0 for each in line["directions"])


def test_a_log_goes_on_past_what_it_cannot_run(tmp_path):
    line = f"MIOpenDriver convfp16 {SMALL} -F 1"
    log = "\n".join(["MIOpenDriver rnn -n 1", line, "noise", f"{line} -t 1", line])
    result = run("--miopen-log", "-", input=log)
    assert result.exit_code == 2
    assert "-:1: cannot honour 'rnn'" in result.stderr
    assert result.stdout.count("conv_forward: pass") == 1
    assert "1 distinct line verified, 1 could not be run" in result.stdout


@pytest.mark.parametrize(("text", "cause"), [(None, "No such file"), ("noise", "no MIOpenDriver lines")])
def test_a_log_with_nothing_to_run(text, cause, tmp_path):
    if text:
        (tmp_path / "log").write_text(text)
    result = run("--miopen-log", tmp_path / "log")
    assert result.exit_code == 2
    assert cause in result.stderr
