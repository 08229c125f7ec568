"""`codegen build`: what it writes, what it leaves alone, and what a failed or killed build leaves behind."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from building import SPECS, import_package
from opsmith_codegen.cli import app
from opsmith_codegen.project.build import build

OUT = Path("generated")


def write_spec(name, formula="x[n]"):
    Path(f"specs/{name}.yaml").write_text(f"inputs: {{x: N}}\noutputs: {{y: N}}\ncompute: y[n] = {formula}\n")


def codegen_build(*arguments):
    return CliRunner().invoke(app, ["build", *(arguments or ["specs"])], catch_exceptions=False)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def results(folder=OUT):
    """What the reference of each operator in a package makes of 10."""
    package = import_package(folder.absolute())
    return {name: getattr(package, name).reference(np.array([10.0]))[0] for name in package.__all__}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A current folder with two specs, already built."""
    monkeypatch.chdir(tmp_path)
    Path("specs").mkdir()
    write_spec("double", "2 * x[n]")
    write_spec("negate", "-x[n]")
    assert codegen_build().exit_code == 0


def test_the_package_goes_beside_the_specs_unless_told_otherwise():
    assert results() == {"double": 20, "negate": -10}
    Path("pyproject.toml").write_text('[tool.codegen]\nout = "src/ops"')
    assert codegen_build().stdout.startswith("Built 2 operators into src/ops")
    codegen_build("specs", "--out", "my ops")
    assert contents(Path("src/ops")) == contents(Path("my ops")) == contents(OUT)


def test_only_files_that_change_are_written():
    def identities():
        return {name: (OUT / name).stat().st_ino for name in contents(OUT)}

    before, text = identities(), contents(OUT)
    assert "is up to date" in codegen_build().stdout
    write_spec("double", "3 * x[n]")
    codegen_build()
    replaced = {name for name, inode in identities().items() if inode != before[name]}
    assert replaced == {name for name, content in contents(OUT).items() if content != text[name]}
    assert "double/reference.py" in replaced


def test_a_rebuild_in_the_same_second_is_not_hidden_by_bytecode(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for factor in (3, 4, 5):
        write_spec("double", f"{factor} * x[n]")
        codegen_build()
        assert results()["double"] == 10 * factor


@pytest.mark.slow
def test_the_output_does_not_depend_on_hash_order_or_locale():
    build(SPECS, Path("here"))
    unusual = {"PYTHONHASHSEED": "7", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [
        sys.executable,
        "-c",
        "from opsmith_codegen.cli import app; app()",
        "build",
        SPECS,
        "--out",
        "there",
    ]
    subprocess.run(command, env=os.environ | unusual, check=True)
    assert contents(Path("there")) == contents(Path("here"))


def test_check_names_what_is_out_of_date_and_writes_nothing():
    assert codegen_build("specs", "--check").exit_code == 0
    (OUT / "double/reference.py").write_text("edited")
    Path("specs/negate.yaml").rename("specs/minus.yaml")
    before = contents(OUT)
    result = codegen_build("specs", "--check")
    assert result.exit_code == 1
    assert "stale: generated/double/reference.py" in result.stdout
    assert "missing: generated/minus/spec.yaml" in result.stdout
    assert "leftover: generated/negate/spec.yaml" in result.stdout
    assert contents(OUT) == before


def test_the_output_of_a_deleted_spec_is_removed():
    results()  # Leaves bytecode.
    Path("specs/negate.yaml").unlink()
    assert "Removed negate" in codegen_build().stdout
    assert not (OUT / "negate").exists()
    assert results() == {"double": 20}


def test_building_one_spec_keeps_the_others():
    write_spec("square", "x[n] ** 2")
    codegen_build("specs/square.yaml")
    assert results() == {"double": 20, "negate": -10, "square": 100}
    assert codegen_build("specs", "--check").exit_code == 0


def test_files_that_it_did_not_write_stay():
    mine = ["notes.txt", "double/by_hand.cl", "double/data/x.npy", "negate/by_hand.cl", "other/__init__.py"]
    for name in mine:
        (OUT / name).parent.mkdir(exist_ok=True)
        (OUT / name).write_text("mine")
    write_spec("double", "3 * x[n]")
    Path("specs/negate.yaml").unlink()
    codegen_build()
    assert [contents(OUT)[name] for name in mine] == [b"mine"] * len(mine)
    assert list(contents(OUT / "negate")) == ["by_hand.cl"]
    assert results() == {"double": 30}


@pytest.mark.parametrize("name", ["__init__.py", "double", "double/reference.py", "codegen.manifest"])
def test_a_file_in_the_way_stops_the_build(name):
    path = Path("mine", name)
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    result = codegen_build("specs", "--out", "mine")
    assert result.exit_code == 2 and result.stderr.startswith(f"{path}: ")
    assert contents(Path("mine")) == {name: b"mine"}


def test_neither_a_manifest_nor_a_link_leads_out_of_the_package():
    shutil.move(OUT / "negate", "moved")
    (OUT / "negate").symlink_to(Path("moved").absolute())
    with (OUT / "codegen.manifest").open("a") as manifest:
        manifest.write(f"../moved/spec.yaml\n{Path('moved/reference.py').absolute()}\n")
    before = contents(Path("moved"))
    write_spec("negate", "-2 * x[n]")
    assert "is in the way" in codegen_build().stderr
    Path("specs/negate.yaml").unlink()
    assert codegen_build().exit_code == 0
    assert contents(Path("moved")) == before


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["nowhere"], "nowhere: no such file or folder"),
        ({"empty/notes.txt": ""}, ["empty"], "empty: holds no specs"),
        ({"specs/folder.yaml/notes.txt": ""}, [], "folder.yaml: cannot be read"),
        ({"specs/bad.yaml": "inputs: ["}, [], "bad.yaml:1: invalid YAML"),
        (
            {"specs/other.yml": "{name: double, inputs: {}, outputs: {y: ''}, compute: y = 1}"},
            [],
            "already the name",
        ),
        ({"specs/Double.yml": "{inputs: {}, outputs: {y: ''}, compute: y = 1}"}, [], "differs only by case"),
        ({"pyproject.toml": "[tool"}, [], "pyproject.toml: invalid TOML"),
        ({"pyproject.toml": "tool.codegen.out = 3"}, [], "must be a string"),
        ({"taken": ""}, ["specs", "--out", "taken"], "Not a directory"),
    ],
)
def test_bad_input_is_named_and_leaves_the_package_as_it_was(files, arguments, message):
    before = contents(OUT)
    write_spec("double", "3 * x[n]")
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    result = codegen_build(*arguments)
    assert result.exit_code == 2 and message in result.stderr
    assert contents(OUT) == before


