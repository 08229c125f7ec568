"""The suites raise no false alarm on PyTorch's own functions, and catch plausible wrong ones.

With `--exhaustive` these give the figures in docs/other-kernels.md. OPSMITH_SUITE=default gives the right
functions more cases.
"""

import functools
import os
import re

import pytest

import opsmith_ops as ops
from opsmith import assert_matches
from opsmith.against.function import Function
from opsmith.against.options import Options
from opsmith.against.suite import Suite
from other_kernels import pytorch_cpu, wrong
from sampling import one_in

pytestmark = pytest.mark.slow

LEVEL = os.environ.get("OPSMITH_SUITE") or "quick"


@pytest.mark.parametrize("name", one_in(4, pytorch_cpu.NAMES))
def test_pytorch_fails_only_where_it_differs(name):
    rounding = ["16-bit"] * (name in pytorch_cpu.ROUND_TO_16_BITS)
    options = Options.of("cpu", rounding=rounding, finite=name in pytorch_cpu.FINITE_ONLY)
    with Function(f"{pytorch_cpu.__file__}:{name}", options) as function:
        suite = Suite(getattr(ops, name), function, LEVEL)
        alike = [
            test for test in suite.tests if not re.fullmatch(pytorch_cpu.DIFFERENCES.get(name, ""), test)
        ]
        if not alike:
            assert any(suite.run(test).failure for test in suite.tests)
            return
        tallies = {test: suite.run(test) for test in alike}
    for test, tally in tallies.items():
        assert not tally.failure, f"{test}: {tally.failure}"
    passed = sum(tally.passed for tally in tallies.values())
    print(f"{name}: {passed} cases passed")
    assert passed > 25


@pytest.mark.parametrize("function", wrong.FAULTS, ids=lambda function: function.__name__)
def test_the_versions_without_a_fault_pass(function):
    assert "cases passed" in assert_matches(getattr(ops, function.__name__), function, level=LEVEL)


@pytest.mark.parametrize(
    ("function", "fault"),
    [(function, fault) for function, faults in wrong.FAULTS.items() for fault in faults.split()],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_each_fault_is_caught(function, fault):
    with pytest.raises(AssertionError, match=r"wrong in|was changed|or a finer type"):
        assert_matches(
            getattr(ops, function.__name__), functools.partial(function, fault=fault), level="default"
        )
