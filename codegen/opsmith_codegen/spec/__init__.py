"""From the text of a spec to typed statements, or to diagnostics."""

from .diagnostics import SpecError
from .load import Spec, find_specs, read_spec

__all__ = ["Spec", "SpecError", "find_specs", "read_spec"]
