"""Wrapped operators on CUDA tensors. `make test-gpu` runs these."""

import os
import runpy
import subprocess
import sys
import warnings

import pytest
import torch
from torch.nn import functional

import opsmith
import opsmith_ops
from building import ROOT
from opsmith import ArgumentError
from opsmith.torch import HostCopyWarning, registration, wrap

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:torch"),
    pytest.mark.filterwarnings("error::opsmith.torch.HostCopyWarning"),
]

NAMES = "layer_norm bias_forward embedding linear adam conv_backward_data sum"
layer_norm, bias_forward, embedding, linear, adam, conv_backward_data, total = (
    wrap(getattr(opsmith_ops, name)) for name in NAMES.split()
)
close = torch.testing.assert_close


def randn(*shape, dtype=torch.float32, grad=False):
    return torch.randn(shape, dtype=dtype, device="cuda", requires_grad=grad)


def leaves():
    return randn(4, 8, grad=True), randn(8, grad=True), randn(8, grad=True)


def assert_is_layer_norm(function):
    inputs, seed = leaves(), randn(4, 8)
    ours, theirs = function(*inputs), functional.layer_norm(inputs[0], (8,), *inputs[1:])
    close(ours, theirs)
    close(*(torch.autograd.grad(y, inputs, seed) for y in (ours, theirs)))


def busy(cycles=1 << 29):
    """Keeps the current stream busy for about a quarter of a second."""
    torch.cuda._sleep(cycles)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, :64],
        lambda x: x[1:, 3:67],
        lambda x: x.T[:9, 1:129:2],
        lambda x: x[5:6, 1:65].expand(7, 64),
    ],
)
def test_any_strides_and_offsets(view, dtype):
    x, bias = view(randn(300, 136, dtype=dtype)), randn(65, dtype=dtype)[1:]
    assert torch.equal(bias_forward(x, bias), x + bias)


def test_empty_tensors_and_a_scalar_on_the_cpu():
    assert bias_forward(randn(0, 4), randn(4)).shape == (0, 4)
    x = randn(5)
    close(wrap(opsmith_ops.binary)(x, torch.tensor(2.0), function="mul"), 2 * x)


def test_a_call_queues_on_the_current_stream_and_does_not_wait():
    x, bias, stream = torch.zeros(64, 64, device="cuda"), randn(64), torch.cuda.Stream()
    bias_forward(x, bias)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        busy()
        x += 1
        y = bias_forward(x, bias)
        assert not stream.query()
        close(y, x + bias)


def test_results_and_scratch_are_safe_across_streams():
    streams = [torch.cuda.Stream() for _ in range(3)]
    rows = [torch.full((2, 1 << 21), n + 1.0, device="cuda") for n in range(3)]
    total(rows[0], axis=1)
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before, sums = torch.cuda.memory_allocated(), []
    for _ in range(50):
        for stream, x in zip(streams, rows):
            with torch.cuda.stream(stream):
                sums.append(total(x, axis=1))
    torch.cuda.synchronize()
    assert [y.flatten().tolist() for y in sums] == 50 * [2 * [n * 2.0**21] for n in (1, 2, 3)]
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() > before


def test_a_repeated_call_keeps_its_scratch_apart_and_still_reports_an_index():
    ctc, log_probs = wrap(opsmith_ops.ctc_loss), randn(9, 3, 5).log_softmax(-1)
    targets = torch.randint(1, 5, (3, 2), device="cuda")
    expected = functional.ctc_loss(log_probs, targets, [9] * 3, [2] * 3, reduction="none")
    for _ in range(6):
        close(ctc(log_probs, targets), expected)
    ctc(log_probs, targets + 5)
    with pytest.raises(IndexError, match="log_probs"):
        opsmith.synchronize()


