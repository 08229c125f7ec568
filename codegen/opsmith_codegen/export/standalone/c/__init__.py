"""OpenCL C as a typed tree: how it is read, and how it is printed."""
