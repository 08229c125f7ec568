"""The types of OpenCL C, and its rules for mixing them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Void:
    name: str = "void"


@dataclass(frozen=True)
class Integer:
    name: str
    bits: int
    signed: bool

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def most(self) -> int:
        return (1 << self.bits - self.signed) - 1


@dataclass(frozen=True)
class Float:
    name: str
    bits: int


@dataclass(frozen=True)
class Vector:
    name: str
    of: Integer | Float
    length: int


@dataclass(frozen=True)
class Pointer:
    to: Type
    qualifiers: frozenset[str] = frozenset()  # of what it points to


@dataclass(frozen=True)
class Array:
    of: Type
    length: int


@dataclass(frozen=True)
class Record:
    name: str
    keyword: str  # struct or union
    fields: tuple[tuple[str, Type], ...]
    alignment: int = 0


@dataclass(frozen=True)
class Aligned:
    """A typedef that gives a number or a vector an alignment other than its own."""

    name: str
    of: Type
    alignment: int


Type = Void | Integer | Float | Vector | Pointer | Array | Record | Aligned

VOID = Void()
BOOL = Integer("bool", 1, signed=False)
INT, UINT = Integer("int", 32, signed=True), Integer("uint", 32, signed=False)
LONG, ULONG = Integer("long", 64, signed=True), Integer("ulong", 64, signed=False)
SIZE = Integer("size_t", 64, signed=False)
FLOAT, DOUBLE = Float("float", 32), Float("double", 64)

_NUMBERS: list[Integer | Float] = [
    *(Integer(name, bits, signed=True) for name, bits in (("char", 8), ("short", 16))),
    *(Integer(name, bits, signed=False) for name, bits in (("uchar", 8), ("ushort", 16))),
    *(INT, UINT, LONG, ULONG, Float("half", 16), FLOAT, DOUBLE),
]
_VECTORS = [Vector(f"{of.name}{length}", of, length) for of in _NUMBERS for length in (2, 4, 8, 16)]
BUILT_IN: dict[str, Type] = {each.name: each for each in (VOID, BOOL, SIZE, *_NUMBERS, *_VECTORS)}


def plain(type: Type) -> Type:
    """The type of the value that is read from an object of this type."""
    return type.of if isinstance(type, Aligned) else type


def promoted(type: Type) -> Type:
    return INT if isinstance(type, Integer) and type.bits < 32 else type


def common(a: Type, b: Type) -> Type:
    """The type in which an operator takes two operands: C's usual arithmetic conversions."""
    return max(promoted(a), promoted(b), key=_rank)


def _rank(type: Type) -> tuple[int, ...]:
    match type:
        case Integer():
            return 0, type.bits, not type.signed, type != SIZE
        case Float():
            return 1, type.bits
    return (2,)


def is_floating(type: Type) -> bool:
    return isinstance(type.of if isinstance(type, Vector) else type, Float)


def size_of(type: Type) -> int:
    match type:
        case Integer() | Float():
            return max(type.bits // 8, 1)
        case Vector() | Array():
            return type.length * size_of(type.of)
        case Aligned():
            return size_of(type.of)
        case Record():
            end = 0
            for _, field in type.fields:
                start = _rounded_up(end, alignment_of(field)) if type.keyword == "struct" else 0
                end = max(end, start + size_of(field))
            return _rounded_up(end, alignment_of(type))
    raise NotImplementedError("the size of a pointer")


def alignment_of(type: Type) -> int:
    match type:
        case Array():
            return alignment_of(type.of)
        case Aligned():
            return type.alignment
        case Record():
            return max(type.alignment, *(alignment_of(field) for _, field in type.fields))
    return size_of(type)


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
