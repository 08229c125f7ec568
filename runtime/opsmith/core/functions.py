"""The table of the functions that a spec can call. A new function is one more record in `_TABLE`.

`float`, `int`, `size`, `flat`, `uniform` and `normal` are not here: they have types of their own.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Radius:
    """How far from the true value a kernel's may lie. See `docs/radii.md`."""

    # How the result follows its arguments: no farther than they move ("same"), never falling ("rising"),
    # monotonic on each side of zero ("corners"), or as `sin`, `erf`, `tan` or `atan2` do (the other four).
    spread: Literal["same", "rising", "corners", "wave", "bell", "branches", "angle"]
    ulps: float = 0  # as OpenCL 1.2 allows
    signed_zeros: bool = False  # whether the sign of a zero result is defined


@dataclass(frozen=True)
class Function:
    name: str
    # What each argument gets of the gradient `g` of the result `y`, in a spec's syntax. `constant(a)` says
    # whether `a` depends on params and dims alone. Empty if the result is constant between its jumps.
    derivative: tuple[str, ...]
    radius: Radius | None = None  # a formula has that of its operations, and a test is exact
    arguments: tuple[str, ...] = ("x",)
    # "float" takes and gives floats, and "number" keeps ints too. A "test" tells NaN or infinity, as a bool.
    types: Literal["float", "number", "test"] = "float"

    # Its value on the host and in references: that of a function of `np` or `math`, by default NumPy's of
    # the same name, or else of a formula. That has arithmetic and earlier functions, but no conditional.
    python: str = ""
    formula: str = ""
    # The OpenCL C that defines `<name>_f` for floats, `<name>_i` for ints, and `<name>_s` if short ints cost
    # less. Without any, it is OpenCL's function of the same name.
    opencl: Mapping[Literal["f", "i", "s"], str] = field(default_factory=dict)
    # Its value in an exported header, by default that of the formula, else of the C library's function.
    exported: str = ""

    # What rewrites may rely on.
    selects: bool = False  # the result is zero, or one of the arguments but for its sign
    power_of: float = 0  # the base, if it is an exponential
    log_of: float = 0  # the base, if it is a logarithm
    bounded: bool = False  # the result lies between -1 and 1
    # Outside these its derivative is zero in float64. They are opposites, or the second is infinite.
    sloped: tuple[float, float] = (-math.inf, math.inf)

    @property
    def source(self) -> tuple[str, str]:
        """The module and the name of what computes a function that has no formula."""
        module, name = (self.python or f"np.{self.name}").split(".")
        return module, name

    @property
    def is_elementary(self) -> bool:
        """Whether a kernel approximates it."""
        return bool(self.radius.ulps if self.radius else self.formula and not self.selects)

    @cached_property
    def compute(self) -> Callable[..., Any]:
        """The same function, for arrays."""
        module, name = self.source
        function: Callable[..., Any] = getattr({"np": np, "math": math}[module], name)
        return function if module == "np" else np.vectorize(function, otypes=[float])


def _extreme(name: str, python: str, loses: str, wins: str) -> Function:
    """A tie with a constant gives no gradient, and one with a tensor gives half."""

    def share(own: str, other: str) -> str:
        with_tensor = f"0 if {own} {loses} {other} else g * (0.5 if {own} == {other} else 1)"
        return f"(0 if {own} {loses}= {other} else g) if constant({other}) else {with_tensor}"

    return Function(
        name,
        (share("a", "b"), share("b", "a")),
        Radius("rising"),
        arguments=("a", "b"),
        types="number",
        python=python,
        opencl={
            "f": f"HELPER acc_t {name}_f(acc_t a, acc_t b) {{ return ((a {wins} b) | (a != a)) ? a : b; }}",
            "i": f"HELPER long {name}_i(long a, long b) {{ return a {wins} b ? a : b; }}",
            "s": f"HELPER long {name}_s(short_t a, short_t b) {{ return a {wins} b ? a : b; }}",
        },
        exported=f"opsmith_binary({{0}}, '{wins}', {{1}})",
        selects=True,
    )


