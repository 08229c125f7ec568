"""Launches through OpenCL. No other folder imports pyopencl."""
