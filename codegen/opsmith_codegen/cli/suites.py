"""Runs generated suites on pytest and pytest-xdist. The workers load this module as a plugin."""

from __future__ import annotations

import contextlib
import importlib
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from opsmith.against.function import Function
from opsmith.against.options import Options
from opsmith.against.suite import Suite
from opsmith.execute.packages import import_operator_package
from opsmith.verify.tally import Evidence
from opsmith_codegen.reports.totals import Failure, Totals

from .session import environment

_WORKER_LINE = re.compile(r"\A\[gw\d+\].*\n+")


class Results:
    """Gathers the workers' reports."""

    def __init__(self, progress: Callable[[int, int], None]) -> None:
        self.operators: dict[str, Totals] = {}
        self.errors: list[str] = []  # of pytest itself
        self._progress = progress
        self._done = self._total = 0

    @property
    def ok(self) -> bool:
        totals = self.operators.values()
        failed = self.errors or any(each.failures for each in totals)
        return not failed and any(each.passed for each in totals)

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._total = len(ids)
        self._progress(self._done, self._total)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._totals(report.nodeid).failures.append(Failure(report.nodeid, report.longreprtext))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        totals = self._totals(report.nodeid)
        totals.seconds += report.duration
        properties = {name: str(value) for name, value in report.user_properties}
        evidence = Evidence.decode(properties.get("evidence", "{}"))
        if report.failed:
            explanation = _WORKER_LINE.sub("", report.longreprtext)
            totals.failures.append(Failure(report.nodeid, explanation, evidence.replay, evidence.sightings))
        if report.when not in ("setup", "teardown"):
            totals.add(evidence)
            totals.passed += int(properties.get("passed", 0))
            totals.inconclusive += int(properties.get("inconclusive", 0))
            totals.programs.update(properties.get("programs", "").split())
            self._done += 1
            self._progress(self._done, self._total)

    def _totals(self, test: str) -> Totals:
        return self.operators.setdefault(test.partition("/")[0], Totals())


def run_suites(
    package: Path,
    names: Sequence[str],
    results: Results,
    function: Function | None,
    *,
    jobs: int,
    shard: tuple[int, int],
    junit: Path | None,
) -> None:
    """Even one job runs in a worker, so that a kernel that crashes fails its test and no more."""
    arguments = [
        *(str(package / name / f"test_{name}.py") for name in names),
        *("-c", os.devnull, "--noconftest", f"--rootdir={package}", f"--confcutdir={package}"),
        *("-p", "no:cacheprovider", "-p", "xdist.plugin", "-p", __name__),
        *(f"--numprocesses={jobs}", "--dist=worksteal", "--max-worker-restart=1000", "--tb=short"),
        *("--shard", *map(str, shard)),
        *([f"--junitxml={junit}"] if junit else []),
        *([f"--against={json.dumps([function.address, vars(function.options)])}"] if function else []),
    ]
    # One thread each for BLAS, since the workers already fill the cores.
    isolated = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "OPENBLAS_NUM_THREADS": "1"}
    with environment(isolated), contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main(arguments, plugins=[results])
    if status == pytest.ExitCode.INTERRUPTED and "KeyboardInterrupt" in output.getvalue():
        raise KeyboardInterrupt
    explained = any(totals.failures for totals in results.operators.values())
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) and not explained:
        results.errors.append(output.getvalue())


class _SuiteModule(pytest.Module):
    """A suite that is imported by its path, whatever its folders are called and whatever is installed."""

    def _getobj(self) -> ModuleType:
        package = import_operator_package(self.path.parent)
        return importlib.import_module(f"{package.__name__}.{self.path.stem}")


class _FunctionTests(pytest.File):
    """Stands in for a suite's module, when someone else's function is verified."""

    def collect(self) -> Iterator[pytest.Item]:
        address, options = json.loads(self.config.getoption("--against"))
        function = Function(address, Options.of(**options))
        self.config.add_cleanup(function.close)
        suite = Suite(import_operator_package(self.path.parent).operator, function)
        for name in suite.tests:
            yield _FunctionTest.from_parent(self, name=name, suite=suite)


class _FunctionTest(pytest.Item):
    def __init__(self, *, suite: Suite, **place: Any) -> None:
        super().__init__(**place)
        self._suite = suite

    def runtest(self) -> None:
        tally = self._suite.run(self.name)
        self.user_properties += tally.properties()
        if tally.failure:
            pytest.fail(tally.failure, pytrace=False)
        if not tally.passed:
            pytest.skip("; ".join(tally.evidence.skips) or "no case was verified")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--shard", nargs=2, type=int, help="run the first number's share of this many")
    parser.addoption("--against", help="a function and its options, as JSON")


def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector:
    """As a package, a folder would be imported by its name."""
    return pytest.Dir.from_parent(parent, path=path)


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.File:
    kind = _FunctionTests if parent.config.getoption("--against") else _SuiteModule
    return kind.from_parent(parent, path=module_path)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    position, shards = config.getoption("--shard")
    items[:] = items[position - 1 :: shards]
