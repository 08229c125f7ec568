"""The Jinja environment."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import jinja2

_WIDTH = 120
# Where a long line may break: after a comma, and before the parts of a conditional.
_BREAKS = re.compile(r"(?<=,) | (?=[?:] )")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["drawing"] = _drawing
    return environment


def _drawing(body: str) -> str:
    """The body of a function, which may draw random numbers."""
    return "KEEP_LAST_DRAW;\n" * ("last_draw" in body) + body.strip()


def render(template: str, **context: Any) -> str:
    text = _environment().get_template(template).render(**context)
    return _indented(text) if template.endswith(".cl.j2") else text


def _indented(source: str) -> str:
    """Lays C out by its braces, so that the templates' macros need not know how deep they stand."""
    lines: list[str] = []
    depth = 0
    for raw in source.split("\n"):
        line = raw.strip()
        continued = bool(lines) and lines[-1].endswith("\\")
        code = "" if line.startswith("//") else line
        depth -= code.startswith("}")
        if line.startswith("#"):
            lines.append(line)
        elif line:
            lines += _wrapped(line, "    " * (depth + continued))
        elif lines and lines[-1] and not lines[-1].endswith("{"):
            lines.append("")
        depth += code.endswith("{")
    return "\n".join(lines).replace("\n\n}", "\n}").rstrip() + "\n"


def _wrapped(line: str, indent: str) -> list[str]:
    if "//" in line or line.endswith("\\"):
        return [indent + line]
    first, *parts = _BREAKS.split(line)
    lines = [indent + first]
    for part in parts:
        if len(lines[-1]) + 1 + len(part) <= _WIDTH:
            lines[-1] += f" {part}"
        else:
            lines.append(f"{indent}        {part}")
    return lines
