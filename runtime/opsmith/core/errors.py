"""The exceptions and warnings that users can meet."""


class ArgumentError(ValueError):
    """A call's arguments do not fit the operator."""


class VerificationError(RuntimeError):
    """A kernel disagrees with its reference."""


class DeviceError(RuntimeError):
    """No device works, or the device cannot do what a call needs."""


class GroupTooLarge(DeviceError):
    """A compiled kernel allows work-groups of only `most` items, fewer than it was planned for."""

    def __init__(self, message: str, most: int = 1) -> None:
        super().__init__(message)
        self.most = most


class InconclusiveWarning(RuntimeWarning):
    """A result is returned although its verification could neither pass nor fail it."""
