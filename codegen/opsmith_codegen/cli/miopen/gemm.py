"""`gemm`: a batch of matrix products."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .direction import DTYPES, Direction, call, tensor
from .flags import Flags, Table

_TABLE = Table(
    "gemm",
    problem={
        "forw": ("F", 1),
        "batch_count": ("b", 1),
        "a_h": ("m", 256),
        "a_w": ("k", 256),
        "b_w": ("n", 256),
        "isColMajor": ("C", 0),
        "transA": ("u", 0),
        "transB": ("v", 0),
    },
    fixed={"alpha": ("A", 1), "beta": ("B", 0)},
    no_effect={"parallel": "p"},
    aliases={"--batchsize": "batch_count"},
)


def gemm(suffix: str, words: Sequence[str]) -> Iterator[Direction]:
    """The product is m by n whatever is transposed: those flags say only how a matrix lies in memory."""
    flags = Flags(_TABLE, words)
    batch, m, k, n = flags.integers("batch_count", "a_h", "a_w", "b_w")

    def matrices(rows: int, cols: int, transposed: bool) -> str:
        layout = "packed" if transposed == flags.switch("isColMajor") else "transposed"
        return tensor(DTYPES[suffix], (batch, rows, cols), layout)

    a, b = matrices(m, k, flags.switch("transA")), matrices(k, n, flags.switch("transB"))
    c = matrices(m, n, False)
    forward, backward = flags.passes()
    if forward:
        yield call("forward", "bmm", x=a, mat2=b, y=c)
    if backward:
        yield call("backward", "bmm_grad", x=a, mat2=b, dy=c, dx=a, dmat2=b)