def test_autograd():
    assert_is_layer_norm(lambda *inputs: layer_norm(*inputs).y)
    (dx,) = torch.autograd.grad(layer_norm(x := randn(4, 8, grad=True)).y.sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        dx.sum().backward()


def test_autocast_narrows_products_and_leaves_the_rest():
    x, weight = randn(512, 256, grad=True), randn(384, 256, grad=True)
    for function in linear, torch.compile(linear, fullgraph=True, backend="aot_eager"):
        with torch.autocast("cuda", torch.bfloat16):
            ours, theirs = function(x, weight), functional.linear(x, weight)
            assert layer_norm(randn(4, 8)).y.dtype == torch.float32
        close(ours, theirs, atol=0.02, rtol=0.02)
        close(*(torch.autograd.grad(y.sum(), (x, weight)) for y in (ours, theirs)), atol=0.05, rtol=0.02)


@pytest.mark.parametrize("mode", [None, "reduce-overhead"])
def test_compile(mode):
    compiled = torch.compile(lambda *inputs: layer_norm(*inputs).y * 1, fullgraph=True, mode=mode)
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        assert_is_layer_norm(compiled)
    if mode:
        manager = torch._inductor.cudagraph_trees.get_manager(0, create_if_none_exists=False)
        assert (
            manager.new_graph_id().id > 0 and not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
        )


def test_opcheck():
    torch.library.opcheck(layer_norm.op, leaves(), {"axis": 1})
    torch.library.opcheck(bias_forward.op_into, ([randn(4, 8)], "y", randn(4, 8), randn(8)))


@pytest.mark.parametrize("compiled", [False, True])
def test_an_optimisers_step_in_place(compiled):
    def step(param, grad, first, second, number):
        out = {"new_param": param, "new_exp_avg": first, "new_exp_avg_sq": second}
        adam(param, grad, first, second, step=number, outputs=list(out), out=out)

    step = torch.compile(step, fullgraph=True) if compiled else step
    theirs = randn(1000, grad=True)
    ours, moments, optimiser = (
        theirs.detach().clone(),
        (0 * randn(1000), 0 * randn(1000)),
        torch.optim.Adam([theirs]),
    )
    for number in (1, 2, 3):
        theirs.grad = randn(1000)
        optimiser.step()
        step(ours, theirs.grad, *moments, number)
    close(ours, theirs.detach())


def test_a_cache_is_written_in_slices_and_an_overlap_is_safe():
    cache, bias, rows = torch.zeros(2, 9, 6, device="cuda"), randn(6), randn(9, 2, 6)
    for position, row in enumerate(rows):
        bias_forward(row, bias, out=cache[:, position])
    close(cache, rows.transpose(0, 1) + bias)
    x = randn(1001, 6)
    expected = x[:-1] + bias
    close(bias_forward(x[:-1], bias, out=x[1:]), expected)


def test_a_graph_replays_scratch_and_tables():
    dy, w = randn(2, 8, 5, 5), randn(8, 4, 3, 3)

    def work():
        return conv_backward_data(dy, w, size=(11, 11), stride=2)

    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dx = work()
    dy.normal_()
    graph.replay()
    close(dx.cpu(), functional.conv_transpose2d(dy.cpu(), w.cpu(), stride=2), atol=1e-4, rtol=1e-4)


COLD_CAPTURE = """
import torch, opsmith_ops
from opsmith.torch import wrap
op, bias = wrap(opsmith_ops.bias_forward), torch.ones(8, device="cuda")
for dtype in torch.float32, torch.float16:  # before the device is open, and after
    x, graph = torch.ones(3, 8, device="cuda", dtype=dtype), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x + 1
        try:
            op(x, bias)
        except RuntimeError as error:
            print("Warm up first" in str(error))
    graph.replay()
    print(y.sum().item(), op(x, bias).sum().item())
"""


def test_a_cold_capture_says_to_warm_up_and_spoils_nothing():
    result = subprocess.run([sys.executable, "-c", COLD_CAPTURE], capture_output=True, text=True, timeout=300)
    assert result.stdout.split("\n") == [*2 * ["True", "48.0 48.0"], ""], result.stderr


def test_an_index_out_of_range_also_in_a_graph():
    weight, indices = randn(4, 3), torch.tensor([3, 0], device="cuda")
    embedding(indices, weight)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        embedding(indices, weight)
    for run in (graph.replay, lambda: embedding(indices, weight)):
        indices[0] = 4
        run()
        with pytest.raises(IndexError, match="embedding: an index is out of range for weight"):
            opsmith.synchronize()
        indices[0] = 1
        assert torch.equal(embedding(indices, weight), weight[indices])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_decoding_with_a_growing_cache(dtype):
    attention = wrap(opsmith_ops.scaled_dot_product_attention)
    query, keys, values = (randn(2, 8, length, 64, dtype=dtype) for length in (1, 1024, 1024))
    for length in range(1, 300):
        inputs = query, keys[:, :, :length], values[:, :, :length]
        expected = functional.scaled_dot_product_attention(*(x.double() for x in inputs))
        close(attention(*inputs), expected.to(dtype), atol=1e-5 if dtype == torch.float32 else 2e-3, rtol=0)


def test_a_warm_up_leaves_nothing_to_compile_or_probe(tmp_path):
    script = """if True:
        import sys, torch, opsmith_ops
        from opsmith.backend.opencl.binaries import PtxCompiler
        from opsmith.torch import wrap
        from opsmith.verify import probe
        if sys.argv[1] == "warm":
            PtxCompiler.ptx = probe.probe = None
        x = torch.randn(700, 520, device="cuda", requires_grad=True)
        wrap(opsmith_ops.softmax)(x).square().sum().backward()
    """
    record, cache = str(tmp_path / "calls.jsonl"), {"OPSMITH_CACHE": str(tmp_path / "cache")}
    for words, settings in [
        ([script, "cold"], {"OPSMITH_RECORD": record, "OPSMITH_VERIFY": "off"}),
        ([f"import opsmith; assert len(opsmith.warm_up({record!r})) == 2"], cache),
        ([script, "warm"], cache),
    ]:
        subprocess.run([sys.executable, "-c", *words], env=os.environ | settings, check=True)


def test_two_devices_and_a_full_gpu():
    x, bias = randn(4, 8), randn(8)
    with pytest.raises(ArgumentError, match="bias: expected a tensor on cuda:0, as x is, got cpu"):
        bias_forward(x, bias.cpu())
    memory = torch.cuda.get_device_properties(0).total_memory
    ballast = torch.empty(memory // 4, dtype=torch.uint8, device="cuda")
    with pytest.raises(torch.OutOfMemoryError):
        bias_forward(x[:1].expand(memory // 40, 8), bias)
    with pytest.raises(opsmith.DeviceError, match="too little memory"):
        opsmith.empty(memory // 5)
    del ballast
    torch.cuda.empty_cache()
    assert torch.equal(bias_forward(x, bias), x + bias)


def test_through_opencl_tensors_are_copied_with_one_warning(monkeypatch):
    monkeypatch.setenv("OPSMITH_BACKEND", "opencl")
    monkeypatch.setattr(registration, "_warned", False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_is_layer_norm(lambda *inputs: layer_norm(*inputs).y)
        x, bias = randn(4, 8), randn(8)
        close(x + bias, bias_forward(x, bias, out=x))
    assert [
        "OPSMITH_BACKEND" in str(each.message) for each in caught if each.category is HostCopyWarning
    ] == [True]


def test_the_example_follows_pytorch_under_autocast():
    example = runpy.run_path(str(ROOT / "examples" / "llama.py"))
    (ours, _), (theirs, _) = (example["train"](example[ops], "cuda", 12) for ops in ("Ours", "Theirs"))
    assert ours == pytest.approx(theirs, rel=0.02) and ours[-1] < 0.8 * ours[0]
