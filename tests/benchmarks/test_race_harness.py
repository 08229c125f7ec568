"""A made-up race goes through the harness."""

import json
import shutil

import pytest

import races
from building import ROOT
from harness.cli import main


@pytest.fixture
def race(monkeypatch, tmp_path):
    """`race(*flags)` gives the exit status, and the rows by name."""
    monkeypatch.setitem(races.SETS, "made-up", "made_up_race:cases")

    def run(*flags):
        status = main(["made-up", "--ms", "1", "--json", str(tmp_path / "race.json"), *flags])
        return status, {row["name"]: row for row in json.loads((tmp_path / "race.json").read_text())["rows"]}

    return run


@pytest.mark.slow
def test_a_wrong_peer_is_reported(race, capsys):
    pytest.importorskip("torch")
    status, rows = race("-j", "0")
    assert status == 1
    assert [name for name, row in rows.items() if row["error"]] == ["wrong"]
    assert {row["nbytes"] for row in rows.values()} == {4 * (32 + 8 + 32)}
    assert rows["wrong in float32"]["notes"][-1].startswith("held to float64")
    printed = capsys.readouterr().out
    assert "FAILED wrong: outputs differ from eager's" in printed
    assert "  held out " in printed and "4 cases, 1 failed" in printed


@pytest.mark.slow
def test_workers_build_the_specs_of_a_race(race, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setitem(races.SETS, "made-up", "made_up_race:own_specs")
    _, rows = race("-j", "1")
    assert not rows["built"]["error"] and rows["built"]["difference"] < 1e-4
    assert "has no attribute 'conv_forward'" in rows["absent"]["error"]


@pytest.mark.slow
def test_the_baseline_runs_its_own_checkout(race, tmp_path, capsys):
    """Its operator subtracts the bias."""
    other = tmp_path / "other"
    shutil.copytree(ROOT / "runtime", other / "runtime")
    (other / "generated/opsmith_ops").mkdir(parents=True)
    shutil.copytree(ROOT / "generated/opsmith_ops/bias_forward", other / "generated/opsmith_ops/adding")
    (other / "generated/opsmith_ops/__init__.py").write_text(
        "import opsmith\n"
        "from .adding import operator\n"
        "def bias_forward(x, bias): return operator(x, opsmith.to_device(-bias.numpy()))\n"
    )
    status, rows = race("-k", "right", "--no-peers", "--baseline", str(other))
    assert status == 1
    assert rows["right"]["error"].startswith("outputs differ from the baseline's")
    assert f"against the baseline {other.resolve() / 'runtime/opsmith'}" in capsys.readouterr().out


def test_a_baseline_must_be_a_checkout(race, tmp_path, capsys):
    with pytest.raises(SystemExit):
        race("--baseline", str(tmp_path))
    assert "is no checkout of opsmith: it lacks runtime/opsmith" in capsys.readouterr().err
