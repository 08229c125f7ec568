"""Options and fixtures for the whole run."""

import functools
import os
import tempfile

import pytest

from building import build_operator


def pytest_addoption(parser):
    group = parser.getgroup("opsmith tests")
    group.addoption("--large", action="store_true", help="also run the tests that need tens of GB of memory")
    group.addoption("--exhaustive", action="store_true", help="also run the cases that CI takes a share of")
    group.addoption("--gpu", action="store_true", help="also run the tests that need an NVIDIA GPU")
    group.addoption("--examples", type=int, metavar="N", help="how many random specs to draw")
    group.addoption("--spec-seed", type=int, default=0, metavar="N", help="the seed of the random specs")
    group.addoption("--reuse-cache", metavar="DIR", help="keep compiled programs here, for the next run")


def pytest_configure(config):
    config.addinivalue_line("markers", "large: needs tens of GB of memory, and runs only with --large")
    config.addinivalue_line(
        "markers", "gpu: needs an NVIDIA GPU and PyTorch for it, and runs only with --gpu"
    )
    if hasattr(config, "workerinput"):
        return  # An xdist worker inherits the cache of the run.
    cache = config.getoption("--reuse-cache")
    if cache is None:
        scratch = tempfile.TemporaryDirectory(prefix="opsmith-tests-")
        config.add_cleanup(scratch.cleanup)
        cache = scratch.name
    os.environ["OPSMITH_CACHE"] = os.path.abspath(cache)


def pytest_collection_modifyitems(config, items):
    for marker in ("large", "exhaustive", "gpu"):
        if not config.getoption(f"--{marker}"):
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.fixture(scope="session")
def make_operator(tmp_path_factory):
    """`make_operator(text, name="op")` builds a spec. The same text gives the same operator."""

    @functools.cache
    def make(text, name="op"):
        return build_operator(text, tmp_path_factory.mktemp("operator"), name)

    return make


@pytest.fixture(params=["kernel", "reference"])
def half(request):
    """Picks one half of an operator."""
    return lambda op: op if request.param == "kernel" else op.reference


@pytest.fixture
def run(half, make_operator):
    """`run(text, *inputs, **params)` calls one half of that spec's operator."""
    return lambda text, /, *inputs, **params: half(make_operator(text))(*inputs, **params)


@pytest.fixture
def through_opencl(monkeypatch):
    """For tests that look inside that back end, where an NVIDIA GPU would take the other."""
    monkeypatch.setenv("OPSMITH_BACKEND", "opencl")
