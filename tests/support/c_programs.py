"""Writes, compiles and runs small C programs that call exported headers."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from opsmith.backend.opencl import drivers, loader
from opsmith_codegen.export.syntax import field_names

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
COMPILERS = {"c": ["gcc", "-std=c99"], "c++": ["g++", "-std=c++11", "-x", "c++"]}
HARNESS = Path(__file__).with_name("harness.h")


@functools.cache
def _missing():
    for command, *options in COMPILERS.values():
        if not shutil.which(command):
            return command
        if subprocess.run(
            [command, *options, "-E", "-"], input=b"#include <CL/cl.h>", capture_output=True
        ).returncode:
            return "CL/cl.h"
    return None


def needs_compilers():
    if _missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {_missing()}: see docs/c.md")


def run_program(folder, headers, body, language="c"):
    """The lines that a program prints whose `main` has this body, and the `queue` of `harness.h`."""
    needs_compilers()
    device = drivers.select(os.environ.get("OPSMITH_DEVICE", "")).handle
    includes = "".join(f'#include "{name}"\n' for name in [*(f"{name}.h" for name in headers), HARNESS])
    main = f"int main(int count, char **words) {{\n{body}\nreturn close_device();\n}}\n"
    (folder / "main.c").write_text(includes + main.replace("{\n", "{\nremember(count, words);\n", 1), "utf-8")
    # The loader that pyopencl uses finds the same drivers for the program.
    loaded = [
        Path(path) for path in re.findall(r"/.*(?:libOpenCL|pocl).*", Path("/proc/self/maps").read_text())
    ]
    link = ["-x", "none", next(path for path in loaded if "libOpenCL" in path.name), "-lm"]
    _run([*COMPILERS[language], *STRICT, "main.c", *link, "-o", "main"], folder, os.environ)
    environment = {**loader.child_environment(), "POCL_WORK_GROUP_SPECIALIZATION": "0"}
    folders = [*{str(path.parent) for path in loaded}, os.environ.get("LD_LIBRARY_PATH")]
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    return _run([folder / "main", device.platform.version, device.name], folder, environment).splitlines()


def _run(command, folder, environment):
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result.stdout


def set_params(signature, params):
    """Statements that put these params in `args`."""
    fields, lines = field_names([*signature.tensors, *signature.param_names]), []
    for param in signature.params:
        value, field = params.get(param.name), f"args.{fields[param.name]}"
        if value is None:
            continue
        if param.type == "ints":
            lines += [f"{field}[{axis}] = {item};" for axis, item in enumerate(np.atleast_1d(value))]
        elif param.type == "float":
            lines.append(f'{field} = strtod("{value!r}", NULL);')
        else:
            lines.append(f'{field} = "{value}";' if param.type == "choice" else f"{field} = {int(value)};")
    return lines


def set_view(field, shape, steps=None, offset=0):
    lines = [f"args.{field}.rank = {len(shape)};", f"args.{field}.offset = {offset};"]
    lines += [f"args.{field}.shape[{axis}] = {length};" for axis, length in enumerate(shape)]
    return lines + [f"args.{field}.strides[{axis}] = {step};" for axis, step in enumerate(steps or ())]


class CallInC:
    """One call of a header's `plan`. Each tensor is a file, which holds an output's results afterwards."""

    def __init__(self, folder, op, name, tensors, params, *, fixed=False):
        """`tensors` has the inputs and the outputs. Each is a view of the array that is its buffer."""
        self._outputs = {}
        fields = field_names([*op.signature.tensors, *op.signature.param_names])
        lines, ends, buffers = [f"{name}_args args = {name}_defaults();"], [], {}
        for tensor, array in tensors.items():
            whole = array
            while isinstance(whole.base, np.ndarray):
                whole = whole.base
            if id(whole) not in buffers:
                buffers[id(whole)] = f"buffer{len(list(folder.glob('buffer*')))}"
                (folder / buffers[id(whole)]).write_bytes(whole.ravel("K").tobytes())
                lines.append(f'cl_mem {buffers[id(whole)]} = load("{buffers[id(whole)]}");')
                ends.append(f'save({buffers[id(whole)]}, "{buffers[id(whole)]}");')
            buffer, start = buffers[id(whole)], (array.ctypes.data - whole.ctypes.data) * (array.size > 0)
            lines.append(f"args.{fields[tensor]}{'' if fixed else '.buffer'} = {buffer};")
            if not fixed:
                steps = [stride // array.itemsize for stride in array.strides]
                lines += set_view(fields[tensor], array.shape, steps, start // array.itemsize)
            if tensor in op.signature.output_names:
                self._outputs[tensor] = folder / buffer, start, array
        lines += set_params(op.signature, params)
        lines += [
            f"CHECK({name}, {name}_enqueue(&plan, &args, 0, NULL, NULL));",
            f"CHECK({name}, {name}_finish(&plan));",
        ]
        self.code = "\n".join(["{", *lines, *ends, "}"])

    def results(self):
        return {
            name: np.ndarray(like.shape, like.dtype, path.read_bytes(), start, like.strides)
            if like.size
            else like
            for name, (path, start, like) in self._outputs.items()
        }


def with_plan(name, *statements):
    """A block in which these statements have a `plan`."""
    create = [f"{name}_plan plan;", f"CHECK({name}, {name}_create(&plan, queue()));"]
    return "\n".join(["{", *create, *statements, f"{name}_release(&plan);", "}"])
