"""Prints a spec as a NumPy function, from its typed statements: no fault in lowering can reach it."""

from .module import render_reference

__all__ = ["render_reference"]
