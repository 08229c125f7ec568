"""Packages that earlier versions generated keep working. Those in `formats/` are never regenerated."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import opsmith
import opsmith_ops
from building import FORMATS, import_package
from opsmith.backend.devices import current_device
from opsmith.core.model import FORMAT
from opsmith.plan.policy import Choice, Policy, forced
from opsmith_codegen.cli import app
from opsmith_codegen.project import migration
from sampling import one_in

pytestmark = pytest.mark.filterwarnings("ignore:.*was generated in format")

OLDER = range(1, FORMAT)
X = np.arange(24, dtype="float32").reshape(2, 3, 4) ** 2
WEIGHT = np.arange(12, dtype="float32").reshape(4, 3).T

# The calls that `tuning-1-package-2.json` has entries for.
TUNED_CALLS = {
    "centred": ((X, WEIGHT, np.array([1, 0])), {"scale": 2}),
    "spread": ((np.float16([[1, 10]]), np.float16([[[1, 2, 3], [4, 5, 6]]])), {}),
    "tally": ((np.float32([1, 2, 4]), np.array([1, 0, 1])), {"bins": 2}),
}

USER = """
import numpy as np
print(flush=True)
input()
from stored import centred, spread
report = spread.verify(np.float16([[1, 10]]), np.float16([[[1, 2, 3], [4, 5, 6]]]))
print(centred.name, report.verdict, report.plan)
"""


def copy_of(version, folder):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(FORMATS / f"package-{version}", folder / "stored", ignore=ignored)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def tuning_for_this_device(sample, path):
    """Writes the sample with no change but to the device, and returns its entries by operator."""
    if not current_device().is_cpu:
        pytest.skip("the samples were tuned on a CPU")
    device = json.dumps(current_device().identity)
    text = re.sub(r'(?<="device": )".*"', lambda _: device, (FORMATS / sample).read_text())
    path.write_text(text)
    return {entry["operator"]: entry for entry in json.loads(text)["entries"]}


def described(entry):
    from_file = ((each["stage"], Choice(**each["choice"])) for each in entry["stages"])
    return "; ".join(f"{stage}: {choice}" for stage, choice in from_file)


@pytest.fixture(scope="module", params=range(1, FORMAT + 1))
def package(request):
    return import_package(FORMATS / f"package-{request.param}")


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("schedule", ["row", "split", "column", "general"])
def test_reductions(package, schedule, target):
    x, weight = X, WEIGHT
    with forced(Policy(schedule, target, literal=True, smallest=True)):
        y, total, picked = package.centred(x, weight, np.array([1, 0]), scale=2)
    assert_allclose(y, (x - x.mean((1, 2), keepdims=True)) * weight * 2, rtol=1e-4)
    assert_array_equal(total, x.sum(0))
    assert_allclose(picked, x.var((1, 2))[::-1], rtol=1e-5)


@pytest.mark.parametrize("schedule", ["contraction", "tensor", "direct"])
def test_a_contraction(package, schedule):
    with forced(Policy(schedule, "gpu", smallest=True)):
        y = package.spread(*TUNED_CALLS["spread"][0])
        assert package.spread.verify(*TUNED_CALLS["spread"][0]).plan.split()[1] != "general"
    assert y.tolist() == [[1, 2, 13, 20, 30, 0, 0], [4, 5, 46, 50, 60, 0, 0]]


def test_a_large_contraction_whose_terms_are_neighbours(package):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, (2, 512)).astype("float32").T
    w = rng.integers(-3, 4, (256, 2, 512)).astype("float32").transpose(2, 0, 1)
    assert_array_equal(package.spread(x, w), package.spread.reference(x, w))


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_a_scan_a_scatter_and_their_gradient(version, target):
    package = import_package(FORMATS / f"package-{version}")
    x, keys = np.float32([1, 2, 4]), np.array([1, 0, 1])
    with forced(Policy(None, target)):
        running, totals = package.tally(x, keys, bins=2)
        dx = package.tally_grad(x, keys, drunning=x, dtotals=np.float32([10, 20]), bins=2)
    assert (running.tolist(), totals.tolist(), dx.tolist()) == ([1, 3, 7], [2, 5], [27, 16, 24])


@pytest.mark.parametrize("schedule", ["stream", "stream_tensor", "stream_tensor32"])
@pytest.mark.parametrize("version", range(5, FORMAT + 1))
def test_a_stream(version, schedule):
    attend = import_package(FORMATS / f"package-{version}").attend
    q, k, x = (np.float16(each).reshape(1, 2, 1) for each in ([0, 0], [1, 2], [10, 20]))
    with forced(Policy(schedule, "gpu", smallest=True)):
        assert attend(q, k, x).ravel().tolist() == [10, 15]
        assert attend.verify(q, k, x).plan.split()[1] == schedule


@pytest.mark.parametrize("version", OLDER)
def test_an_older_package_warns_once_and_its_own_kernels_do_not_run(version, tmp_path):
    folder = copy_of(version, tmp_path)
    for path in [*folder.glob("*/*.cl"), *folder.glob("*/reference.py")]:
        path.write_text("not what runs")
    before = contents(folder)
    with pytest.warns(RuntimeWarning, match=f"format {version}, .*not what runs.*`codegen build`") as caught:
        package = import_package(folder)
        for name in ("centred", "spread"):
            args, params = TUNED_CALLS[name]
            assert getattr(package, name).verify(*args, **params).ok
    assert len(caught) == 1 and contents(folder) == before


@pytest.mark.filterwarnings("error")
def test_the_current_format_runs_its_own_files():
    op = import_package(FORMATS / f"package-{FORMAT}").spread
    assert op.running_folder == op.folder


def test_a_regenerated_operator_is_what_a_build_gives(tmp_path):
    (tmp_path / "specs").mkdir()
    shutil.copy(FORMATS / "package-2/tally/spec.yaml", tmp_path / "specs/tally.yaml")
    folder = copy_of(2, tmp_path)
    old = import_package(folder)
    regenerated = [old.tally.running_folder, old.tally.gradient.running_folder]
    result = CliRunner().invoke(app, ["build", str(tmp_path / "specs"), "--out", str(folder)])
    assert result.exit_code == 0, result.output
    for name, fresh in zip(("tally", "tally_grad"), regenerated):
        texts = [{path.name: text for path, (text, _) in contents(f).items()} for f in (fresh, folder / name)]
        assert texts[0] == texts[1]


def test_the_cache_spares_the_generator_until_it_is_damaged_or_the_spec_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path / "cache"))
    generated, generate = [], migration._generate
    monkeypatch.setattr(migration, "_generate", lambda folder: generated.append(folder) or generate(folder))
    folder = copy_of(2, tmp_path)

    def first_result():
        return import_package(folder).spread.reference(*TUNED_CALLS["spread"][0])[0, 0]

    assert first_result() == first_result() == 1 and len(generated) == 1
    (entry,) = (tmp_path / "cache/packages").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert first_result() == 1 and len(generated) == 2
    spec = folder / "spread/spec.yaml"
    spec.write_text(spec.read_text().replace("= sum", "= 3 * sum"))
    assert first_result() == 3


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "cannot read .*spec.yaml"), ("inputs: 3", "spec does not build:\n.*spec.yaml")]
)
def test_a_spec_that_is_lost_or_broken_is_named(tmp_path, text, cause):
    spec = copy_of(2, tmp_path) / "spread/spec.yaml"
    spec.write_text(text) if text else spec.unlink()
    with pytest.raises(ImportError, match=cause):
        _ = import_package(spec.parents[1]).spread


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes")
@pytest.mark.parametrize("cache", ["cache", "file/cannot hold a cache"])
@pytest.mark.parametrize("version", OLDER)
@pytest.mark.slow
def test_two_processes_at_once_in_a_read_only_folder(version, cache, tmp_path):
    folder = copy_of(version, tmp_path)
    tuned = tuning_for_this_device("tuning-1-package-2.json", folder / "tuning.json")
    (tmp_path / "file").touch()
    (tmp_path / "scratch").mkdir()
    # Modes do not stop root, so the test also compares the contents.
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    before = contents(folder)
    environment = os.environ | {"OPSMITH_CACHE": str(tmp_path / cache), "TMPDIR": str(tmp_path / "scratch")}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", USER]
    users = [subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes) for _ in range(2)]
    for user in users:
        user.stdout.readline()
    for user in users:
        print(file=user.stdin, flush=True)
    for user in users:
        output, errors = user.communicate(timeout=300)
        assert output == f"centred pass {described(tuned['spread'])}\n", errors
        assert errors.count("RuntimeWarning") == 1
    assert contents(folder) == before and not list((tmp_path / "scratch").glob("opsmith-*"))


@pytest.mark.parametrize("name", TUNED_CALLS)
def test_the_tuning_file_of_an_older_package_is_used(name, tmp_path):
    folder = copy_of(2, tmp_path)
    entry = tuning_for_this_device("tuning-1-package-2.json", folder / "tuning.json")[name]
    args, params = TUNED_CALLS[name]
    report = getattr(import_package(folder), name).verify(*args, **params)
    assert report.ok and report.plan == described(entry)


def test_an_entry_of_the_first_tuner_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_TUNING", str(tmp_path))
    entry = tuning_for_this_device("tuning-1.json", tmp_path / "tuning.json")["layer_norm_backward"]
    x = np.random.default_rng(0).standard_normal((2048, 768), np.float32)
    report = opsmith_ops.layer_norm_backward.verify(x[::-1].copy(), x, x.mean(1), 1 / x.std(1), x[0])
    assert report.ok and report.plan == described(entry)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "args", "moved"),
    [
        ("vector_norm", (X,), {1: 1}),
        ("multi_margin_loss_grad", (X[0], np.array([1, 0, 3]), None, X[0, 0, :3]), {1: 1, 3: 2}),
        ("scaled_dot_product_attention", (X[None] / 500,) * 3, {1: 1, 2: 2, 3: 4}),
    ],
)
def test_an_entry_outlives_new_params_and_stages(name, args, moved, tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_TUNING", str(tmp_path))
    entry = tuning_for_this_device("tuning-1-other-stages.json", tmp_path / "tuning.json")[name]
    stored = [Choice(**each["choice"]) for each in entry["stages"]]
    report = getattr(opsmith_ops, name).verify(*args)
    assert report.ok
    assert {f"stage{new}: {stored[old - 1]}" for old, new in moved.items()} <= set(report.plan.split("; "))


@pytest.mark.slow
@pytest.mark.parametrize("version", one_in(FORMAT - 1, range(1, FORMAT + 1)))
def test_the_suites_of_a_stored_package_pass(version, tmp_path):
    command = [sys.executable, "-c", "from opsmith_codegen.cli import app; app()", "verify", "--quick", "-j1"]
    package = ["--package", str(copy_of(version, tmp_path)), "--json"]
    result = subprocess.run([*command, *package], capture_output=True, text=True)
    assert result.returncode == 0 and json.loads(result.stdout)["ok"], result.stdout + result.stderr


def test_a_newer_format_is_refused_with_advice():
    with pytest.raises(ImportError, match="upgrade opsmith"):
        opsmith.Operator({"format": FORMAT + 1}, __file__)
