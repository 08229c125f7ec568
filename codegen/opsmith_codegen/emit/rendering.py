"""The Jinja environment."""

from __future__ import annotations

from functools import cache
from typing import Any

import jinja2


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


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
            lines.append("    " * (depth + continued) + line)
        elif lines and lines[-1] and not lines[-1].endswith("{"):
            lines.append("")
        depth += code.endswith("{")
    return "\n".join(lines).replace("\n\n}", "\n}").rstrip() + "\n"
