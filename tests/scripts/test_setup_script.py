"""The driver fall-backs of `make run`, with every command that they call replaced by a stand-in."""

import shutil
import subprocess

import pytest

from building import ROOT

SCRIPT = ROOT / "scripts" / "ensure-driver.sh"
SHELL = shutil.which("sh")

pytestmark = pytest.mark.skipif(SHELL is None, reason="needs a POSIX shell")


def ensure_driver(folder, *, cure, user=0, apt=True, system="Linux x86_64"):
    """Runs the script on a system where a device works once `cure` has installed something."""
    log, cured = folder / "log", folder / "cured"
    log.touch()
    commands = {
        "id": f"echo {user}",
        "uname": f"echo {system}",
        "codegen": f'[ -e "{cured}" ] && [ -z "$OPSMITH_DEVICE" ] || {{ echo advice >&2; exit 1; }}',
    }
    for installer in ["pip", "apt-get"] if apt else ["pip"]:
        effect = f': > "{cured}"' if installer == cure else "exit 1"
        commands[installer] = f'[ "$1" = install ] || exit 0; echo {installer} "$@" >> "{log}"; {effect}'
    for name, body in commands.items():
        (folder / name).write_text(f"#!{SHELL}\n{body}\n")
        (folder / name).chmod(0o755)
    if cure == "nothing needed":
        cured.touch()
    environment = {"PATH": str(folder), "OPSMITH_DEVICE": "gpu"}
    result = subprocess.run([SHELL, SCRIPT, folder], env=environment, capture_output=True, text=True)
    return result, [line.split()[-1] for line in log.read_text().splitlines()]


def test_a_working_device_installs_nothing(tmp_path):
    result, installed = ensure_driver(tmp_path, cure="nothing needed")
    assert (result.returncode, result.stdout, installed) == (0, "", [])


def test_root_with_apt_gets_the_systems_pocl(tmp_path):
    result, installed = ensure_driver(tmp_path, cure="apt-get")
    assert (result.returncode, installed) == (0, ["pocl-opencl-icd"])
    assert "PoCL" in result.stdout and "MIT licence" in result.stdout


@pytest.mark.parametrize("system", [{"user": 1000}, {"apt": False}])
def test_others_get_intels_runtime(tmp_path, system):
    result, installed = ensure_driver(tmp_path, cure="pip", **system)
    assert (result.returncode, installed) == (0, [".[intel]"])
    assert "Intel's CPU runtime" in result.stdout and "proprietary" in result.stdout


def test_a_failed_apt_falls_to_intels_runtime(tmp_path):
    result, installed = ensure_driver(tmp_path, cure="pip")
    assert (result.returncode, installed) == (0, ["pocl-opencl-icd", ".[intel]"])


def test_with_no_runtime_to_install_the_advice_is_shown(tmp_path):
    result, installed = ensure_driver(tmp_path, cure=None, user=501, system="Darwin arm64")
    assert (result.returncode, result.stderr, installed) == (1, "advice\n", [])
