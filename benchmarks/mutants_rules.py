"""General rules that plant one fault in OpenCL text. They know C and the kernels' idioms, and no operator."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_NAME = r"(?<![\w.#>])[A-Za-z_]\w*(?![\w(.\[#])"
# Rounds to the 11 significant bits of a half, and keeps the range of a float.
_HALF = r"as_float((as_uint((float)({})) + 0x1000u) & 0xffffe000u)"
_PAST_THE_END = r"\1_AT(ROWS - 1, COLS ? COLS - 1 : 0) + 1"
_STORE = r"\b(?:PUT|STORE|STORE_CROSS_PARTIALS|SET_LANE|DELIVER)\([^;]*\);"

# For each kind of fault, patterns and what a match becomes.
RULES: dict[str, list[tuple[str, str | Callable[[re.Match[str]], str]]]] = {
    "bound off by one": [(" < ", " <= "), (" <= ", " < "), (" > ", " >= "), (" >= ", " > ")],
    "dropped tail": [
        (r" < (\w+(?:\(\w+\))?(?: \* \w+)?)(?=[;)]| &&)", r" + 1 < \1"),
        (r" >= (\w+)\) return", r" + 1 >= \1) return"),
        (r"\bFOR_LANES (?=\{|\w*TALLY)", "FOR_LANES if (whole) "),
        (r"\bFOR_BLOCKS (?=\{|FOR_)", "FOR_BLOCKS if (block == 0) "),
    ],
    "swapped operands": [
        (rf"({_NAME}) ([-/%]) ({_NAME})", r"\3 \2 \1"),
        (r"\? ([^?:;]+) : ([\w.]+(?:\([\w., ]*\))?)(?=\)?;)", r"? \2 : \1"),
    ],
    "swapped strides": [
        (r"\b(\w*(?:AT|at))\((row[^,()]*), ((?:col|COL)[^,()]*)\)", r"\1(\3, \2)"),
        (r"_STEP([12])\(0\)", lambda found: f"_STEP{int(found[1]) - 1}(0)"),
        (r"(?<=[*/%] )TEAM\b", "TEAMS"),
        (r"(?<=[*/%] )PARTS\b", "ROWS"),
        (r"(?<!define )\bGET\((\w+)\)", r"READ(\1_BUFFER, \1_AT(col, row))"),
    ],
    "changed operator": [
        (r" \+ ", " - "),
        (" - ", " + "),
        (r" \* ", " + "),
        (" / ", " * "),
        (" % ", " / "),
        (" && ", " || "),
        (r" \|\| ", " && "),
        (" == ", " != "),
        (r" \+= ", " = "),
        (r"\brsqrt\(", "sqrt("),
        (r"\bmax_f\(", "min_f("),
    ],
    "changed constant": [
        (r"(?<![\w.])(?<!_id\()(\d+)(?![\w.])", lambda found: str(int(found[1]) + 1)),
        (r"REAL\((\d+)\.0\)", lambda found: f"REAL({int(found[1]) + 1}.0)"),
    ],
    "one part in 10,000": [
        (r"(const acc_t \w+ = )([^;,]*(?:\([^;]*\))?[^;,]*);", r"\1(\2) * REAL(1.0001);"),
        (r"(return \w+_f_of\()([^;]*)\);", r"\1(\2) * REAL(1.0001));"),
        (r"(return )(?!\w+_of\()([^;]*[a-z]_\b[^;]*);", r"\1(\2) * REAL(1.0001);"),
    ],
    "N - 1 for N": [
        (r" / (\w+_size_ARG|state\.\w+)", r" / (\1 - 1)"),
        (r"\ba\.count \* ", "(a.count - 1) * "),
    ],
    "half-precision accumulator": [
        (r"(const acc_t \w+ = )(\w+_result\(\w+\))", r"\1" + _HALF.format(r"\2")),
        (
            r"\bTALLY\(sum_f, (\w+), .*\);",
            r"\g<0> \1_tallies[lane % TALLIES] = " + _HALF.format(r"\1_tallies[lane % TALLIES]") + ";",
        ),
        (r"\bADD\(sum_f, (\w+), .*\);", r"\g<0> \1_state = " + _HALF.format(r"\1_state") + ";"),
        (r"\ba\.(sum|squares) \+ b\.\1", _HALF.format(r"\g<0>")),
        (r"( sum_f_merge\(.* return )(a \+ b)", r"\1" + _HALF.format(r"\2")),
        (r"\btotals->lanes\[lane\](?=\);)", _HALF.format(r"\g<0>")),
    ],
    "skipped store": [
        (_STORE, ";"),
        (r"\b(?:PUT|STORE)\([^;]*\);", r"{ if (row != ROWS - 1) \g<0> }"),
        (r"(?<=  )\w+(?:\([\w, ]*\))?\[[^;=]*\] = [^;]*;", ";"),
    ],
    "removed barrier": [(r"\bbarrier\(\w+\)", "(void)0")],
    "write past the end": [
        (
            r"\b(?:PUT|STORE)\((\w+)[^;]*\);",
            r"{ \g<0> if (\1_MODE != UNUSED && row == ROWS - 1) \1_BUFFER[" + _PAST_THE_END + "] = 0; }",
        ),
        (r"\bif \([^;]*\) return;", ""),
        (r"(const bool (?:active|real) = )(?!true)[^;,]*", r"\1true"),
    ],
}

_NOT_CODE = re.compile(r"\s*(//|#(?!define)|typedef|enum|$)")


@dataclass(frozen=True)
class Mutant:
    operator: str
    file: str  # a kernel file of the operator, or a header of the runtime
    line: int  # from 0
    rule: str
    before: str
    after: str
    key: str  # stays the same while other lines of the file change

    def apply(self, text: str) -> str:
        lines = text.split("\n")
        assert lines[self.line] == self.before
        return "\n".join([*lines[: self.line], self.after, *lines[self.line + 1 :]])

    def __str__(self) -> str:
        where = f"{self.operator}, {self.file}:{self.line + 1}, {self.rule}"
        return f"{self.key}  {where}\n  - {self.before.strip()}\n  + {self.after.strip()}"


def mutants_of(operator: str, file: str, text: str) -> Iterator[Mutant]:
    """Every fault that the rules can plant in one file."""
    repeats: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n")):
        repeats[line] += 1
        if _NOT_CODE.match(line):
            continue
        for rule, patterns in RULES.items():
            for pattern, replacement in patterns:
                for found in re.finditer(pattern, line.partition("//")[0]):
                    new = replacement(found) if callable(replacement) else found.expand(replacement)
                    after = line[: found.start()] + new + line[found.end() :]
                    identity = f"{operator} {file} {repeats[line]} {line} {after}"
                    key = hashlib.sha256(identity.encode()).hexdigest()[:8]
                    if after != line:
                        yield Mutant(operator, file, number, rule, line, after, key)
