"""The records that a race is made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opsmith.bench import data
from opsmith.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, TOKENS, Array, DType

from . import side

Shape = tuple[int, ...]

# Takes a case's inputs in order, as PyTorch tensors, and gives our first output, or a tuple of the first few.
Peer = Callable[..., Any]

F64, F32, F16, BF16 = FLOAT64, FLOAT32, FLOAT16, BFLOAT16
PACKED, LAST = "packed", "channels_last"

# How far a result may lie from the peer's, as a share of its largest magnitude. This shows that both sides
# did the same work; it allows for the peer's rounding, and is far looser than the probe that a plan passes.
AGREEMENT = {F32: 2e-4, F16: 1e-2, BF16: 5e-2}


@dataclass(frozen=True)
class Input:
    shape: Shape
    dtype: DType
    layout: str = PACKED
    ranges: tuple[tuple[float, float], ...] = ()  # of its values; without any they are normal

    @property
    def steps(self) -> Shape:
        return data.layout_steps(self.shape, self.layout)

    def block(self, seed: int) -> Array:
        """What every side repeats through this input's memory. A subclass may give any values."""
        return data.random_block(seed, self.dtype, self.ranges)


@dataclass(frozen=True)
class Op:
    """An operator, called on device arrays."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] | None = None
    specs: str = ""  # the folder in benchmarks/specs/ that has its spec; without one it is of `opsmith_ops`


@dataclass(frozen=True)
class Case:
    name: str
    dtype: DType  # sets how closely results must agree
    inputs: Mapping[str, Input]
    ours: Op | Peer  # a function takes tensors, as a peer does, and has no plan and no baseline
    peers: Sequence[Peer]  # the quickest counts as eager; the first gives the expected results
    gpu_peers: Sequence[Peer] = ()  # more of them, which do not run on a CPU
    rival: Peer | None = None  # is timed on a GPU, and shown beside them
    compiles: bool = False  # whether the first peer compiles at its first call, which a worker then makes
    compiled: bool = False  # whether --compile also races the first peer under torch.compile
    # The precisions in which to take the expected results, until one agrees. By default it is `dtype`.
    precisions: Sequence[DType] = ()
    held_out: bool = False  # no default plan may be tuned on it
    read_whole: bool = True  # whether it reads all of each input, and so has the copy rate as its bound
    costly: bool = False  # costs more than the best known algorithm, so it is no worst case against PyTorch
    table: str = ""  # the title of the table that shows it; by default the name of its set
    means: Sequence[str] | None = None  # the titles of the means that it counts towards; by default `table`
    shapes: str = ""  # where the name does not give them

    def tensors(self) -> dict[str, side.Tensor]:
        return {
            name: side.Tensor(each.block(seed), each.shape, each.steps)
            for seed, (name, each) in enumerate(self.inputs.items())
        }

    def call(self) -> side.Call | None:
        """Our side as plain data, which the opsmith of any checkout can run."""
        if not isinstance(op := self.ours, Op):
            return None
        outputs = {"outputs": op.outputs} if op.outputs else {}
        return side.Call(op.name, self.tensors(), {**op.params, **outputs}, op.specs)

    def disagreement(self, differences: Sequence[tuple[float, bool]]) -> str:
        """Empty if all agree. Each output has its difference, and whether it is of integers."""
        if all(difference <= (0 if exact else AGREEMENT[self.dtype]) for difference, exact in differences):
            return ""
        return ", ".join(f"{difference:.1e}" for difference, _ in differences)


def batch(size: int, scale: float, least: int = 1) -> int:
    return max(round(size * scale), least)


def by(shape: Shape) -> str:
    return "x".join(map(str, shape))


def title(op: str, x: Input, weight: Shape | None, params: Mapping[str, Any]) -> str:
    """A case's name, such as `group_norm 32x320x64x64 groups=32 f16 last`."""
    words = [op, by(x.shape), *([f"w={by(weight)}"] if weight else [])]
    words += [f"{key}={value}" for key, value in params.items()]
    return " ".join([*words, TOKENS[x.dtype], "packed" if x.layout == PACKED else "last"])
