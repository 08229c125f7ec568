"""Names, strings and comments that are safe in both C and C++."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable

from opsmith.core.model import symbol

# Keywords, and the lower-case macros that compilers and standard headers have.
_TAKEN = frozenset(
    """alignas alignof and_eq asm auto bitand bitor bool case catch char char16_t char32_t char8_t co_await
    co_return co_yield compl complex concept const const_cast consteval constexpr constinit decltype default
    delete do double dynamic_cast enum errno explicit export extern false far float friend goto i386 imaginary
    inline int int64_t linux long math_errhandling mutable namespace near new noexcept noreturn not_eq nullptr
    operator or_eq private protected public register reinterpret_cast requires restrict short signed sizeof
    small static static_assert static_cast stderr stdin stdout struct switch template this thread_local throw
    true typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t xor xor_eq
    cl_mem opsmith_tensor""".split()  # noqa: SIM905
)
_COMPILERS_OWN = re.compile(r"_[_A-Z]")

# C99 promises string literals of 4095 bytes.
_PIECE = 1000


def field_names(names: Iterable[str]) -> dict[str, str]:
    names = list(names)
    fields: dict[str, str] = {}
    for name in names:
        field = "user" * bool(_COMPILERS_OWN.match(name)) + symbol(name)
        while field in _TAKEN or (field != name and field in (*names, *fields.values())):
            field += "_"
        fields[name] = field
    return fields


def string(text: str) -> str:
    """A literal. Text that is too long for one, as only a message can be, is cut short."""
    return _literal(text.encode()[:_PIECE])


def pieces(text: str) -> list[str]:
    """Literals that give the text when they are joined: one for each line."""
    lines = text.encode().splitlines(keepends=True)
    return [_literal(line[at : at + _PIECE]) for line in lines for at in range(0, len(line), _PIECE)]


def _literal(data: bytes) -> str:
    escapes = {'"': '\\"', "\\": "\\\\", "\n": "\\n"}
    text = "".join(escapes.get(chr(b), chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in data)
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", text) + '"'  # Two question marks may start a trigraph.


def remark(text: str) -> str:
    """Text that can follow `//`: one line, which does not continue on the next."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return re.sub(r"(?<=\?)\?", " ?", printable).rstrip("\\ ")


def comment(text: str) -> str:
    return "\n".join(f"// {remark(line)}" for line in textwrap.wrap(text, 107))
