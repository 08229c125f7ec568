"""Turns specs into packages of operators. Its interface is the `codegen` command."""

__all__: list[str] = []
