"""PyTorch's side of the race: for each operator the quickest plain call, without autograd."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from opsmith.bench.timing import Timing, time_queue
from opsmith.core import views
from opsmith.core.dtypes import DType
from opsmith.execute.arrays import DeviceArray
from race_cases import CONV, F32, Case, Input

aten = torch.ops.aten

# Takes a case's inputs in order, and gives the operator's first outputs, or all of them.
Peer = Callable[..., tuple[Tensor, ...]]


class Torch:
    """PyTorch on the GPU, or on the CPU with a number of threads."""

    def __init__(self, cpu_threads: int | None) -> None:
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
        self.on_gpu = cpu_threads is None
        self.device = torch.device("cuda" if self.on_gpu else "cpu")
        if cpu_threads:
            torch.set_num_threads(cpu_threads)
            self.description = f"PyTorch {torch.__version__}, {cpu_threads} threads"
        else:
            torch.zeros(1, device=self.device)
            cudnn = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
            versions = f"PyTorch {torch.__version__}, cuDNN {cudnn}"
            self.description = f"{versions}, on {torch.cuda.get_device_name()}"

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def release(self) -> None:
        if self.on_gpu:
            torch.cuda.empty_cache()

    def inputs(self, case: Case) -> list[Tensor]:
        """The same values, at the same strides, as our side has."""
        return [self.tiled(each, seed) for seed, each in enumerate(case.inputs().values())]

    def eager(self, case: Case) -> Peer:
        return _PEERS[case.op](case, self.device)

    def compiled(self, case: Case) -> Peer:
        torch.compiler.reset()  # Else the cases of one operator run into the limit on recompiling.
        return torch.compile(self.eager(case), dynamic=False, fullgraph=True)

    def expected(self, case: Case, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        """The eager results. Some CPU kernels lose several digits in 16 bits, so they run in float32."""
        if self.on_gpu:
            return self.eager(case)(*inputs)
        return self.eager(replace(case, dtype=F32))(*(tensor.float() for tensor in inputs))

    def time(self, peer: Peer, inputs: list[Tensor], copies: int, seconds: float) -> Timing:
        spares = ([tensor.clone() for tensor in inputs] for _ in range(copies - 1))
        calls = [functools.partial(peer, *copy) for copy in (inputs, *spares)]
        return time_queue(calls, self.wait, seconds)

    def difference(self, ours: DeviceArray, theirs: Tensor) -> float:
        """The largest difference between two results, over the largest magnitude. Any NaN makes it NaN."""
        itemsize = ours.dtype.itemsize
        before, length = views.span(ours.shape, ours.steps)
        staged = torch.empty(length * itemsize, dtype=torch.uint8, pin_memory=self.on_gpu)
        ours.device.read(staged.numpy(), ours.buffer, (ours.offset - before) * itemsize)
        got = staged.to(self.device).view(_dtype(ours.dtype)).as_strided(ours.shape, ours.steps, before)
        expected = theirs.reshape(ours.shape).float()
        return float((got.float() - expected).abs_().max() / expected.abs().max())

    def tiled(self, spec: Input, seed: int) -> Tensor:
        block = spec.block(seed)
        resident = torch.from_numpy(block.view(np.uint8)).to(self.device).view(_dtype(spec.dtype))
        return resident.repeat(math.ceil(math.prod(spec.shape) / block.size)).as_strided(
            spec.shape, spec.steps
        )


def _dtype(dtype: DType) -> torch.dtype:
    found: torch.dtype = getattr(torch, dtype.name)
    return found


def _along_channels(case: Case) -> tuple[int, ...]:
    return (1, -1, *[1] * len(case.shape[2:]))


def _layer_norm(case: Case, device: torch.device) -> Peer:
    row = case.shape[case.params.get("axis", -1) :]
    return lambda x, weight, bias: torch.native_layer_norm(x, row, weight, bias, 1e-5)


def _layer_norm_backward(case: Case, device: torch.device) -> Peer:
    row = case.shape[case.params.get("axis", -1) :]
    saved = (*case.shape[: -len(row)], *[1] * len(row))
    backward = aten.native_layer_norm_backward.default
    on_cpu = device.type == "cpu"

    def peer(dy: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        if on_cpu:
            weight = weight.float()  # Its kernel takes float32 statistics only beside float32 weights.
        # The bias is passed for its shape and dtype alone.
        return tuple(backward(dy, x, row, mean.view(saved), rstd.view(saved), weight, weight, [True] * 3))

    return peer


def _group_norm(case: Case, device: torch.device) -> Peer:
    groups = case.params["groups"]
    return lambda x, weight, bias: (torch.group_norm(x, groups, weight, bias, 1e-5),)


def _prelu_backward(case: Case, device: torch.device) -> Peer:
    along = _along_channels(case)
    backward = aten._prelu_kernel_backward.default

    def peer(dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        slopes = weight.view(along)
        dx, terms = backward(dy, x, slopes)
        return dx, terms.sum_to_size(slopes.shape)

    return peer


def _bias_forward(case: Case, device: torch.device) -> Peer:
    along = _along_channels(case)
    return lambda x, bias: (x + bias.view(along),)


def _bias_backward(case: Case, device: torch.device) -> Peer:
    axes = (0, *range(2, len(case.shape)))
    return lambda dy: (dy.sum(axes),)


def _convolution(case: Case, device: torch.device) -> Peer:
    assert case.weight
    # PyTorch repacks a channels-last 1-D convolution, but runs it in place as a 2-D one of height 1.
    lift = len(case.shape) == 3
    rank = len(case.shape[2:])
    stride = [1] * lift + [case.params.get("stride", 1)] * rank
    padding = [0] * lift + [case.params["pad_left"]] * rank
    dilation = [1] * lift + [case.params.get("dilation", 1)] * rank
    settings = (None, stride, padding, dilation, False, [0] * len(stride), case.params.get("groups", 1))
    backward = aten.convolution_backward.default

    def lifted(*tensors: Tensor) -> list[Tensor]:
        return [tensor.unsqueeze(2) if lift else tensor for tensor in tensors]

    def stand_in(shape: tuple[int, ...]) -> Tensor:
        """A tensor that is passed for its shape and layout alone."""
        steps = Input(shape, case.dtype, case.layout).steps
        return torch.empty_strided(shape, steps, dtype=_dtype(case.dtype), device=device)

    if case.op == "conv_forward":
        return lambda x, w: (aten.convolution.default(*lifted(x, w), *settings),)
    if case.op == CONV:
        like_x = stand_in(case.shape)
        return lambda dy, w: (backward(*lifted(dy, like_x, w), *settings, [True, False, False])[0],)
    like_w = stand_in(case.weight)
    return lambda dy, x: (backward(*lifted(dy, x, like_w), *settings, [False, True, False])[1],)


def _bmm(case: Case, device: torch.device) -> Peer:
    return lambda x, mat2: (torch.bmm(x, mat2),)


_PEERS: Mapping[str, Callable[[Case, torch.device], Peer]] = {
    "layer_norm": _layer_norm,
    "layer_norm_backward": _layer_norm_backward,
    "group_norm": _group_norm,
    "prelu_backward": _prelu_backward,
    "bias_forward": _bias_forward,
    "bias_backward": _bias_backward,
    CONV: _convolution,
    "conv_forward": _convolution,
    "conv_backward_weights": _convolution,
    "bmm": _bmm,
}
