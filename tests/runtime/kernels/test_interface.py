"""Kernel files rest on the macros and functions of the headers, so those belong to the package format.

`python tests/runtime/kernels/test_interface.py` records the interface of a new format.
"""

import re
from pathlib import Path

import opsmith.kernels
from opsmith.core.model import FORMAT

RECORD = Path(__file__).parents[2] / "formats" / f"headers-{FORMAT}.txt"

MACRO = re.compile(r"^#define (\w+)(\([^)]*\))?", re.MULTILINE)
FUNCTION = re.compile(r"^HELPER \w+ (\w+)(\([^)]*\))", re.MULTILINE)


def interface(texts):
    """Each name with its number of parameters."""
    found = (each for text in texts for pattern in (MACRO, FUNCTION) for each in pattern.findall(text))
    return {f"{name}/{listed.count(',') + 1}" if listed else name for name, listed in found}


def headers():
    return [opsmith.kernels.header(path.name) for path in Path(opsmith.kernels.__file__).parent.glob("*.h")]


def test_the_headers_keep_the_interface_of_the_format():
    gone = set(RECORD.read_text().split()) - interface(headers())
    assert not gone, f"packages of format {FORMAT} may use these: raise FORMAT, and record the new interface"


def test_a_new_parameter_or_name_would_show_but_a_comment_would_not():
    def lost(old, new):
        return interface(headers()) - interface(text.replace(old, new) for text in headers())

    assert lost("#define GET(access)", "#define GET(access, row)") == {"GET/1"}
    assert lost("square_f", "squared_f") == {"square_f/1"}
    assert lost("\n// ", "\n// Note: ") == set()


if __name__ == "__main__":
    with RECORD.open("x") as file:
        file.write("\n".join(sorted(interface(headers()))) + "\n")