def _activation(name: str, formula: str, slope: str, body: str, flat: int) -> Function:
    """Beyond `flat` its slope is 0 or 1 in float64. `c` is `x` within that, and keeps infinities out."""
    slope = re.sub(r"\bc\b", f"clamp(x, -{flat}, {flat})", slope)
    formula = re.sub(r"\bc\b", f"clamp(x, -{flat}, {flat})", formula)
    clamped = f"    const acc_t c = clamp_f(x, -{flat}, {flat});\n" * bool(re.search(r"\bc\b", body))
    opencl = f"HELPER acc_t {name}_f(acc_t x) {{\n{clamped}    return {body};\n}}"
    return Function(
        name, (f"g * ({slope})",), formula=formula, opencl={"f": opencl}, sloped=(-1.0 * flat, math.inf)
    )


def _angle_share(top: str) -> str:
    """The squares are scaled, so that they stay in range."""
    most = "max(abs(a), abs(b))"
    squares = f"(a / {most}) ** 2 + (b / {most}) ** 2"
    return f"0 if {most} == 0 or isinf({most}) else g * ({top} / {most} / ({squares}) / {most})"


# The argument of the sigmoid that `gelu_tanh` is, since 1 + tanh(v) is 2 * sigmoid(2 * v).
_CUBIC = "sqrt(8 / pi) * c * (1 + 0.044715 * c * c)"

_ROUND = """\
#if GPU || DOUBLE
#define round_f rint
#else
// CPU compilers vectorise this, but leave rint as a call.
// From 2^23 on, a float has no bits for a fraction.
HELPER float round_f(float x) {
    const float magnitude = as_float(as_uint(x) & 0x7fffffffu);
    const float whole = magnitude < 0x1p23f ? (magnitude + 0x1p23f) - 0x1p23f : magnitude;
    return as_float(as_uint(whole) | (as_uint(x) & 0x80000000u));
}
#endif"""

_TANH = """\
#if NVIDIA
#define tanh_f tanh
#else
// PoCL's stops one ulp short of 1, and a large factor makes much of that.
HELPER acc_t tanh_f(acc_t x) {
    const acc_t y = tanh(x);
    return x > 20 ? 1 : x < -20 ? -1 : y;
}
#endif"""

_KINDS: tuple[Literal["f", "i", "s"], ...] = ("f", "i", "s")

