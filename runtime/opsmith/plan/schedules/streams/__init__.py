"""The schedules of a stream. `kernels/stream.h` explains what they share."""
