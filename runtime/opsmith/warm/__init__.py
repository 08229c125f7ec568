"""Compiles and probes calls ahead of time, in parallel."""

from .warming import Warmed, warm_up

__all__ = ["Warmed", "warm_up"]
