"""The edits to PTX, on what NVIDIA's driver 580 made of our kernels for an H100."""

import re
from pathlib import Path

import pytest

from opsmith import DeviceError
from opsmith.backend.nvidia import ptx

MAP, SWEEPS, MULTIPLY = (
    (Path(__file__).with_name("ptx") / f"{name}.ptx").read_bytes() + b"\0"
    for name in ("map", "sweeps", "multiply")
)
TENSOR_SOURCE = '#define RESIDENT_GROUPS 3\nasm("//@wgmma.fence.sync.aligned;");\n'


def changed(before, after):
    after = after.replace(ptx._AWAIT_EARLIER, b"")
    pairs = zip(before.rstrip(b"\0").decode().splitlines(), after.decode().splitlines(), strict=True)
    return {
        tuple(re.sub(r"%r\d+, ", "", line).split()[1] for line in pair)
        for pair in pairs
        if pair[0] != pair[1]
    }


def test_only_the_target_and_opencls_registers_change():
    common = {("sm_90,", "sm_90a,"), ("%envreg0;", "0;")}
    assert changed(MAP, ptx.for_cuda(MAP, "")) == common
    assert changed(SWEEPS, ptx.for_cuda(SWEEPS, "")) == common | {("%envreg6;", "%nctaid.x;")}


def test_each_of_hoppers_kernels_first_waits_for_the_earlier_ones():
    module = ptx.for_cuda(SWEEPS, "")
    starts = [kernel.partition(b"{")[2] for kernel in module.split(b".entry")[1:]]
    assert len(starts) > 1 and all(start.startswith(ptx._AWAIT_EARLIER) for start in starts)
    assert ptx.starts_early(module)
    older = ptx.for_cuda(SWEEPS.replace(b"sm_90", b"sm_80"), "")
    assert b"griddepcontrol" not in older and not ptx.starts_early(older)


def test_hoppers_instructions_are_uncovered_once():
    module = ptx.for_cuda(MULTIPLY, TENSOR_SOURCE)
    assert (
        b"//@" not in module
        and module.count(b"\twgmma.mma_async") == MULTIPLY.count(b"//@wgmma.mma_async") == 4
    )
    assert b".target sm_90a, " in module and module.count(b".minnctapersm 3\n.reqntid 128") == 1


def test_only_large_local_arrays_take_opencls_programs_to_hoppers_target():
    assert ptx.for_opencl(SWEEPS, "") == SWEEPS
    for array, large in [(b".b8 s[49152]", False), (b".b8 s[49153]", True), (b".u32 s[57344]", True)]:
        binary = MAP.replace(b"ret;", b".shared .align 4 " + array + b";\nret;")
        assert (b".target sm_90a, " in ptx.for_opencl(binary, "")) == large
    assert ptx.for_opencl(MULTIPLY, TENSOR_SOURCE).count(b".target sm_90a, ") == 1


def test_another_target_stays():
    assert b".target sm_80, " in ptx.for_cuda(MAP.replace(b"sm_90", b"sm_80"), "")


@pytest.mark.parametrize("number", [b"1", b"30"])
def test_an_unknown_register_is_refused(number):
    with pytest.raises(DeviceError, match=f"%envreg{number.decode()}, .*OPSMITH_BACKEND=opencl"):
        ptx.for_cuda(MAP.replace(b"%envreg0", b"%envreg" + number), "")
