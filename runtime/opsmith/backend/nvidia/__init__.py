"""What NVIDIA's GPUs have beyond OpenCL C: PTX and tensor cores."""
