"""A spec gets the same schedules and costs however it is spelt."""

from random import Random

import pytest

from interpreter import spec_of
from opsmith_codegen.reports.costs import stage_costs
from random_specs import Writer, random_case, random_sizes
from respelling import respelt


def outline(text):
    return sorted((stage.schedules, sorted(map(sorted, stage.terms))) for stage in stage_costs(spec_of(text)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["contraction", "normalisation"])
def test_products_and_norms(kind):
    changed = 0
    for rng in map(Random, range(50)):
        text = Writer(rng, random_sizes(rng)).case(kind).spec
        other = respelt(text, rng)
        assert outline(other) == outline(text), f"{text}\n{other}"
        changed += "part" in other
    assert changed > 25


@pytest.mark.slow
def test_the_whole_language():
    """A name can add a stage around `last`, within a scatter, or where a read can be out of range."""
    same = 0
    for rng in map(Random, range(100)):
        text = random_case(rng).spec
        first, second = outline(text), outline(respelt(text, rng))
        products = [[stage for stage in stages if "direct" in stage[0]] for stages in (first, second)]
        assert products[0] == products[1], text
        same += first == second
    assert same >= 97
