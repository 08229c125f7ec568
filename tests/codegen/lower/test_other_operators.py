"""Operators unlike the shipped ones, in both halves and with the plans of both targets, against PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from arranging import assert_matches, is_float, normal
from opsmith.plan.policy import Policy, forced


@dataclass(frozen=True)
class Example:
    spec: str
    inputs: tuple
    oracle: Callable  # from the inputs, as tensors, to the outputs
    params: dict = field(default_factory=dict)


def integers(low, high, *shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def cross_entropy(logits, target):
    return tuple(F.cross_entropy(logits, target, reduction=how) for how in ("none", "mean"))


def max_pool_backward(dy, x):
    return torch.autograd.grad(F.max_pool2d(x.requires_grad_(), 3, 2), x, dy)


def batch_norm(x):
    return F.batch_norm(x, None, None, training=True), x.var((0, 2, 3))


WINDOW = """
    params:
      kernel: {type: ints, per: H, min: 1}
      stride: {type: ints, per: H, default: kernel, min: 1}
      pad: {type: ints, per: H, default: 0, min: 0}
    dims:
      H: {rank: 1..3}
      R: {size: kernel}
      P: {size: (H + 2 * pad - kernel) // stride + 1}
"""

EXAMPLES = {
    "max_pool": Example(
        WINDOW
        + """
    inputs:
      x: {shape: N C H..., outside: -inf}
    outputs:
      y: N C P...
      place: {shape: N C P..., dtype: int}
    compute: |
      y[n, c, p] = max(x[n, c, p * stride + r - pad] for r in R)
      place[n, c, p] = min(flat(p * stride + r - pad, H) for r in R
                           if 0 <= p * stride + r - pad < H and x[n, c, p * stride + r - pad] == y[n, c, p])
    """,
        (normal(2, 3, 9, 8),),
        lambda x: F.max_pool2d(x, (3, 2), 2, 1, return_indices=True),
        {"kernel": (3, 2), "stride": 2, "pad": 1},
    ),
    "average_pool": Example(
        WINDOW
        + """
    inputs: {x: N C H...}
    outputs: {y: N C P...}
    compute: |
      y[n, c, p] = mean(x[n, c, p * stride + r - pad] for r in R if 0 <= p * stride + r - pad < H)
    """,
        (normal(2, 3, 5, 6, 7),),
        lambda x: F.avg_pool3d(x, 3, 2, 1, count_include_pad=False),
        {"kernel": 3, "stride": 2, "pad": 1},
    ),
    "max_pool_backward": Example(
        WINDOW
        + """
    inputs: {dy: N C P..., x: N C H...}
    outputs: {dx: N C H...}
    compute: |
      best[n, c, p] = argmax(x[n, c, p * stride + r] for r in R)
      dx[n, c, h] = sum(dy[n, c, p] for p in P for r in R
                        if h == p * stride + r and flat(r, R) == best[n, c, p])
    """,
        (normal(2, 3, 4, 3), normal(2, 3, 9, 8)),
        max_pool_backward,
        {"kernel": 3, "stride": 2},
    ),
    "convolution": Example(
        WINDOW
        + """
    inputs:
      x: {shape: N C H..., outside: 0}
      w: K C R...
      bias: K
    outputs: {y: N K P...}
    compute: |
      y[n, k, p] = max(bias[k] + sum(x[n, c, p * stride + r - pad] * w[k, c, r] for c in C for r in R), 0)
    """,
        (normal(3, 10, 9, 8), normal(18, 10, 3, 2), normal(18)),
        lambda x, w, bias: F.conv2d(x, w, bias, (2, 1), 1).relu(),
        {"kernel": (3, 2), "stride": (2, 1), "pad": 1},
    ),
    "convolution_weight_gradient": Example(
        WINDOW
        + """
    inputs:
      x: {shape: N C H..., outside: 0}
      dy: N K P...
    outputs: {dw: K C R...}
    compute: |
      dw[k, c, r] = sum(dy[n, k, p] * x[n, c, p * stride + r - pad] for n in N for p in P)
    """,
        (normal(3, 10, 9, 8), normal(3, 18, 5, 4)),
        lambda x, dy: torch.nn.grad.conv2d_weight(x, (18, 10, 3, 3), dy, 2, 1),
        {"kernel": 3, "stride": 2, "pad": 1},
    ),
    "matrix_product": Example(
        """
        inputs: {a: Z... M K, b: Z... K N}
        outputs: {c: Z... M N}
        compute: c[z, m, n] = sum(a[z, m, k] * b[z, k, n] for k in K)
        """,
        (normal(2, 3, 37, 70), normal(2, 3, 19, 70).swapaxes(2, 3)),
        torch.matmul,
    ),
    "attention": Example(
        """
        params:
          scale: {type: float, default: rsqrt(D)}
        inputs: {q: B L D, k: B S D, v: B S E}
        outputs: {y: B L E}
        compute: |
          score[b, l, s] = scale * sum(q[b, l, d] * k[b, s, d] for d in D) if s <= l else -inf
          top[b, l] = max(score[b, l, s] for s in S)
          total[b, l] = sum(exp(score[b, l, s] - top[b, l]) for s in S)
          y[b, l, e] = sum(exp(score[b, l, s] - top[b, l]) * v[b, s, e] for s in S) / total[b, l]
        """,
        (normal(2, 19, 12), normal(2, 19, 12, seed=1), normal(2, 19, 7)),
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
    ),
    "cross_entropy": Example(
        """
        params:
          ignore: {type: int, default: -100}
        inputs:
          logits: N C
          target: {shape: N, dtype: int, values: [0..C, ignore]}
        outputs: {each: N, loss: ""}
        compute: |
          top[n] = max(logits[n, c] for c in C)
          norm[n] = top[n] + log(sum(exp(logits[n, c] - top[n]) for c in C))
          each[n] = 0 if target[n] == ignore else norm[n] - logits[n, target[n]]
          loss = mean(each[n] for n in N if target[n] != ignore)
        """,
        (5 * normal(6, 131), np.int64([3, -100, 130, 0, -100, 64])),
        cross_entropy,
    ),
    "huber_loss": Example(
        """
        params: {delta: float}
        inputs: {x: S..., target: S...}
        outputs: {loss: ""}
        compute: |
          gap[s] = abs(x[s] - target[s])
          loss = mean(gap[s] ** 2 / 2 if gap[s] < delta else delta * (gap[s] - delta / 2) for s in S)
        """,
        (normal(70, 301), normal(301, 70).T),
        lambda x, target: F.huber_loss(x, target, delta=0.75),
        {"delta": 0.75},
    ),
    "embedding": Example(
        """
        inputs:
          ids: {shape: S..., dtype: int, values: 0..V}
          table: V D
        outputs: {y: S... D}
        compute: y[s, d] = table[ids[s], d]
        """,
        (integers(0, 11, 3, 5, dtype=np.int32), normal(11, 20, dtype=np.float16)),
        F.embedding,
    ),
    "scatter_add": Example(
        """
        inputs:
          base: V D
          ids: {shape: N, dtype: int, values: 0..V}
          rows: N D
        outputs: {y: V D}
        compute: y[v, d] = base[v, d] + sum(rows[n, d] for n in N if ids[n] == v)
        """,
        (normal(11, 20), integers(0, 9, 50), normal(50, 20)),
        lambda base, ids, rows: base.index_add(0, ids, rows),
    ),
    "max_along_an_axis": Example(
        """
        params:
          axis: {type: axis, of: x}
        dims:
          O: {rank: axis}
        inputs: {x: O... A I...}
        outputs:
          value: O... I...
          place: {shape: O... I..., dtype: int}
        compute: |
          value[o, i] = max(x[o, a, i] for a in A)
          place[o, i] = argmax(x[o, a, i] for a in A)
        """,
        (integers(0, 40, 3, 300, 18, dtype=np.float32),),
        lambda x: tuple(x.max(1)),
        {"axis": 1},
    ),
    "masked_softmax": Example(
        """
        inputs:
          x: B N I
          keep: {shape: N I, dtype: bool}
        outputs: {y: B N I}
        compute: |
          top[b, n] = max(x[b, n, i] for i in I if keep[n, i])
          total[b, n] = sum(exp(x[b, n, i] - top[b, n]) for i in I if keep[n, i])
          y[b, n, i] = exp(x[b, n, i] - top[b, n]) / total[b, n] if keep[n, i] else 0
        """,
        (normal(2, 5, 67), integers(0, 2, 5, 67, dtype=bool)),
        lambda x, keep: x.masked_fill(~keep, -torch.inf).softmax(-1),
    ),
    "quantise": Example(
        """
        inputs:
          x: N C
          scale: {shape: C, values: 0.01..1}
          zero: {shape: C, dtype: int, values: -8..8}
        outputs:
          q: {shape: N C, dtype: int}
        compute: q[n, c] = min(max(int(round(x[n, c] / scale[c])) + zero[c], -128), 127)
        """,
        (normal(33, 3), np.float32([2**-7, 2**-4, 0.5]), np.int32([-3, 0, 7])),
        lambda x, scale, zero: ((x / scale).round().long() + zero).clamp(-128, 127),
    ),
    "integer_matrix_product": Example(
        """
        inputs:
          a: {shape: M K, dtype: int, values: -128..128}
          b: {shape: K N, dtype: int, values: -128..128}
        outputs:
          c: {shape: M N, dtype: int}
        compute: c[m, n] = sum(a[m, k] * b[k, n] for k in K)
        """,
        (integers(-(2**25), 2**25, 9, 40, dtype=np.int32), integers(-(2**25), 2**25, 40, 17, dtype=np.int32)),
        lambda a, b: a.long() @ b.long(),
    ),
    "histogram": Example(
        """
        params: {bins: int}
        dims: {B: bins}
        inputs:
          ids: {shape: S..., dtype: int, values: 0..B}
        outputs:
          count: {shape: B, dtype: int}
          share: B
        compute: |
          count[b] = sum(1 for s in S if ids[s] == b)
          share[b] = count[b] / size(S)
        """,
        (integers(0, 7, 40, 25),),
        lambda ids: (count := ids.flatten().bincount(minlength=9), count.double() / 1000),
        {"bins": 9},
    ),
    "cumulative_sum": Example(
        "{inputs: {x: N I}, outputs: {y: N I}, compute: 'y[n, i] = sum(x[n, j] for j in I if j <= i)'}",
        (normal(3, 70),),
        lambda x: x.cumsum(1),
    ),
    "batch_norm": Example(
        """
        inputs: {x: N C S...}
        outputs: {y: N C S..., unbiased: C}
        compute: |
          mean[c] = mean(x[n, c, s] for n in N for s in S)
          var[c] = mean((x[n, c, s] - mean[c]) ** 2 for n in N for s in S)
          y[n, c, s] = (x[n, c, s] - mean[c]) * rsqrt(var[c] + 1e-5)
          unbiased[c] = var[c] * N * size(S) / (N * size(S) - 1)
        """,
        (3 + normal(5, 6, 9, 12),),
        batch_norm,
    ),
    "pixel_shuffle": Example(
        """
        params: {factor: int}
        dims: {A: factor, B: factor}
        inputs: {x: N (C A B) H W}
        outputs: {y: N C (H A) (W B)}
        compute: y[n, c, h, a, w, b] = x[n, c, a, b, h, w]
        """,
        (normal(2, 18, 4, 5),),
        lambda x: F.pixel_shuffle(x, 3),
        {"factor": 3},
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("runner", ["reference", "cpu", "gpu"])
@pytest.mark.slow
def test_operator(make_operator, name, runner):
    example = EXAMPLES[name]
    op = make_operator(example.spec, name)
    if runner == "reference":
        results = op.reference(*example.inputs, **example.params)
    else:
        with forced(Policy(target=runner)):
            results = op(*example.inputs, **example.params)
    expected = example.oracle(*(torch.tensor(x.astype(float) if is_float(x) else x) for x in example.inputs))
    results, expected = (each if isinstance(each, tuple) else (each,) for each in (results, expected))
    for tensor, got, values in zip(op.signature.outputs, results, expected, strict=True):
        assert_matches(got, values.numpy(), name=tensor.name)