_TABLE = (
    Function("floor", (), Radius("rising")),
    Function("ceil", (), Radius("rising")),
    Function(
        "round",
        (),
        Radius("rising"),
        python="np.rint",
        opencl={"f": _ROUND},
        exported="opsmith_apply(rint, {0})",
    ),
    Function("sqrt", ("0.5 * g / y",), Radius("rising", 3, signed_zeros=True)),
    Function("rsqrt", ("-0.5 * g * y / x",), formula="1 / sqrt(x)"),
    Function(
        "exp", ("g * y",), Radius("rising", 3, signed_zeros=True), power_of=math.e, sloped=(-746.0, math.inf)
    ),
    Function(
        "exp2",
        ("log(2) * g * y",),
        Radius("rising", 3, signed_zeros=True),
        power_of=2,
        sloped=(-1076.0, math.inf),
    ),
    Function("expm1", ("g * exp(x)",), Radius("rising", 3)),
    Function("log", ("g / x",), Radius("rising", 3), log_of=math.e),
    Function("log2", ("g / log(2) / x",), Radius("rising", 3), log_of=2),
    Function("log10", ("g / log(10) / x",), Radius("rising", 3), log_of=10),
    Function("log1p", ("g / (1 + x)",), Radius("rising", 2)),
    Function("sin", ("g * cos(x)",), Radius("wave", 4), bounded=True),
    Function("cos", ("-1 * g * sin(x)",), Radius("wave", 4), bounded=True),
    Function("tan", ("g * (1 + y ** 2)",), Radius("branches", 5)),
    Function(
        "atan2",
        (_angle_share("b"), _angle_share("-a")),
        Radius("angle", 6),
        arguments=("a", "b"),
        python="np.arctan2",
        exported="opsmith_binary({0}, 'a', {1})",
    ),
    Function(
        "tanh",
        ("g * (1 - y ** 2)",),
        Radius("rising", 5),
        opencl={"f": _TANH},
        bounded=True,
        sloped=(-20.0, 20.0),
    ),
    Function(
        "sigmoid",
        ("g * y * (1 - y)",),
        formula="1 / (1 + exp(-x))",
        opencl={"f": "#define sigmoid_f(x) (1 / (1 + exp(-(x))))"},
        bounded=True,
        sloped=(-746.0, 746.0),
    ),
    Function(
        "erf",
        ("2 / sqrt(pi) * g * exp(-x ** 2)",),
        Radius("bell", 16),
        python="math.erf",
        bounded=True,
        sloped=(-28.0, 28.0),
    ),
    Function(
        "erfc",
        ("-2 / sqrt(pi) * g * exp(-x ** 2)",),
        Radius("bell", 16),
        python="math.erfc",
        sloped=(-28.0, 28.0),
    ),
    Function(
        "abs",
        ("0 if x == 0 else g * sign(x)",),
        Radius("same", signed_zeros=True),
        types="number",
        opencl={
            "f": "#define abs_f fabs",
            "i": "HELPER long abs_i(long x) { return x < 0 ? -x : x; }",
            "s": "HELPER long abs_s(short_t x) { return x < 0 ? -x : x; }",
        },
        exported="opsmith_abs({0})",
        selects=True,
    ),
    Function(
        "sign",
        (),
        Radius("rising"),
        types="number",
        opencl={
            "f": "HELPER acc_t sign_f(acc_t x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }",
            "i": "HELPER long sign_i(long x) { return (x > 0) - (x < 0); }",
        },
        exported="opsmith_sign({0})",
        bounded=True,
    ),
    Function("isnan", (), types="test", exported='opsmith_compare({0}, "?", opsmith_real(0))'),
    Function(
        "isinf", (), types="test", exported='opsmith_compare(opsmith_abs({0}), "=", opsmith_real(INFINITY))'
    ),
    _extreme("max", "np.maximum", "<", ">"),
    _extreme("min", "np.minimum", ">", "<"),
    Function(
        "relu",
        ("0 if x <= 0 else g",),
        types="number",
        formula="max(x, 0)",
        opencl={kind: f"#define relu_{kind}(x) max_{kind}(x, 0)" for kind in _KINDS},
        selects=True,
    ),
    Function(
        "clamp",
        (
            "g if low <= x and x <= high else 0",
            "g if x < low and low < high else 0",
            "g if x > high or high < low else 0",
        ),
        arguments=("x", "low", "high"),
        types="number",
        formula="min(max(x, low), high)",
        opencl={k: f"#define clamp_{k}(x, low, high) min_{k}(max_{k}(x, low), high)" for k in _KINDS},
        selects=True,
    ),
    _activation(
        "softplus", "relu(x) + log1p(exp(-abs(x)))", "sigmoid(x)", "relu_f(x) + log1p(exp(-fabs(x)))", 746
    ),
    _activation(
        "silu",
        "max(x, -760) * sigmoid(x)",
        "sigmoid(x) * (1 + c * (1 - sigmoid(x)))",
        "max_f(x, -760) * sigmoid_f(x)",
        760,
    ),
    _activation(
        "mish",
        "max(x, -760) * tanh(softplus(x))",
        "tanh(softplus(x)) + c * sigmoid(x) * (1 - tanh(softplus(x)) ** 2)",
        "max_f(x, -760) * tanh_f(softplus_f(x))",
        760,
    ),
    _activation(
        "gelu",
        "0.5 * max(x, -40) * (1 + erf(x * sqrt(0.5)))",
        "0.5 * (1 + erf(x * sqrt(0.5))) + c * exp(-0.5 * c * c) * sqrt(0.5 / pi)",
        f"REAL(0.5) * max_f(x, -40) * (1 + erf(x * REAL({math.sqrt(0.5)})))",
        40,
    ),
    _activation(
        "gelu_tanh",
        f"max(x, -30) * sigmoid({_CUBIC})",
        f"sigmoid({_CUBIC}) * (1 + (1 - sigmoid({_CUBIC})) * sqrt(8 / pi) * c * (1 + 0.134145 * c * c))",
        f"max_f(x, -30) * sigmoid_f(REAL({math.sqrt(8 / math.pi)}) * c * (1 + REAL(0.044715) * c * c))",
        30,
    ),
)
FUNCTIONS = {function.name: function for function in _TABLE}
SELECTING = frozenset(function.name for function in _TABLE if function.selects)
