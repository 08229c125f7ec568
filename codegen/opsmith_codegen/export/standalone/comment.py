"""The comment that says how to build and launch a standalone text."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator

import numpy as np

from opsmith.core.expressions import names_in
from opsmith.core.problem import Problem

from .c.printer import WIDTH
from .launches import Launch, Memory, Number, Pointer, Standalone

# It stands for the spaces at which a line should not break.
_GLUE = "\x00"
_NOT_FINITE = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}


def opening_comment(found: Standalone, problem: Problem) -> str:
    return "\n".join(line for paragraph in _paragraphs(found, problem) for line in _lines(paragraph))


def _paragraphs(found: Standalone, problem: Problem) -> Iterator[str]:
    tensors = {name: f"{view.dtype}{list(view.shape)}" for name, view in problem.views.items()}
    words = [_glued(f"{name}={tensors[name]}") for name in problem.inputs]
    words += [_glued(f"{name}={value!r}") for name, value in found.params.items()]
    yield f"{found.operator}({', '.join(words)})"
    if not found.launches:
        yield "This call has nothing to launch: its outputs have no elements."
        return
    yield f"Written by opsmith for this call alone, on {found.device}."
    yield f"Build options: {found.options}"
    yield from _edits(found)
    yield ""
    yield "Buffers, with strides and offsets in elements:"
    width = max(len(memory.name) for memory in found.buffers) if found.buffers else 0
    for memory in found.buffers:
        yield f"  {memory.name:{width}}  {memory.role:7} {_contents(memory)}"
    yield (
        "Launch, in one dimension:" if len(found.launches) == 1 else "Launch in this order, in one dimension:"
    )
    for launch in found.launches:
        yield _launch(launch)
    floats = {param.name for param in problem.signature.params if param.type == "float"}
    numbers = (each for launch in found.launches for each in launch.arguments if isinstance(each, Number))
    for name, formula in dict.fromkeys((each.name, each.formula) for each in numbers):
        if formula not in floats and floats.intersection(names_in(formula)):
            yield f"{name} is {formula}"


def _edits(found: Standalone) -> Iterator[str]:
    if not found.ptx_edits:
        return
    yield ""
    if found.needs_ptx_edits:
        yield "NVIDIA's OpenCL compiler refuses wgmma instructions, so they are comments here."
        yield "A kernel that has them TRAPS unless you edit the PTX."
    else:
        yield "For its full speed, edit the PTX. The results are the same without that."
    yield "Build this text, edit the program's binary (CL_PROGRAM_BINARIES), and build again from that:"
    for after, old, new in (map(json.dumps, edit) for edit in found.ptx_edits):
        which = f"every {old}" if after == '""' else f"the first {old} after {after}"
        yield f"  replace {_glued(which)} with {_glued(new)}"


def _contents(memory: Memory) -> str:
    match memory:
        case Memory(role="scratch"):
            return f"{memory.bytes} bytes, with any contents"
        case Memory(role="table", values=tuple(values)):
            return f"{memory.dtype}[{len(values)}], which must hold {', '.join(map(str, values))}"
        case Memory(codes=dict(codes)):
            meanings = ", ".join(f"{code} for {tensor}" for code, tensor in codes.items())
            return f"one int32, which must be zeroed. An index out of range sets it to {meanings}"
    shape, strides = list(memory.shape or ()), list(memory.strides or ())
    parts = f"{memory.dtype}{shape}", f"strides {strides}", f"offset {memory.offset}", f"{memory.bytes} bytes"
    return ", ".join(map(_glued, parts))


def _launch(launch: Launch) -> str:
    sizes = _glued(f"with global size {launch.global_size}, local size {launch.local_size}")
    return f"  {launch.kernel}({', '.join(_glued(_argument(each)) for each in launch.arguments)}) {sizes}"


def _argument(argument: Pointer | Number) -> str:
    if isinstance(argument, Pointer):
        return argument.buffer or "NULL"
    value = str(np.dtype(argument.dtype).type(argument.value))
    single = argument.dtype == "float32"
    literal = "(double)" * (not single) + _NOT_FINITE[value] if value in _NOT_FINITE else value + "f" * single
    return f"{argument.name}={literal}"


def _glued(text: str) -> str:
    return _plain(text).replace(" ", _GLUE) if len(text) < WIDTH - 20 else _plain(text)


def _plain(text: str) -> str:
    """Printable ASCII, spelt as in the comments of the kernel files."""
    return "".join(c if " " <= c <= "~" else f"U+{ord(c):04X}" for c in text)


def _lines(paragraph: str) -> Iterator[str]:
    """Line comments that no backslash, trigraph or odd character can escape from."""
    text = re.sub(r"\?(?=\?)", "? ", _GLUE.join(map(_plain, paragraph.split(_GLUE))))
    indent = " " * (4 + 2 * paragraph.startswith(" "))
    for line in textwrap.wrap(text, WIDTH - 3, subsequent_indent=indent, break_on_hyphens=False) or [""]:
        yield f"// {line.replace(_GLUE, ' ')}".rstrip("\\ ")
