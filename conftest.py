"""Picks the level of each generated suite, so that a run stays short as operators multiply."""

import os

import pytest

# These get their default suites, and any other operator its quick one. OPSMITH_SUITE overrides both.
FULL_SUITES = {
    "bias_backward",
    "bias_forward",
    "conv_backward_data",
    "group_norm",
    "layer_norm",
    "layer_norm_backward",
    "prelu_backward",
}


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A suite reads its level when its module is imported."""
    folder = collector.path.parent
    generated = isinstance(collector, pytest.Module) and folder.parent.name == "opsmith_ops"
    with pytest.MonkeyPatch.context() as patch:
        if generated and folder.name not in FULL_SUITES and not os.environ.get("OPSMITH_SUITE"):
            patch.setenv("OPSMITH_SUITE", "quick")
        return (yield)
