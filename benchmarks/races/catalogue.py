"""One realistic call of each shipped operator, with the quickest plain PyTorch call that does the same."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from harness.cases import F16, F32, LAST, PACKED, Case, Input, Op
from opsmith.core.dtypes import TOKENS, Array
from races import attention, layers, sequences
from races.calls import BOOL, I8, I64, Maker, call

aten = torch.ops.aten

# The memory-bound families, which are also raced against torch.compile.
COMPILED = (
    "Normalisation",
    "Activation",
    "Pooling",
    "Reduction",
    "Loss, optimiser",
    "Data movement",
    "Indexed",
)
# The family that counts towards no mean.
FURTHER = "Further shapes"
SPECS = Path(__file__).parents[2] / "specs"


@dataclass(frozen=True)
class PoolIndices(Input):
    """Positions that a 3x3 max pooling with stride 2 and padding 1 can give."""

    def block(self, seed: int) -> Array:
        plane = np.random.default_rng(seed).standard_normal((1, 2 * self.shape[2], 2 * self.shape[3]))
        return F.max_pool2d(torch.from_numpy(plane), 3, 2, 1, return_indices=True)[1].numpy().ravel()


def cases(scale: float) -> Iterator[Case]:
    """An operator without a call gets a case that fails."""
    missing = {path.stem for path in SPECS.glob("*.yaml")}
    for family, calls in _FAMILIES.items():
        compiled = family in COMPILED
        means = ["The catalogue", *["Memory-bound"] * compiled, family] * (family != FURTHER)
        for pair in zip(*(calls(Maker(dtype, scale)) for dtype in (F16, F32))):
            for case, dtype in zip(pair, (F16, F32)):
                missing.discard(case.name.split()[0])
                name, own = case.name.format(TOKENS[dtype]), [*means, *(case.means or ())]
                yield replace(case, name=name, dtype=dtype, compiled=compiled, table=family, means=own)
    for op in sorted(missing):
        yield Case(f"{op}, which has no call to race", F32, {}, Op(op), [], table="Missing")


def _products(t: Maker) -> Iterator[Case]:
    layout = LAST if t.dtype == F16 else PACKED  # as each dtype is usually run
    x, w = t(t.batch(128), 128, 28, 28, layout=layout), t(128, 128, 3, 3, layout=layout)
    yield call("conv_forward", {"x": x, "w": w, "bias": t(128)}, _padded(F.conv2d), params={"pad_left": 1})

    def gradient(dy: Any, x: Any, w: Any, which: int) -> Any:
        mask = [which == 0, which == 1, False]
        return aten.convolution_backward(dy, x, w, None, [1, 1], [1, 1], [1, 1], False, [0, 0], 1, mask)[
            which
        ]

    # PyTorch takes the tensor whose gradient it computes for its shape and layout alone.
    yield call(
        "conv_backward_data",
        {"dy": x, "w": w},
        lambda dy, w: gradient(dy, dy, w, 0),
        "dx",
        {"size": 28, "pad_left": 1},
    )
    yield call(
        "conv_backward_weights",
        {"dy": x, "x": x},
        lambda dy, x: gradient(dy, x, x.new_empty_strided(w.shape, w.steps), 1),
        "dw",
        {"size": 3, "pad_left": 1},
    )
    inputs = {"x": t(t.batch(64), 256, 16, 16, layout=layout), "w": t(256, 128, 4, 4, layout=layout)}
    peer = _padded(F.conv_transpose2d, stride=2)
    yield call("conv_transpose", inputs | {"bias": t(128)}, peer, params={"stride": 2, "pad_left": 1})
    yield call("linear", {"x": t(t.batch(8192), 1024), "weight": t(4096, 1024), "bias": t(4096)}, F.linear)
    yield call("bmm", {"x": t(t.batch(64), 512, 512), "mat2": t(t.batch(64), 512, 512)}, torch.bmm)
    images = t(t.batch(64), 256, 56, 56)
    yield call("bias_forward", {"x": images, "bias": t(256)}, lambda x, bias: x + bias.view(-1, 1, 1))
    yield call("bias_backward", {"dy": images}, lambda dy: dy.sum((0, 2, 3)), "dbias")


def _padded(convolution: Callable[..., Any], **options: int) -> Callable[..., Any]:
    return lambda x, w, bias: convolution(x, w, bias, padding=1, **options)


def _row_norms(t: Maker) -> Iterator[Case]:
    rows = t.batch(16384)
    x, each = t(rows, 4096), t(4096)
    yield call(
        "layer_norm",
        {"x": x, "weight": each, "bias": each},
        lambda x, w, b: torch.native_layer_norm(x, [4096], w, b, 1e-5),
        "y mean rstd",
    )

    def backward(dy: Any, x: Any, mean: Any, rstd: Any, w: Any) -> Any:
        w = w if x.is_cuda else w.float()  # A CPU takes float32 statistics only beside float32 weights.
        return aten.native_layer_norm_backward(dy, x, [4096], mean[:, None], rstd[:, None], w, w, [True] * 3)

    inputs = {"dy": x, "x": x, **t.saved(rows), "weight": each}
    yield call("layer_norm_backward", inputs, backward, "dx dweight dbias")
    yield call("rms_norm", {"x": x, "weight": each}, lambda x, w: F.rms_norm(x, [4096], w, 2**-23))

    def added(x: Any, residual: Any, w: Any, b: Any) -> Any:
        total = x + residual
        return F.layer_norm(total, [4096], w, b), total

    yield call("add_layer_norm", {"x": x, "residual": x, "weight": each, "bias": each}, added, "y sum")


def _norms(t: Maker) -> Iterator[Case]:
    yield from _row_norms(t)
    n = t.batch(32)
    x, affine = t(n, 320, 64, 64), {"weight": t(320), "bias": t(320)}
    yield call(
        "group_norm", {"x": x, **affine}, lambda x, w, b: F.group_norm(x, 32, w, b), params={"groups": 32}
    )

    def group_backward(dy: Any, x: Any, mean: Any, rstd: Any, w: Any) -> Any:
        return aten.native_group_norm_backward(dy, x, mean, rstd, w, n, 320, 64 * 64, 32, [True] * 3)

    # PyTorch saves these statistics in the dtype of x.
    saved = {name: replace(each, dtype=t.dtype) for name, each in t.saved(n, 32).items()}
    inputs = {"dy": x, "x": x, **saved, "weight": t(320)}
    yield call("group_norm_backward", inputs, group_backward, "dx dweight dbias", {"groups": 32})
    yield call("instance_norm", {"x": x, **affine}, lambda x, w, b: F.instance_norm(x, weight=w, bias=b))

    x, each = t(t.batch(64), 256, 56, 56), t(256, dtype=F32)
    inputs = {"x": x, "running_mean": each, "running_var": t(256, between=(0.5, 2), dtype=F32)}
    inputs |= {"weight": each, "bias": each}
    yield call(
        "batch_norm",
        inputs,
        lambda x, mean, var, w, b: (F.batch_norm(x, mean, var, w, b, training=True), mean, var),
        "y new_running_mean new_running_var",
    )
    yield call("batch_norm_inference", inputs, F.batch_norm)
    yield call(
        "batch_norm_backward",
        {"dy": x, "x": x, **t.saved(256), "weight": each},
        lambda dy, x, mean, rstd, w: aten.native_batch_norm_backward(
            dy, x, w, None, None, mean, rstd, True, 1e-5, [True] * 3
        ),
        "dx dweight dbias",
        gpu_peers=[
            lambda dy, x, mean, rstd, w: aten.cudnn_batch_norm_backward(
                x, dy, w, None, None, mean, rstd, 1e-5, x.new_empty(0, dtype=torch.uint8)
            )
        ],
    )

    def local(x: Any) -> Any:
        return F.local_response_norm(x if x.is_cuda else x.float(), 5, 0.1)  # A CPU has no float16 form.

    yield call(
        "local_response_norm", {"x": t(t.batch(128), 96, 55, 55)}, local, params={"size": 5, "alpha": 0.1}
    )


def _activations(t: Maker) -> Iterator[Case]:
    images, x = t(t.batch(64), 256, 56, 56), t(t.batch(16384), 4096)
    yield call("prelu", {"x": images, "weight": t(256)}, F.prelu)

    def prelu_backward(dy: Any, x: Any, w: Any) -> Any:
        dx, terms = aten._prelu_kernel_backward(dy, x, w.view(1, -1, 1, 1))
        return dx, terms.sum((0, 2, 3))

    yield call("prelu_backward", {"dy": images, "x": images, "weight": t(256)}, prelu_backward, "dx dweight")
    yield call("activation", {"x": x}, F.gelu, params={"function": "gelu"})
    yield call("glu", {"x": t(t.batch(8192), 8192)}, F.glu)
    yield call(
        "swiglu", dict.fromkeys(("gate", "x"), t(t.batch(8192), 4096)), lambda gate, x: F.silu(gate) * x
    )
    yield call("softmax", {"x": x}, lambda x: x.softmax(-1))
    yield call(
        "softmax_backward",
        {"dy": x, "y": replace(x, ranges=((0, 2 / 4096),))},
        lambda dy, y: aten._softmax_backward_data(dy, y, -1, y.dtype),
        "dx",
    )
    logits = t(t.batch(2048), 32000)
    yield call("log_softmax", {"x": logits}, lambda x: x.log_softmax(-1))
    yield call(
        "log_softmax_backward",
        {"dy": logits, "y": replace(logits, ranges=((-14, -8),))},
        lambda dy, y: aten._log_softmax_backward_data(dy, y, -1, y.dtype),
        "dx",
    )
    yield call(
        "dropout",
        {"x": x, "mask": replace(x, dtype=BOOL)},
        lambda x, mask: aten.native_dropout_backward(x, mask, 2.0),  # x * mask * 2 in one kernel
    )

    def rotary(x: Any, cos: Any, sin: Any) -> Any:
        first, second = x.chunk(2, -1)
        return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)

    angles = t(2048, 64, between=(-1, 1))
    yield call("rotary_embedding", {"x": t(t.batch(8), 32, 2048, 128), "cos": angles, "sin": angles}, rotary)


def _pooling(t: Maker) -> Iterator[Case]:
    n, window = t.batch(64), {"kernel_size": 3, "stride": 2, "pad_left": 1}
    x, dy = t(n, 64, 112, 112), t(n, 64, 56, 56)
    yield call(
        "max_pool", {"x": x}, lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True), "y indices", window
    )
    yield call(
        "max_pool_backward",
        {"dy": dy, "indices": PoolIndices(dy.shape, I64)},
        lambda dy, at: aten.max_pool2d_with_indices_backward(
            dy, dy.new_empty(x.shape), 3, 2, 1, 1, False, at
        ),
        "dx",
        window | {"size": 112},
    )
    yield call("avg_pool", {"x": x}, lambda x: F.avg_pool2d(x, 3, 2, 1), params=window)
    yield call(
        "avg_pool_backward",
        {"dy": dy},
        lambda dy: aten.avg_pool2d_backward(dy, dy.new_empty(x.shape), 3, 2, 1, False, True, None),
        "dx",
        window | {"size": 112},
    )
    yield call(
        "upsample_bilinear",
        {"x": t(t.batch(16), 64, 128, 128)},
        lambda x: F.interpolate(x, 256, mode="bilinear"),
        params={"size": 256},
    )


def _reductions(t: Maker) -> Iterator[Case]:
    x = {"x": t(t.batch(16384), 4096)}
    yield call("sum", x, lambda x: x.sum(-1))
    yield call("mean", x, lambda x: x.mean(0), params={"axis": 0})
    yield call("prod", {"x": replace(x["x"], ranges=((0.99, 1.01),))}, lambda x: x.prod(-1))
    yield call("max", x, lambda x: x.max(-1), "values indices")
    yield call("min", x, lambda x: x.min(0), "values indices", {"axis": 0})
    yield call("argmax", {"x": t(t.batch(2048), 32000)}, lambda x: x.argmax(-1), "indices")
    yield call("argmin", x, lambda x: x.argmin(-1), "indices")
    yield call("vector_norm", x, lambda x: torch.linalg.vector_norm(x, dim=-1))
    yield call("cumsum", x, lambda x: x.cumsum(-1))


def _training(t: Maker) -> Iterator[Case]:
    def classes(rows: int, count: int) -> dict[str, Input]:
        return {"x": t(rows, count), "target": t(rows, between=(0, count), dtype=I64)}

    yield call("cross_entropy", classes(t.batch(4096), 32000), F.cross_entropy, "mean")

    def margins(x: Any, target: Any) -> Any:
        return F.multi_margin_loss(x if x.is_cuda else x.float(), target)  # A CPU has no float16 form.

    yield call("multi_margin_loss", classes(t.batch(65536), 1000), margins, "mean")
    x = t(t.batch(8192), 4096)
    yield call(
        "soft_margin_loss",
        {"x": x, "target": replace(x, ranges=((-1, -1), (1, 1)))},
        F.soft_margin_loss,
        "mean",
    )

    inputs = {"param": x, "grad": x, "exp_avg": x, "exp_avg_sq": replace(x, ranges=((0.5, 2),))}
    params = {"step": 10, "lr": 0.5, "weight_decay": 0.01}
    for op, fused in ("adam", torch._fused_adam_), ("adamw", torch._fused_adamw_):
        yield call(op, inputs, _optimiser(fused), "new_param new_exp_avg new_exp_avg_sq", params)


def _optimiser(fused: Callable[..., None]) -> Callable[..., Any]:
    settings = {"lr": 0.5, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.01, "eps": 1e-8}
    steps = {}

    def peer(param: Any, grad: Any, average: Any, squares: Any) -> Any:
        if param.device not in steps:
            steps[param.device] = [torch.full((), 10.0, device=param.device)]
        state = [param], [grad], [average], [squares], [], steps[param.device]
        fused(*state, **settings, amsgrad=False, maximize=False)
        return param, average, squares

    return peer


def _movement(t: Maker) -> Iterator[Case]:
    rows, tokens = t.batch(50000), t.batch(16384)
    indices = t(tokens, between=(0, rows), dtype=I64)
    yield call("embedding", {"indices": indices, "weight": t(rows, 2048)}, F.embedding, read_whole=False)
    yield call(
        "embedding_backward",
        {"dy": t(tokens, 2048), "indices": indices},
        lambda dy, indices: aten.embedding_dense_backward(dy, indices, rows, -1, False),
        "dweight",
        {"num_weights": rows},
    )
    images = t(t.batch(32), 256, 64, 64)
    yield call("cat", {"x": images, "other": images}, lambda *both: torch.cat(both, 1), params={"axis": 1})
    x = t(t.batch(16384), 4096)
    yield call("binary", {"x": x, "other": x}, torch.add)

    # PyTorch's quantised tensors come only from float32, and go only to it.
    scale = {"scale": t(1, between=(2**-5, 2**-5))}
    yield call(
        "quantize",
        {"x": x, **scale},
        lambda x, scale: (x / scale).round_().clamp_(-128, 127).to(torch.int8),
        gpu_peers=[lambda x, _: torch.quantize_per_tensor(x, 2**-5, 0, torch.qint8)] * (t.dtype == F32),
    )
    yield call("dequantize", {"x": replace(x, dtype=I8, ranges=((-128, 128),)), **scale}, torch.mul)


def _further(t: Maker) -> Iterator[Case]:
    """Shapes that take other plans of the scan, scatter and row schedules."""
    for variant, shape, axis in [("across", (16384, 4096), 0), ("few long rows", (4, 1 << 24), 1)]:
        x = t(t.batch(shape[0]), shape[1])
        peer = functools.partial(torch.cumsum, dim=axis)
        yield call("cumsum", {"x": x}, peer, params={"axis": axis}, variant=variant)
    for variant, shape in [("across", (64, 1000, 1024)), ("few classes", (16, 21, 512, 512))]:
        x = t(t.batch(shape[0]), *shape[1:])
        yield call("softmax", {"x": x}, lambda x: x.softmax(1), params={"axis": 1}, variant=variant)

    def rows(variant: str, tokens: int, width: int, count: int, *ranges: tuple[int, int]) -> Case:
        return call(
            "embedding_backward",
            {"dy": t(tokens, width), "indices": Input((tokens,), I64, ranges=ranges)},
            lambda dy, indices: aten.embedding_dense_backward(dy, indices, count, -1, False),
            "dweight",
            {"num_weights": count},
            variant=variant,
        )

    count = t.batch(50000)
    yield rows("a quarter to one row", t.batch(16384), 2048, count, (0, 0), *[(0, count)] * 3)
    yield rows("many tokens", t.batch(1 << 20), 64, t.batch(1000), (0, t.batch(1000)))


_FAMILIES = {
    "Convolution, products": _products,
    "Normalisation": _norms,
    "Activation": _activations,
    "Pooling": _pooling,
    "Reduction": _reductions,
    "Loss, optimiser": _training,
    "Data movement": _movement,
    "Attention": attention.catalogue,
    "Indexed": layers.indexed,
    "Quantised, fused": layers.composed,
    "Recurrent": sequences.recurrent,
    "Order, random": sequences.ordered,
    FURTHER: _further,
}
