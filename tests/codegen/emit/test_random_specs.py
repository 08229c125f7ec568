"""Kernels against references on random specs. `--examples` and `--spec-seed` give more, and others."""

import re
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from building import build_operator
from opsmith.plan.policy import forced
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec.typecheck import ARITY, REDUCTIONS
from random_specs import random_case

EXAMPLES = 100
SHARDS = 2  # so that two workers can share them


def outcome(case):
    """The verdict and the plan. Where the reference reads out of range, the kernel must say so too."""
    with tempfile.TemporaryDirectory() as folder, forced(case.policy):
        op = build_operator(case.spec, Path(folder))
        arguments = case.arguments()
        try:
            op.reference(**arguments)
        except IndexError:
            with pytest.raises(IndexError):
                op(**arguments)
            return "out of range", ""
        report = op.verify(**arguments)
    assert report.verdict != "fail", str(report)
    return report.verdict, report.plan


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.slow
def test_kernels_agree_with_references(shard, pytestconfig, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")
    outcomes, plans = Counter(), []

    @seed(pytestconfig.getoption("--spec-seed") * SHARDS + shard)
    @settings(
        max_examples=max((pytestconfig.getoption("--examples") or EXAMPLES) // SHARDS, 1),
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms().map(random_case))
    def agree(case):
        verdict, plan = outcome(case)
        outcomes[verdict] += 1
        plans.append(plan)

    agree()
    assert outcomes["inconclusive"] <= outcomes.total() // 10, outcomes
    assert outcomes["pass"] >= outcomes.total() * 2 // 3, outcomes
    fast = [
        plan for plan in plans if re.search(r": (row|split|column|contraction|direct|scan|scatter) ", plan)
    ]
    assert len(fast) >= len(plans) // 4, plans


def test_random_specs_are_legal_and_use_the_whole_language(tmp_path):
    texts = [random_case(Random(number)).spec for number in range(2000)]
    for text in texts[:200]:
        (tmp_path / "op.yaml").write_text(text)
        load_spec(tmp_path / "op.yaml")
    called = set(re.findall(r"(\w+)\(", "".join(texts)))
    assert called >= {*ARITY, *REDUCTIONS}
    for form in (
        "...",
        "outside:",
        "default:",
        "def ",
        "type: ints",
        "dtype: int",
        "dtype: bool",
        '"(',
        "reversed(",
        "in range(",
    ):
        assert any(form in text for text in texts), form