def test_a_full_disk_leaves_the_package_as_it_was(monkeypatch):
    before, write_bytes = contents(OUT), Path.write_bytes

    def fill_up(path, data):
        if path.match("negate/reference.py"):
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    write_spec("double", "3 * x[n]")
    write_spec("negate", "-3 * x[n]")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    result = codegen_build()
    assert result.exit_code == 2 and "No space left" in result.stderr
    assert contents(OUT) == before


# Builds into copies of the package, and kills build N just before its Nth change to the disk.
KILLED_BUILDS = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from opsmith_codegen.project.build import build

def die_after(changes):
    def hook(event, arguments):
        nonlocal changes
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "ctypes.dlsym"):
            changes -= 1
            if changes < 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

build(Path("specs"), Path("wanted"))
for number in itertools.count():
    out = shutil.copytree("generated", Path(f"killed/{number}"))
    if os.fork() == 0:
        die_after(number)
        build(Path("specs"), out)
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and folders that swap in one step")
@pytest.mark.slow
def test_a_build_killed_at_any_step_leaves_a_usable_package():
    write_spec("double", "x[n] + sum(2 * x[i] for i in N)")
    write_spec("square", "x[n] ** 2")
    Path("specs/negate.yaml").unlink()
    subprocess.run([sys.executable, "-B", "-c", KILLED_BUILDS], check=True, timeout=300)

    seen = []
    for out in sorted(Path("killed").iterdir(), key=lambda path: int(path.name)):
        found = results(out)
        for name in found:
            assert contents(out / name) in (contents(OUT / name), contents(Path("wanted", name)))
        if found not in seen:
            seen.append(found)
        build(Path("specs"), out)
        assert contents(out) == contents(Path("wanted"))
    assert seen == [
        {"double": 20, "negate": -10},
        {"double": 30, "negate": -10},
        {"double": 30, "square": 100},
    ]


def test_builds_that_race_leave_one_whole_package():
    write_spec("double", "3 * x[n]")
    write_spec("square", "x[n] ** 2")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(build, [Path("specs")] * 4, [OUT] * 4))
    assert codegen_build("specs", "--check").exit_code == 0


# Builds one spec. Either it pauses just before it writes, or it says when it asks for the lock.
ONE_BUILD = """
import sys
from pathlib import Path
from opsmith_codegen.project.build import Update, build

if sys.argv[2] == "pause":
    Update.apply = lambda update, apply=Update.apply: (input("about to write\\n"), apply(update))
else:
    sys.addaudithook(lambda event, _: event == "fcntl.flock" and print("waiting", flush=True))
build(Path(sys.argv[1]), Path("generated"))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="watches for flock")
def test_a_build_waits_for_another_process_and_keeps_its_operator():
    write_spec("square", "x[n] ** 2")
    write_spec("triple", "3 * x[n]")
    builds = []
    for arguments in (["specs/square.yaml", "pause"], ["specs/triple.yaml", "go"]):
        command = [sys.executable, "-c", ONE_BUILD, *arguments]
        builds.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        builds[-1].stdout.readline()
    for process in builds:
        process.communicate(b"\n", timeout=120)
        assert process.returncode == 0
    assert results() == {"double": 20, "negate": -10, "square": 100, "triple": 30}
    assert codegen_build("specs", "--check").exit_code == 0
