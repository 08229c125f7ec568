"""How a spec's names are spelt in OpenCL C, so that none meets another, or one of ours.

A kernel has a spec's name only as a *stem*, before one of a known set of suffixes: `x_`, `x_in`, `x_in_TYPE`.
A name that some suffix would turn into another identifier gets `_user` after it. The patterns below are
complete: `tests/codegen/emit/test_names.py` tries every suffix on every word of the headers, the templates,
the preludes and OpenCL C.
"""

from __future__ import annotations

import re

_MARK = "_user"

# Identifiers of ours start with these, and end in a suffix: `left_TYPE`, `shift_row0`, `others_state`.
_OURS = r"(left|right)\d*(_(source|target|from|to|map|ALONG|has\d*))?|shift|overhang\d*"
_OURS += "|others|first|last|end|of|shared|slice|bidirectional|narrow|acc_vector_of|moments_f"
# And so do these built-ins: `work_group_all`.
_BUILT_IN = r"((async_)?work_group|sub_group|get_image)\w*"
# A suffix of several words starts with these: `x_in_TYPE` is of the input `x`, and not of a tensor `x_in`.
_INNER_WORDS = r".*_(in|out|tmp)"
# Compilers keep these for themselves.
_UNDERSCORED = r"_.*"

_MARKED = re.compile(f"({_OURS}|{_BUILT_IN}|{_INNER_WORDS}|{_UNDERSCORED})({_MARK})*")
_ESCAPED = re.compile(r"[^\x00-\x7f]|U(?=[0-9A-F]{4})")


def stem(name: str) -> str:
    """Different names give different stems."""
    return symbol(name + _MARK if _MARKED.fullmatch(name) else name)


def symbol(name: str) -> str:
    """The name in ASCII: `U` and four hex digits stand for a unit of UTF-16."""
    return _ESCAPED.sub(lambda found: "U" + found[0].encode("utf-16-be").hex("U", 2).upper(), name)
