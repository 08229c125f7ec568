"""Makes a generated package import each operator only when it is first used."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any


class _LazyPackage(ModuleType):
    __all__: list[str]

    def __getattr__(self, name: str) -> Any:
        if name not in self.__all__:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        setattr(self, name, importlib.import_module(f".{name}", self.__name__))
        return self.__dict__[name]

    def __setattr__(self, name: str, value: Any) -> None:
        # Any import of an operator's folder stores that module here, under the operator's own name.
        if name in self.__all__ and isinstance(value, ModuleType):
            value = value.operator
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*self.__dict__, *self.__all__})


def import_lazily(name: str) -> None:
    """From now on, each name in the `__all__` of this package is the operator in the folder of that name."""
    sys.modules[name].__class__ = _LazyPackage
