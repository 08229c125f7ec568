"""Makes a few ordinary calls on a stack of `make portability`, after checking that they get its device.

The suites allocate their own buffers, so they would miss a driver's faults with NumPy's memory.
"""

import sys

import numpy as np

import opsmith_ops
from opsmith.backend.devices import current_device
from opsmith.execute.arrays import upload

# PoCL 7 gives four nines, unless it is told to keep the values that it loads.
KEEPS_A_LOAD = """
kernel void reverse(global int *y) {
    local int slots[4];
    const size_t item = get_local_id(0);
    slots[item] = y[item];
    barrier(CLK_LOCAL_MEM_FENCE);
    const int kept = slots[3 - item];
    barrier(CLK_LOCAL_MEM_FENCE);
    slots[item] = 9;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[item] = kept;
}
"""
IDENTITIES = {"pocl7": ("Portable Computing Language", "7."), "rusticl": ("rusticl", "")}


def main(stack: str) -> None:
    device = current_device()
    identity = device.identity
    (platform, _, version, *_), (wanted, major) = identity.split(" | "), IDENTITIES[stack]
    if platform != wanted or not version.startswith(major):
        sys.exit(f"Calls run on {identity}, and not on {stack}. `codegen devices` says why.")
    values = np.arange(1000, dtype=np.float32)
    np.testing.assert_array_equal(opsmith_ops.binary(values[1:], values[:-1]), values[1:] + values[:-1])
    out = np.zeros(1001, np.float32)
    opsmith_ops.binary(values, values, out=out[1:])
    np.testing.assert_array_equal(out, [0, *(2 * values)])
    array = upload(device, np.arange(4, dtype=np.int32))
    device.launch(device.program(KEEPS_A_LOAD).kernel("reverse"), 1, 4, [array.buffer])
    np.testing.assert_array_equal(array.numpy(), [3, 2, 1, 0])
    print(f"Calls on NumPy arrays work on {identity}")


if __name__ == "__main__":
    main(*sys.argv[1:])
