"""A reference that says which of the spec's statements it is in."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any

from opsmith.core.reference import Reference
from opsmith.execute.generated import Generated

from .radii import sums
from .radii.dispatch import Traced
from .states import store_step

_COMMENT = "    # "  # In the function of a reference, one such line quotes each statement.
_LEAVE = "    like.leave(_variables())"


@dataclass(frozen=True)
class Statements:
    function: Reference  # calls `like.enter` with the number of each statement, from 1, and then `like.leave`
    texts: tuple[str, ...]


def _regrouped(total: Any, *factors: Any) -> Any:
    if not isinstance(total, Traced):
        return total
    return Traced(sums.regrouped(total.ball, [total.lift(factor) for factor in factors]))


@functools.lru_cache(64)
def _announcing(source: str) -> Statements:
    head, start, body = source.partition("\ndef reference(")
    lines, texts = body.split("\n"), []
    for at, line in enumerate(lines):
        if line.startswith(_COMMENT):
            texts.append(line.removeprefix(_COMMENT))
            lines[at] = f"    like.enter({len(texts)})"
    lines.insert(next(at for at, line in enumerate(lines) if line.startswith("    return ")), _LEAVE)
    names: dict[str, Any] = {}
    exec(compile(head + start + "\n".join(lines), "reference.py", "exec"), names)
    names |= {"store_step": store_step, "regrouped": _regrouped, "_variables": locals}
    return Statements(names["reference"], tuple(texts))


def statements_of(op: Generated) -> Statements:
    return _announcing(op.reference_source)


def centred_means(op: Generated) -> frozenset[int]:
    """The statements that are a centred mean, and have no other reduction."""
    reductions = Counter(v.text for v in op.definition.values.values() if v.level == "reduction")
    means = (mean for stage in op.definition.stages for mean in stage.centred)
    texts = {mean.text for mean in means if assigned(mean.text) == mean.name and reductions[mean.text] == 1}
    return frozenset(number for number, text in enumerate(statements_of(op).texts, 1) if text in texts)


def assigned(text: str) -> str:
    """The name on the left side of a statement. A part that lowering takes out keeps the whole text."""
    return text.partition("=")[0].partition("[")[0].strip()


def located(op: Generated, text: str) -> str:
    """A statement, after its file and line."""
    path = op.folder / "spec.yaml"
    lines = [value.line for value in op.definition.values.values() if value.text == text]
    if not lines:  # The kernels compute it where it is read, so the description does not have it.
        left = text.partition("=")[0].replace(" ", "") + "="
        written = path.read_text("utf-8").split("\n")
        lines = [n for n, line in enumerate(written, 1) if line.replace(" ", "").startswith(left)]
    return f"{path}:{lines[0]}: {text}" if lines else f"{path}: {text}"
