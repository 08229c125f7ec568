"""Every schedule, at its smallest tiles, on the simulator that finds races and stray accesses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opsmith_ops
from opsmith.backend.opencl import drivers
from opsmith.verify.suite import Suite

SHIPPED = Path(opsmith_ops.__file__).parent
# Between them, these have every schedule.
OPERATORS = ["bias_forward", "conv_backward_data", "cumsum", "embedding_backward", "group_norm"]
OPERATORS += ["cache_update", "rnn", "topk"]
STREAMS = ["paged_attention"]


@pytest.fixture(autouse=True, scope="module")
def simulator():
    if not any(info.kind == "simulator" for info in drivers.list_devices()):
        pytest.skip("Oclgrind is not installed")


def run(*command, **settings):
    environment = {**os.environ, **settings}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)


def verify(*arguments):
    return run(str(Path(sys.executable).with_name("codegen")), "verify", "--oclgrind", "-j1", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "operators", [OPERATORS, pytest.param(STREAMS, marks=pytest.mark.exhaustive)], ids=["stored", "streams"]
)
def test_every_schedule_is_clean(operators):
    def schedules(names):
        suites = (Suite(getattr(opsmith_ops, name), "quick") for name in names)
        return {part.kernels.schedule for suite in suites for part in suite.parts if part.kernels}

    assert schedules(OPERATORS + STREAMS) == schedules(opsmith_ops.__all__)
    result = verify("--quick", "--package", str(SHIPPED), *operators)
    assert result.returncode == 0 and f"Verified {len(operators)} " in result.stdout, (
        result.stdout + result.stderr
    )


@pytest.mark.slow
def test_a_race_and_a_stray_read_fail_although_the_values_are_right(tmp_path):
    shutil.copytree(SHIPPED, tmp_path / "ops")
    faults = {
        "map": "local uint last; last = get_local_id(0);",
        "general": "volatile acc_t unused = x_in[x_AT(0, 0) + 100000];",
    }
    for schedule, fault in faults.items():
        path = tmp_path / "ops" / "bias_forward" / f"stage1_{schedule}.cl"
        path.write_text(path.read_text().replace("(ARGUMENTS) {", "(ARGUMENTS) {" + fault))
    result = verify("--quick", "--package", str(tmp_path / "ops"), "bias_forward")
    assert result.returncode == 1 and "wrong in" not in result.stdout
    assert "data race" in result.stdout and "Invalid read" in result.stdout
