"""A Triton softmax with a common fault, and its cure. docs/other-kernels.md verifies both."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def softmax_rows(y, x, cols, row_stride, col_stride, BLOCK: tl.constexpr, CURED: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    x += row * row_stride
    y += row * cols

    # One pass keeps the maximum so far, and the total of exp(x - maximum).
    top = -float("inf")
    total = 0.0
    for start in range(0, cols, BLOCK):
        col = start + tl.arange(0, BLOCK)
        block = tl.load(x + col * col_stride, mask=col < cols, other=-float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(block))
        shift = new_top
        if CURED:
            shift = tl.where(new_top == -float("inf"), 0.0, new_top)
        total = total * tl.exp(top - shift) + tl.sum(tl.exp(block - shift))
        top = new_top

    for start in range(0, cols, BLOCK):
        col = start + tl.arange(0, BLOCK)
        block = tl.load(x + col * col_stride, mask=col < cols).to(tl.float32)
        tl.store(y + col, tl.exp(block - top) / total, mask=col < cols)


def _softmax(x: torch.Tensor, axis: int, cured: bool) -> torch.Tensor:
    if x.ndim != 2 or axis != 1:
        raise NotImplementedError("only the rows of a matrix")
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    softmax_rows[(len(x),)](y, x, x.shape[1], *x.stride(), BLOCK, cured)
    return y


def faulty(x: torch.Tensor, axis: int) -> torch.Tensor:
    return _softmax(x, axis, cured=False)


def cured(x: torch.Tensor, axis: int) -> torch.Tensor:
    return _softmax(x, axis, cured=True)
