"""Writes an operator as a C header. `c/` holds the code that every header shares, and the rest is tables."""

from .checks import verify_any_shape, verify_fixed
from .fixed import export_fixed
from .header import BANNER, check_name, default_name, header
from .portable import export_any_shape
from .records import Export

__all__ = [
    "BANNER",
    "Export",
    "check_name",
    "default_name",
    "export_any_shape",
    "export_fixed",
    "header",
    "verify_any_shape",
    "verify_fixed",
]
