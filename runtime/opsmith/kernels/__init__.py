"""The OpenCL headers that go before kernel files."""

from __future__ import annotations

from functools import cache
from pathlib import Path


@cache
def header(name: str) -> str:
    return (Path(__file__).parent / name).read_text("utf-8")
