"""What each stage of a spec costs, in terms of its dims."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from opsmith.core.signature import Signature
from opsmith.plan.schedules.streams.shape import MOST_INNER
from opsmith.verify.statements import assigned
from opsmith_codegen.emit.opencl import render_stage
from opsmith_codegen.lower import Stage, lower, lower_both
from opsmith_codegen.lower.loops import stage_nests
from opsmith_codegen.spec import Spec

from .cliffs import Cliff, cliffs

__all__ = ["StageCost", "stage_costs", "streaming", "total_cost"]

Term = tuple[str, ...]


@dataclass(frozen=True)
class StageCost:
    name: str  # as in the names of its kernel files
    statements: tuple[str, ...]  # as the spec has them
    values: tuple[str, ...]  # what it computes, hoisted reductions included
    schedules: tuple[str, ...]  # those that the planner picks from
    terms: tuple[Term, ...]  # the work is the sum of these products of dims
    superlinear: bool  # whether some term is larger than every input and output
    cliffs: tuple[Cliff, ...]

    @property
    def cost(self) -> str:
        """Such as `T*D + V*D`. A group counts as its number of elements."""
        return _formula(self.terms)


def stage_costs(spec: Spec) -> list[StageCost]:
    stages = lower(spec)
    found = cliffs(stages, spec.signature)
    return [_stage_cost(f"stage{at}", stage, spec.signature, found) for at, stage in enumerate(stages, 1)]


def streaming(spec: Spec) -> list[str]:
    """Sentences on what a call can do without storing, or on why it cannot."""
    found = lower_both(spec)[1]
    if not found:
        return []
    notes = []
    if found.stages:
        hidden = dict.fromkeys(
            assigned(each.text) for each in found.virtual if each.name == assigned(each.text)
        )
        notes.append(f"It streams: {', '.join(hidden) or 'its product'} need not be stored.")
    for number, stage in enumerate(found.stages, 1):
        if stream := stage.stream:
            names, cols = (
                ", ".join(each) for each in ((s.name for s in stage.statements), (i.dim for i in stage.cols))
            )
            notes.append(f"streamed{number} takes {names} in one pass over {cols}.")
            notes[-1] += " It skips hidden tiles." * bool(stream.visible)
            wide = [
                f.consumer.statement for f in stream.folds if f.consumer.operand and not f.consumer.narrow
            ]
            notes += [
                f"Line {each.line}. In 16 bits its weights stay in float32, which is several times slower.\n"
                "  fix: give the weights a statement of their own, and list it under `narrow`"
                for each in wide
            ]
    if found.stages:
        otherwise = "a slice at a time" if found.sliced else "whole"
        notes.append(
            f"Where a line of an operand has over {MOST_INNER} elements, the product is stored {otherwise}."
        )
    return notes + [
        f"Line {each.line}. This does not stream: {cause}." for each, cause in found.obstacles if cause
    ]


def total_cost(stages: Iterable[StageCost]) -> str:
    """The cost of all these stages, as one formula."""
    return _formula(_largest(term for stage in stages for term in stage.terms))


def _stage_cost(name: str, stage: Stage, signature: Signature, found: Iterable[Cliff]) -> StageCost:
    values = tuple(statement.name for statement in stage.statements)
    described, _ = render_stage(name, stage, signature, shared=values, optional={}, banner="")
    terms = _largest(stage_nests(stage, signature))
    shapes = [_sizes(tensor.dims, signature) for tensor in signature.tensors.values()]
    return StageCost(
        name,
        tuple(dict.fromkeys(statement.text for statement in stage.statements)),
        values,
        tuple(described.schedules),
        terms,
        any(not any(_sizes(term, signature) <= shape for shape in shapes) for term in terms),
        tuple(cliff for cliff in found if cliff.stage == name),
    )


def _sizes(dims: Term, signature: Signature) -> Counter[str]:
    return Counter(map(signature.origin, dims))


def _largest(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Drops each term that divides another."""
    kept: list[Term] = []
    for term in sorted(terms, key=len, reverse=True):
        if not any(Counter(term) <= Counter(other) for other in kept):
            kept.append(term)
    return tuple(kept)


def _formula(terms: Iterable[Term]) -> str:
    return " + ".join("*".join(term) or "1" for term in terms) or "1"
