"""Picks the level of each generated suite, and which are slow, so that runs stay short."""

import os

import pytest

from sampling import EXHAUSTIVE_SUITES

# These get their default suites, and any other operator its quick one. OPSMITH_SUITE overrides both.
FULL_SUITES = {"bias_forward", "conv_backward_data", "group_norm"}
FULL_IF_EXHAUSTIVE = {"bias_backward", "layer_norm", "layer_norm_backward", "prelu_backward"}

# Between them these have the schedules of most operators. The other operators' suites are marked as slow.
FAST_SUITES = {"bias_forward", "bmm", "cumsum", "embedding_grad", "softmax"}


def operator_of(path):
    return path.parent.name if path.parent.parent.name == "opsmith_ops" else None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A suite reads its level when its module is imported."""
    operator = isinstance(collector, pytest.Module) and operator_of(collector.path)
    full = FULL_SUITES | (FULL_IF_EXHAUSTIVE if collector.config.getoption("exhaustive", False) else set())
    with pytest.MonkeyPatch.context() as patch:
        if operator and operator not in full and not os.environ.get("OPSMITH_SUITE"):
            patch.setenv("OPSMITH_SUITE", "quick")
        return (yield)


def pytest_itemcollected(item):
    if operator_of(item.path) not in (None, *FAST_SUITES):
        item.add_marker(pytest.mark.slow)
    if operator_of(item.path) in EXHAUSTIVE_SUITES:
        item.add_marker(pytest.mark.exhaustive)
