"""The ways to compile and launch kernels."""
