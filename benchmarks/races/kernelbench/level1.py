"""Single operators: the problems of level 1 whose numbers end in 2 or 7."""

from __future__ import annotations

from collections.abc import Iterator

import torch
import torch.nn.functional as F

from harness.cases import Case

from .problems import Inputs, Problem, Sizes, level


def cases(scale: float, tiny: bool = False) -> Iterator[Case]:
    return level(1, _problems, scale, tiny)


def _problems(t: Sizes) -> Iterator[Problem]:
    def matrices(rows: int, terms: int, columns: int, transposed: bool = False) -> Inputs:
        a, columns = t.data(rows, terms), t.length(columns)
        terms = a.shape[1]
        return {"a": a, "b": t.weight(terms, *((columns, terms) if transposed else (terms, columns)))}

    yield Problem("l1_02_matmul", matrices(2048, 8192, 4096), torch.matmul)
    yield Problem("l1_07_matmul_small_k", matrices(32768, 64, 32768), torch.matmul)
    yield Problem(
        "l1_12_diagonal_matmul",
        {"diagonal": t.data(4096), "b": t.data(4096, 4096)},
        lambda diagonal, b: diagonal[:, None] * b,
    )
    yield Problem("l1_17_matmul_transposed", matrices(2048, 8192, 4096, transposed=True), F.linear)

    rows = {"x": t.data(4096, 393216)}
    yield Problem("l1_22_tanh", rows, torch.tanh)
    yield Problem("l1_27_selu", rows, F.selu)
    yield Problem("l1_32_hardtanh", rows, F.hardtanh)
    yield Problem(
        "l1_37_frobenius_norm", {"x": t.data(112, 64, 512, 512)}, lambda x: x / torch.linalg.vector_norm(x)
    )
    yield Problem("l1_42_max_pool", {"x": t.data(32, 64, 512, 512)}, lambda x: F.max_pool2d(x, 4, 1, 1))

    planes = {"x": t.data(128, 4096, 4095)}
    yield Problem("l1_47_sum", planes, lambda x: x.sum(1, keepdim=True))
    yield Problem("l1_52_argmin", planes, lambda x: x.argmin(1))

    yield Problem("l1_57_conv_transpose2d", t.transposed((8, 64, 1024, 1024), 64, (3, 3)), F.conv_transpose2d)
    yield Problem("l1_62_conv2d", t.conv((8, 32, 512, 512), 64, (5, 9)), F.conv2d)
    yield Problem("l1_67_conv1d", t.conv((32, 64, 131072), 128, (3,)), F.conv1d)
    yield Problem(
        "l1_72_grouped_conv_transpose3d",
        t.transposed((8, 32, 12, 24, 48), 32, (3, 5, 7), stride=2, groups=4),
        lambda x, w: F.conv_transpose3d(x, w, stride=2, padding=(1, 2, 3), output_padding=1, groups=4),
    )
    yield Problem(
        "l1_77_dilated_conv_transpose3d",
        t.transposed((16, 32, 16, 32, 32), 64, (3, 3, 3)),
        lambda x, w: F.conv_transpose3d(x, w, stride=2, padding=1, dilation=2),
    )
    images = t.data(16, 64, 512, 512)
    yield Problem(
        "l1_82_depthwise_conv2d",
        {"x": images, "weight": t.weight(9, images.shape[1], 1, 3, 3)},
        lambda x, w: F.conv2d(x, w, groups=len(w)),
    )
    yield Problem("l1_87_pointwise_conv2d", t.conv((16, 64, 1024, 1024), 128, (1, 1)), F.conv2d)

    yield Problem(
        "l1_92_exclusive_cumsum",
        {"x": t.data(32768, 32768)},
        lambda x: torch.cat([x.new_zeros(len(x), 1), x[:, :-1].cumsum(1)], 1),
    )
    heads = dict.fromkeys(("query", "key", "value"), t.data(32, 32, 512, 1024))
    yield Problem("l1_97_attention", heads, F.scaled_dot_product_attention)
