"""What the table of oracles is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from arranging import arranged, is_float
from opsmith.core.dtypes import is_float as is_any_float

SPATIAL = [(3, 5), (3, 5, 19), (2, 5, 3, 7), (2, 3, 2, 3, 5), (2, 3, 2, 3, 2, 3)]


@dataclass(frozen=True)
class Call:
    shapes: dict
    params: dict = field(default_factory=dict)
    outputs: tuple | None = None
    dtypes: dict = field(default_factory=dict)  # of float inputs and outputs; float32 for an input not named
    layouts: dict = field(default_factory=dict)
    draws: dict = field(default_factory=dict)  # `draw(rng, shape)` for each input that is not standard normal

    def but(self, *, without=(), outputs=None, dtypes=None, layout=None, layouts=None, draws=None, **params):
        shapes = {name: shape for name, shape in self.shapes.items() if name not in without}
        layouts = dict.fromkeys(shapes, layout) if layout else layouts or self.layouts
        outputs, dtypes, draws = outputs or self.outputs, dtypes or self.dtypes, self.draws | (draws or {})
        return Call(shapes, self.params | params, outputs, dtypes, layouts, draws)

    def holding(self, **arrays):
        """The call with these inputs, given as nested lists."""
        shapes = self.shapes | {name: np.shape(array) for name, array in arrays.items()}
        draws = self.draws | {name: exactly(array) for name, array in arrays.items()}
        return Call(shapes, self.params, self.outputs, self.dtypes, self.layouts, draws)

    def inputs(self, seed=0):
        rng = np.random.default_rng(seed)
        inputs = {}
        for name, shape in self.shapes.items():
            array = np.asarray(self.draws.get(name, normal)(rng, shape))
            if is_float(array):
                array = array.astype(self.dtypes.get(name, np.float32))
            inputs[name] = arranged(array, self.layouts.get(name, "packed"))
        return inputs


@dataclass(frozen=True)
class Oracle:
    function: Callable  # from tensors, with floats in float64, and params to the outputs, by name
    typical: Call  # run in every dtype and layout
    sizeable: Call  # past one tile of every schedule
    batched: tuple  # for the large tests, the tensors that lead with the batch; other outputs sum over it
    calls: dict

    def expected(self, inputs, params):
        results = self.function(**as_tensors(inputs), **params)
        return {name: y.detach().numpy() for name, y in results.items()}


def as_tensors(inputs):
    return {
        name: torch.from_numpy(np.array(x, np.float64 if is_any_float(x.dtype) else x.dtype, order="C"))
        for name, x in inputs.items()
    }


def gradients(forward, dy, *arguments):
    arguments = [argument.requires_grad_() for argument in arguments]
    return torch.autograd.grad(forward(*arguments), arguments, dy)


def normal(rng, shape):
    return rng.standard_normal(shape)


def exactly(array):
    return lambda rng, shape: array


def uniform(low, high):
    return lambda rng, shape: rng.uniform(low, high, shape)


def integers(low, high, dtype=np.int64):
    return lambda rng, shape: rng.integers(low, high, shape, dtype)


def among(*values):
    return lambda rng, shape: rng.choice(values, shape)


def sprinkled(*values):
    """Normal data in which one element in six is one of `values`."""
    return lambda rng, shape: np.where(
        rng.random(shape) < 1 / 6, rng.choice(values, shape), normal(rng, shape)
    )


TIES = among(-1.0, 0.0, 1.0, 2.0)
SPECIAL = sprinkled(np.nan, np.inf, -np.inf, 0.0)
FLAGS = among(True, True, False)
