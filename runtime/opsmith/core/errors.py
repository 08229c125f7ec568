"""The exceptions and warnings that users can meet."""


class ArgumentError(ValueError):
    """A call's arguments do not fit the operator."""


class VerificationError(RuntimeError):
    """A kernel disagrees with its reference."""


class DeviceError(RuntimeError):
    """No device works, or the device cannot do what a call needs."""


class InconclusiveWarning(RuntimeWarning):
    """A result is returned although its verification could neither pass nor fail it."""
