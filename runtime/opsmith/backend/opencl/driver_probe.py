"""A script that builds and runs one kernel on one device, and exits with 0 if the result is right.

It prints the largest work-group that the driver allows this small kernel, and so any kernel.

A CPU runtime that lacks a linker or does not know the processor can abort its process, and a GPU's driver
can hang. So `drivers` runs this in a process of its own, as `driver_probe.py PLATFORM_VERSION DEVICE_NAME`.
"""

import sys

SOURCE = """
__kernel void roots(__global float *x) {
    x[get_global_id(0)] = sqrt(x[get_global_id(0)]);
}
"""


def main(platform_version: str, device_name: str) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    import numpy as np
    import pyopencl as cl

    platforms = [platform for platform in cl.get_platforms() if platform.version == platform_version]
    devices = [each for platform in platforms for each in platform.get_devices() if each.name == device_name]
    if not devices:
        sys.exit("a new process does not find this device")
    context = cl.Context(devices[:1])
    queue = cl.CommandQueue(context)
    try:
        program = cl.Program(context, SOURCE).build()
    except cl.Error as error:
        sys.exit(str(error))

    expected = np.arange(16, dtype=np.float32)
    values = expected**2
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    kernel = cl.Kernel(program, "roots")
    kernel(queue, values.shape, (1,), buffer).wait()
    cl.enqueue_copy(queue, values, buffer)
    if not np.allclose(values, expected):
        sys.exit("the test kernel gave a wrong result")
    print(kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, devices[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
