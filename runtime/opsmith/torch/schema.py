"""An operator's signature as `torch.library` declares it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opsmith.core.errors import ArgumentError
from opsmith.core.model import symbol
from opsmith.core.signature import Param, Signature
from opsmith.execute.call import wanted_outputs

_TYPES = {
    "float": "float",
    "int": "SymInt",
    "bool": "bool",
    "axis": "int",
    "ints": "SymInt[]",
    "choice": "str",
}

# Words that PyTorch's dispatch or its parser of schemas gives a meaning of their own.
_TAKEN = frozenset({"self", "device", "dtype", "layout", "memory_format", "pin_memory", "inf", "nan"})


class Schema:
    """Inputs go by position. Params and `outputs`, a list of names with commas, go by keyword."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self.keywords: dict[str, str] = {}  # the spec's name -> PyTorch's
        names = (*signature.input_names, *signature.param_names)
        for name in names:
            keyword = symbol(name)
            while keyword in _TAKEN or (keyword != name and keyword in (*names, *self.keywords.values())):
                keyword += "_"
            self.keywords[name] = keyword
        self._written = "written"
        while self._written in self.keywords.values():
            self._written += "_"

    def text(self, *, into: bool = False) -> str:
        """With `into`, tensors to write into come first, and the names of their outputs with commas."""
        signature = self._signature
        words = ["Tensor(a!)[] out", f"str {self._written}"] if into else []
        for position, tensor in enumerate(signature.inputs):
            optional = "?" if tensor.default else ""
            trailing = all(later.default for later in signature.inputs[position:])
            words.append(f"Tensor{optional} {self.keywords[tensor.name]}{'=None' if trailing else ''}")
        words.append("*")
        for param in signature.params:
            kind = "int[1]" if param.several else _TYPES[param.type]
            words.append(f"{kind}? {self.keywords[param.name]}=None")
        results = ", ".join("Tensor" for _ in signature.outputs)
        results = results if len(signature.outputs) == 1 else f"({results})"
        return f"({', '.join(words)}, str? outputs=None) -> {results}"

    def read(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any], tuple[str, ...]]:
        """The supplied inputs, the given params and the wanted outputs of a dispatched call."""
        signature = self._signature
        inputs = {name: x for name, x in zip(signature.input_names, args) if x is not None}
        for tensor in signature.inputs:
            if tensor.default is None and tensor.name not in inputs:
                raise ArgumentError(
                    f"{tensor.name}: expected a tensor of shape [{tensor.shape}], got nothing"
                )
        params = {}
        for param in signature.params:
            value = kwargs.get(self.keywords[param.name])
            if value is not None:
                params[param.name] = self._ints(param, value) if param.type == "ints" else value
        outputs = kwargs.get("outputs")
        wanted = wanted_outputs(signature, outputs.split(",")) if outputs else signature.output_names
        return inputs, params, wanted

    def _ints(self, param: Param, value: Sequence[int]) -> int | tuple[int, ...]:
        """As in PyTorch, a list of one is repeated, unless it is all that says how many axes there are."""
        signature = self._signature
        leader = signature.dim[signature.leader(param.of or "")]
        shaped = {signature.leader(dim) for t in signature.inputs if not t.default for dim in t.dims}
        ranked = leader.rank or leader.name in shaped or len(set(leader.ranks or ())) == 1
        return value[0] if len(value) == 1 and ranked else tuple(value)
