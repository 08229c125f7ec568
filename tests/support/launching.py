"""Runs the text of `codegen show --standalone` as a stranger would: by its opening comment, with pyopencl."""

import itertools
import json
import re
from dataclasses import dataclass, field

import ml_dtypes  # noqa: F401  It gives NumPy the name bfloat16.
import numpy as np
import pyopencl as cl

_STRING = r'"(?:[^"\\]|\\.)*"'
_TENSOR = r"(\w+)(\[.*?\]), strides (\[.*?\]), offset (\d+), (\d+) bytes"


@dataclass
class Stated:
    """What the opening comment says."""

    options: str = ""
    edits: list = field(default_factory=list)  # (after, old, new)
    buffers: dict = field(default_factory=dict)  # name -> (role, the rest of its line)
    launches: list = field(default_factory=list)  # (kernel, arguments, global size, local size)


def stated(text):
    comment = "\n".join(itertools.takewhile(bool, text.split("\n")))
    found = Stated()
    for line in re.sub(r"\n// {5,}", " ", comment).split("\n"):
        if match := re.fullmatch(r"// Build options: (.*)", line):
            found.options = match[1]
        elif match := re.fullmatch(
            rf"//   replace [a-z ]+({_STRING})(?: after ({_STRING}))? with ({_STRING})", line
        ):
            found.edits.append(tuple(map(json.loads, (match[2] or '""', match[1], match[3]))))
        elif match := re.fullmatch(r"//   (\w+) +(input|output|scratch|table|flag) +(.*)", line):
            found.buffers[match[1]] = match[2], match[3]
        elif match := re.fullmatch(r"//   (\w+)\((.*)\) with global size (\d+), local size (\d+)", line):
            found.launches.append((match[1], re.findall(r"[^, ]+", match[2]), int(match[3]), int(match[4])))
    return found


def edited(ptx, edits):
    for after, old, new in edits:
        start = ptx.index(after)
        assert old in ptx[start:]
        ptx = ptx[:start] + ptx[start:].replace(old, new, 1 if after else -1)
    return ptx


def run_alone(text, handle, inputs, *, edit=True):
    """The outputs and the flags, by the names of their buffers, which are also the keys of `inputs`."""
    found = stated(text)
    if not found.launches:
        return {}
    context = cl.Context([handle])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, text).build(found.options, cache_dir=False)
    if found.edits and edit:
        ptx = edited(program.get_info(cl.program_info.BINARIES)[0].decode(), found.edits)
        program = cl.Program(context, [handle], [ptx.encode()]).build(found.options, cache_dir=False)

    hosts = {name: _host(*description, inputs.get(name)) for name, description in found.buffers.items()}
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = {name: cl.Buffer(context, flags, hostbuf=raw) for name, (raw, _) in hosts.items() if raw.size}
    for kernel, words, global_size, local_size in found.launches:
        arguments = [_number(word) if "=" in word else buffers.get(word) for word in words]
        cl.Kernel(program, kernel)(queue, (global_size,), (local_size,), *arguments).wait()
    for name, buffer in buffers.items():
        cl.enqueue_copy(queue, hosts[name][0], buffer)
    return {name: hosts[name][1] for name, (role, _) in found.buffers.items() if role in ("output", "flag")}


def _host(role, words, values):
    """A buffer's bytes, and the array within them. What the comment leaves open is garbage."""
    if role == "scratch":
        return np.full(int(words.split()[0]), 0x7B, np.uint8), None
    if role in ("table", "flag"):
        numbers = json.loads(f"[{words.partition('must hold')[2]}]") if role == "table" else [0]
        array = np.array(numbers, re.search(r"int\d\d", words)[0])
        return array.view(np.uint8), array
    dtype, shape, strides, offset, nbytes = re.fullmatch(_TENSOR, words).groups()
    raw, size = np.full(int(nbytes), 0x7B, np.uint8), np.dtype(dtype).itemsize
    if not raw.size:
        return raw, np.empty(json.loads(shape), dtype)
    array = np.ndarray(
        json.loads(shape), dtype, raw, int(offset) * size, [n * size for n in json.loads(strides)]
    )
    if role == "input":
        array[...] = values
    return raw, array


def _number(word):
    text = word.partition("=")[2]
    single = text.endswith(("f", "INFINITY", "NAN")) and not text.startswith("(double)")
    return (np.float32 if single else np.float64)(text.removeprefix("(double)").removesuffix("f"))
