"""From the text of a spec to typed statements, or to diagnostics."""

from .checked import Spec
from .diagnostics import SpecError
from .library import find_specs
from .load import read_spec

__all__ = ["Spec", "SpecError", "find_specs", "read_spec"]
