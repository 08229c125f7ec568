"""Generated operators as PyTorch custom operators. Nothing else in opsmith imports PyTorch."""

try:
    from .registration import HostCopyWarning
    from .wrapping import TorchOperator, wrap
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError("opsmith.torch needs PyTorch: pip install torch", name="torch") from None

__all__ = ["HostCopyWarning", "TorchOperator", "wrap"]
