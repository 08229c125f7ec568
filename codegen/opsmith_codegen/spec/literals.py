"""Gives each literal length in a shape a dim, so that everything after this sees only dims."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from opsmith.core.signature import parse_shape, shape_text

from .namespace import Namespace
from .schema import DimModel, SpecModel, TensorModel


def words_of(model: SpecModel) -> set[str]:
    """Every name that the spec may use for something, in lower case."""
    tensors: dict[str, TensorModel] = {**model.inputs, **model.outputs}
    texts = [*model.params, *model.dims, *tensors, *(tensor.shape for tensor in tensors.values())]
    return set(re.findall(r"\w+", " ".join([*texts, *model.compute.source.lines]).lower()))


def with_named_lengths(model: SpecModel) -> SpecModel:
    names, sizes = Namespace(words=words_of(model)), {}
    dims: dict[int, list[str]] = {}  # for each length, one for each time that it stands in a shape

    def named(tensor: TensorModel) -> TensorModel:
        seen: list[int] = []

        def dim(word: str) -> str:
            if not word.isdigit():
                return word
            length = int(word)
            seen.append(length)
            own = dims.setdefault(length, [])
            if len(own) < seen.count(length):
                own.append(names.fresh(f"Len{length}"))
                sizes[own[-1]] = DimModel(size=own[0] if own[1:] else str(length))
            return own[seen.count(length) - 1]

        axes = [replace(axis, dims=tuple(map(dim, axis.dims))) for axis in parse_shape(tensor.shape)]
        return tensor.model_copy(update={"shape": shape_text(axes)}) if seen else tensor

    changed: dict[str, Any] = {
        section: {name: named(tensor) for name, tensor in getattr(model, section).items()}
        for section in ("inputs", "outputs")
    }
    return model.model_copy(update=changed | {"dims": model.dims | sizes})
