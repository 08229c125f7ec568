"""Writes docs/operators.md from the specs. Run it after changing one.

In a spec's `doc`, a paragraph that starts with one of the labels in `NOTES` goes in that label's section.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from opsmith.core.signature import Param, Tensor
from opsmith_codegen.project.build import load_all
from opsmith_codegen.reports.costs import stage_costs, total_cost
from opsmith_codegen.spec import Spec, find_specs

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "operators.md"

HEAD = """\
<!-- Generated from specs/ by scripts/document_operators.py. Do not edit. -->

# Operators

```python
import numpy as np
from opsmith_ops import softmax

y = softmax(np.ones((2, 4), np.float32), axis=1)
```

`opsmith_ops` has these {count} operators, and {derived} [gradients](gradients.md) and
[overloads](overloads.md) that are derived from them. Each has PyTorch's meaning,
and the tests compare the two. Some arguments differ:

| In PyTorch | Here |
|---|---|
| `input` | `x` |
| `dim` | `axis`. In a reduction, `axis=()` means all axes, and the default is the last one |
| `padding` | `pad_left`. `pad_right` is the same, unless it is given |
| A loss's `reduction` | One output for each form. Ask for those you need with `outputs` |

A cost below counts work in the [dims](language.md#shapes-and-dims) of the operator's spec: `N*C` is one step
for each element of a tensor of shape `N C`. A group of axes, such as `S...`, counts as its number of
elements. `codegen show NAME` prints an operator's shapes, defaults, [stages](glossary.md#kernels-and-plans)
and costs.
"""
NOTES = {
    "Cost:": (
        "Slower than the best known algorithm",
        "A derived gradient shares the weakness of its operator.",
    ),
    "Unlike PyTorch:": (
        "Differences from PyTorch",
        "- Tensors of values are floats, unless an overload takes integers.\n"
        "- A scalar has no axis.\n"
        "- The derived gradient of a `max` or `min` reduction goes wholly to the first extreme.\n\n"
        "The other differences belong to single operators:",
    ),
}


def page() -> str:
    written = {path.stem for path in find_specs(ROOT / "specs")}
    specs = {spec.name: spec for spec in load_all(ROOT / "specs")}
    shipped = [specs[name] for name in sorted(written)]
    lines = [HEAD.format(count=len(shipped), derived=len(specs) - len(shipped))]
    lines += table(("Operator", "Computes", "Cost", "`NAME_grad` gives"), [summary(spec) for spec in shipped])
    for label, (title, introduction) in NOTES.items():
        lines += ["", f"## {title}", "", introduction, "", *notes(shipped, label)]
    lines += ["", "## Calls"]
    for spec in shipped:
        lines += call(spec)
    return "\n".join(lines) + "\n"


def paragraphs(spec: Spec) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in spec.doc.split("\n\n")]


def summary(spec: Spec) -> tuple[str, ...]:
    gradient = spec.signature.gradient
    results = ", ".join(f"`{name}`" for name in gradient.results.values()) if gradient else ""
    return (
        f"[`{spec.name}`](#{spec.name})",
        paragraphs(spec)[0],
        f"`{total_cost(stage_costs(spec))}`",
        results,
    )


def notes(specs: Sequence[Spec], label: str) -> Iterator[str]:
    """One row for each note, with all the operators that have it."""
    having: dict[str, list[str]] = {}
    for spec in specs:
        for paragraph in paragraphs(spec):
            if paragraph.startswith(label):
                note = paragraph.removeprefix(label).strip()
                having.setdefault(note[0].upper() + note[1:], []).append(f"`{spec.name}`")
    return table(("Operators", "Note"), [(", ".join(names), note) for note, names in having.items()])


def call(spec: Spec) -> Iterator[str]:
    signature = spec.signature
    words = [tensor.name + ("" if tensor.default is None else "=None") for tensor in signature.inputs]
    words += ["*"] * bool(signature.params) + [with_default(param) for param in signature.params]
    text = f"{spec.name}({', '.join(words)}) -> {', '.join(signature.output_names)}"
    yield from (
        "",
        f"### {spec.name}",
        "",
        "```text",
        textwrap.fill(text, 110, subsequent_indent="    "),
        "```",
        "",
    )
    yield f"[Spec](../specs/{spec.name}.yaml). " + "; ".join(shapes(spec))
    documented = [name for name in (*signature.tensors, *signature.param_names) if spec.docs.get(name)]
    options = {param.name: ", ".join(f"`{option}`" for option in param.options) for param in signature.params}
    if documented or spec.overloads:
        yield ""
    for name in documented:
        yield f"- `{name}`: " + "; ".join(filter(None, (options.get(name), spec.docs[name])))
    for overload in spec.overloads:
        own = [with_default(p) for p in overload.signature.params if p.name not in signature.param_names]
        yield " ".join([f"- Overload `{overload.name}`:", overload.doc, *(f"It takes `{p}`." for p in own)])


def with_default(param: Param) -> str:
    return param.name if param.default is None else f"{param.name}={param.default}"


def shapes(spec: Spec) -> Iterator[str]:
    having: dict[str, list[str]] = {}
    for tensor in spec.signature.tensors.values():
        having.setdefault(shape(tensor), []).append(tensor.name)
    return (f"{', '.join(names)}: {text}" for text, names in having.items())


def shape(tensor: Tensor) -> str:
    words = [f"`{tensor.shape}`" if tensor.shape else "scalar"]
    words += [" or ".join(tensor.widths) or tensor.kind] * (tensor.kind != "float" or bool(tensor.widths))
    return " ".join(words + ["(broadcasts)"] * bool(tensor.broadcast))


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    yield f"| {' | '.join(head)} |"
    yield "|" + "---|" * len(head)
    for row in rows:
        yield f"| {' | '.join(row)} |"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
