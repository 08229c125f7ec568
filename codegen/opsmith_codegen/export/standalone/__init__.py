"""Turns a plan into one text of OpenCL C that reads, compiles and runs without opsmith."""

from .launches import Standalone
from .program import standalone

__all__ = ["Standalone", "standalone"]
