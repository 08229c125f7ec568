"""Draws the cases for a kernel whose tiles are not known.

A suite is a list of aims, such as a length of 257 for one dim. Any number of cases can be drawn for each, so
an aim is not lost when the function declines the first.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import cast, get_args

from opsmith.core.dtypes import FLOAT32, FLOATS, TOKENS, DType, accepted
from opsmith.core.problem import Problem, View, default_view
from opsmith.core.signature import Signature, Tensor
from opsmith.core.sizes import Sizes
from opsmith.verify import knobs
from opsmith.verify.cases import Case
from opsmith.verify.data import KINDS, Data
from opsmith.verify.harness import GUARD_ELEMENTS
from opsmith.verify.knobs import Knobs
from opsmith.verify.layouts import Layout
from opsmith.verify.sampling import IN_TURN, SHORT, draw_sizes, with_new_floats
from opsmith.verify.traits import stands_out

from .options import MIXED, Options

_ATTEMPTS = 60  # to meet the spec's requirements and the limit on cost
_RANK_ATTEMPTS = 400
_FORM_COST = 1 << 12
_MEDIUM = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257)
_ROUND = (
    6,
    12,
    24,
    48,
    96,
    100,
    192,
    384,
    768,
    1000,
    1536,
    3000,
)  # Some loops go wrong only between the powers.
_KINDS: tuple[Data, ...] = (*KINDS, "masked")
# At a tie, a kink or a NaN, a gradient is a matter of custom.
_SMOOTH: tuple[Data, ...] = ("centred", "offset", "large", "tiny")


@dataclass(frozen=True)
class Aim:
    data: Data
    length: tuple[str, int] | None = None  # of a dim, or of one axis of a group
    layout: tuple[str, Layout] | None = None  # of an input

    def is_met(self, problem: Problem) -> bool:
        """A call is empty only where that is the aim, and a layout must differ from the packed one."""
        if (
            self.layout
            and self.layout[1] != "packed"
            and not stands_out(self.layout[1], problem.views[self.layout[0]])
        ):
            return False
        return bool(self.length and not self.length[1]) or all(
            0 not in view.shape for view in problem.views.values()
        )


@dataclass(frozen=True)
class Drawer:
    signature: Signature
    options: Options
    floats: tuple[DType, ...]  # what each float input may be
    most: int  # elements that a case may cost
    gradient: bool

    def aims(self, rng: Random) -> list[list[Aim]]:
        """For data, data on long axes, layouts and lengths. Lesser tests take the start of each list."""
        signature = self.signature
        left_out = ("special", "masked") if self.options.finite else ()
        kinds = [kind for kind in (_SMOOTH if self.gradient else _KINDS) if kind not in left_out]
        turns = itertools.cycle([kind for kind in IN_TURN if kind in kinds])
        powers = [1 << n for n in range(self.most.bit_length() - 1)]
        lengths = sorted({power + step for power in powers for step in (-1, 0, 1)} | {*_ROUND})
        sizes = list(itertools.product(knobs.size_names(signature), lengths))
        rng.shuffle(sizes)
        layouts = list(itertools.product(signature.input_names, self.layouts))
        rng.shuffle(layouts)
        long = [(name, self.most // share + 3) for share in (16, 4) for name in knobs.size_names(signature)]
        return [
            [Aim(kind) for _ in range(10) for kind in kinds],
            [Aim(kind, length=size) for size in long[::-1] for kind in kinds],
            [Aim("centred", layout=layout) for layout in layouts],
            [Aim(next(turns), length=size) for size in sizes],
        ]

    @property
    def layouts(self) -> Sequence[Layout]:
        every = [name for name in get_args(Layout) if name != "flipped" or not self.options.torch]
        return self.options.layouts or every

    def draw(self, aim: Aim, rng: Random, like: Case | None) -> Case | None:
        """A case for an aim. One `like` another keeps its ranks, params, dtypes and optional inputs."""
        form = None
        for attempt in range(_ATTEMPTS):
            if attempt % 6 == 0 and (form := like or self.form(rng)) is None:
                return None
            assert form
            values = self._sized(form.knobs, aim, rng, crowded=attempt % 6 < 3)
            if values is None:
                continue
            if not like:
                values = with_new_floats(self.signature, values, aim.data, rng)
            tensors = dict(form.tensors)
            if aim.layout:
                name, layout = aim.layout
                if name not in tensors:
                    continue
                tensors[name] = (tensors[name][0], layout)
            case = replace(form, knobs=values, tensors=tensors, data=aim.data, seed=rng.randrange(1000))
            problem = self.problem(case)
            if problem and aim.is_met(problem):
                return case
        return None

    def problem(self, case: Case) -> Problem | None:
        """The call, if the spec and the options allow it."""
        signature, layouts = self.signature, self.layouts
        problem = case.problem(signature, GUARD_ELEMENTS)
        if problem is None or knobs.cost(signature, problem.sizes) > self.most:
            return None
        allowed = all(case.tensors[name][1] in layouts for name in problem.inputs)
        if self.gradient and signature.gradient:
            allowed &= any(name in case.tensors for name in signature.gradient.results)
        return problem if allowed and self._has_rank(problem.sizes) else None

    def form(self, rng: Random) -> Case | None:
        """A call with all outputs, whose sizes are yet to be set. None if the options leave no call."""
        signature = self.signature
        inputs = [tensor for tensor in signature.inputs if tensor.default is None or rng.random() < 0.7]
        for _ in range(_RANK_ATTEMPTS):
            if (
                drawn := draw_sizes(signature, rng, _FORM_COST) or draw_sizes(signature, rng, self.most)
            ) is None:
                return None
            sizes = knobs.realise(signature, *drawn, [tensor.name for tensor in inputs])
            if sizes and self._has_rank(sizes):
                break
        else:
            return None
        dtypes = {tensor.name: self._dtype(tensor, rng) for tensor in inputs}
        views = {tensor.name: View.dense(sizes.shape(tensor), dtypes[tensor.name]) for tensor in inputs}
        tensors = {
            name: (TOKENS[dtypes[name]], layout) for name, layout in self._layouts(inputs, rng).items()
        }
        for name in signature.output_names:
            tensors[name] = (TOKENS[default_view(signature, sizes, views, name).dtype], "packed")
        return Case(drawn[0], tensors, drawn[1], gradient=self.gradient)

    def _has_rank(self, sizes: Sizes) -> bool:
        ranks = self.options.ranks
        return not ranks or any(len(sizes.shape(tensor)) in ranks for tensor in self.signature.inputs[:1])

    def _dtype(self, tensor: Tensor, rng: Random) -> DType:
        if tensor.kind != "float" or tensor.widths:
            options = accepted(tensor)
            return rng.choice([dtype for dtype in options if dtype.name in self.options.dtypes] or options)
        dtype = rng.choice(self.floats)
        return FLOAT32 if tensor.dtype == "acc" and dtype.itemsize < FLOAT32.itemsize else dtype

    def _layouts(self, inputs: Sequence[Tensor], rng: Random) -> dict[str, Layout]:
        """Mostly the plainest, so that a kernel's fast path meets most of the lengths."""
        allowed = self.layouts
        plain: Layout = "packed" if "packed" in allowed else rng.choice(allowed)
        layouts: dict[str, Layout] = {tensor.name: plain for tensor in inputs}
        declared = [name for name in self.signature.layouts if name in allowed]
        share = rng.random()
        if share < 0.15 and declared:
            layout = rng.choice(declared)
            layouts |= {
                name: cast(Layout, layout) for name in self.signature.layouts[layout] if name in layouts
            }
        elif share > 0.8:
            layouts = {name: rng.choice(allowed) for name in layouts}
        return layouts

    def _sized(self, form: Knobs, aim: Aim, rng: Random, *, crowded: bool) -> Knobs | None:
        """The aim's length, and short ones elsewhere. A `crowded` case has up to two more of a few tiles."""
        slots = list(knobs.slots(form, knobs.size_names(self.signature)))
        short = SHORT[1:] if aim.layout or crowded else (1, 1, 2)
        # A length that stays is one that met the spec's requirements.
        lengths = {slot: rng.choice(short) for slot in slots if rng.random() < 0.8}
        if crowded or not aim.length:
            some = rng.sample(slots, min(len(slots), rng.choice((1, 2, 2) if aim.length else (1, 2, 3))))
            lengths |= {slot: rng.choice(_MEDIUM) for slot in some}
        if aim.length:
            own = [slot for slot in slots if slot[0] == aim.length[0]]
            if not own:
                return None
            lengths[rng.choice([own[-1], rng.choice(own)])] = aim.length[1]
        return knobs.turned(form, lengths)


def float_types(signature: Signature, options: Options) -> dict[str, tuple[DType, ...]]:
    """The dtypes of the float inputs in each test, by its name. Mixed ones are 16 bits beside float32."""
    inputs = [tensor for tensor in signature.inputs if tensor.any_float]
    named = [dtype for dtype in FLOATS if dtype.name in options.dtypes]
    every = not named and MIXED not in options.dtypes
    if not any(tensor.kind == "float" and not tensor.widths for tensor in signature.inputs):
        return {"all": (FLOAT32,)}
    found = {dtype.name: (dtype,) for dtype in (FLOATS if every else named)}
    if len(inputs) > 1 and (every or MIXED in options.dtypes):
        halves = [dtype for dtype in named if dtype.itemsize == 2] or [d for d in FLOATS if d.itemsize == 2]
        return found | {f"mixed-{half.name}": (half, FLOAT32) for half in halves}
    return dict(found)
