"""Specs as people save them build as a clean file does, and their text stays text."""

import ast
import json
import re

import numpy as np
import pytest

from building import import_package
from opsmith_codegen.project.build import build
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import SpecError

COMPUTE = "mean = mean(x[n] for n in N)\ny[n] = (x[n] - mean) / (eps + 1)\n"
CLEAN = """\
doc: Centres x.
params:
  eps: {type: float, default: 0.00001}
inputs:
  x: N
outputs:
  y: N
compute: |
  mean = mean(x[n] for n in N)
  y[n] = (x[n] - mean) / (eps + 1)
"""
DATA = {
    "doc": "Centres x.",
    "params": {"eps": {"type": "float", "default": 1e-5}},
    "inputs": {"x": "N"},
    "outputs": {"y": "N"},
    "compute": COMPUTE,
}

SAVED_AS = {
    "CRLF": ("op.yaml", CLEAN.replace("\n", "\r\n").encode()),
    "CR": ("op.yaml", CLEAN.replace("\n", "\r").encode()),
    "BOM": ("op.yaml", CLEAN.encode("utf-8-sig")),
    "UTF-16 LE": ("op.yaml", ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le")),
    "UTF-16 BE": ("op.yaml", ("\ufeff" + CLEAN).encode("utf-16-be")),
    "markers": ("op.yaml", f"%YAML 1.2\n---\n{CLEAN}...\n".encode()),
    "a marker at the end": ("op.yaml", f"---\n{CLEAN}---\n".encode()),
    "yml": ("op.yml", CLEAN.encode()),
    "capital suffix": ("op.YAML", CLEAN.encode()),
    "JSON": ("op.json", json.dumps(DATA).encode()),
    "JSON with tabs": ("op.json", json.dumps(DATA, indent="\t").encode()),
    "compact JSON": ("op.json", json.dumps(DATA, separators=(",", ":")).encode()),
    "comments": (
        "op.yaml",
        ("# Größe 平均 😀\n" + CLEAN.replace("N\n", "N  # é\n").replace(")\n", ")  # Δ\n")).encode(),
    ),
    "exponent": ("op.yaml", CLEAN.replace("0.00001", "1e-5").encode()),
    "no last newline": ("op.yaml", CLEAN.rstrip().encode()),
    "trailing spaces": ("op.yaml", CLEAN.replace("\n", "  \n").encode()),
    "wider indent": ("op.yaml", CLEAN.replace("  ", "    ").encode()),
    "aliases": ("op.yaml", CLEAN.replace("x: N", "x: &t {shape: N}").replace("y: N", "y: {<<: *t}").encode()),
    "a path with spaces": ("my spécs (new)/op.yaml", CLEAN.encode()),
}


def generated(folder, name, content):
    """The files of the operator in this spec, less the copy of the spec and any mention of its lines."""
    path = folder / name
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    build(path, path.parent / "ops")
    files = {file.name: file.read_text("utf-8") for file in (path.parent / "ops" / "op").iterdir()}
    del files["spec.yaml"]
    return {name: re.sub(r"('line': |spec.yaml:)\d+", r"\g<1>0", text) for name, text in files.items()}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return generated(tmp_path_factory.mktemp("clean"), "specs/op.yaml", CLEAN.encode())


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_spec_builds_the_same_however_it_was_saved(tmp_path, clean, form):
    assert generated(tmp_path / "specs", *SAVED_AS[form]) == clean


def test_yaml_is_version_1_2(tmp_path):
    params = "  mode: {type: choice, of: [on, off, no], default: no}\n  count: {type: int, default: 010}\n"
    (tmp_path / "op.yaml").write_text(CLEAN.replace("inputs:", params + "inputs:"))
    _, mode, count = load_spec(tmp_path / "op.yaml").signature.params
    assert (mode.options, mode.default, count.default) == (("on", "off", "no"), "'no'", "10")


def test_statements_know_their_lines(tmp_path):
    text = "# Two more lines.\r\n---\r\n" + CLEAN.replace("N)\n", "N)\n\n  # A comment.\n")
    (tmp_path / "op.yaml").write_bytes(text.encode("utf-16"))
    assert [statement.line for statement in load_spec(tmp_path / "op.yaml").statements] == [11, 14]


def python_code(text):
    """The syntax tree, with the contents of strings left out."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
    return ast.dump(tree)


def opencl_code(text):
    """What a C compiler sees after trigraphs, joined lines and comments."""
    joined = re.sub(r"(\\|\?\?/)[ \t]*\n", "", text)
    return re.sub(r"/\*.*?\*/|//[^\n]*", " ", joined, flags=re.DOTALL).split()


AWKWARD = [
    "*/ not code /*",
    '""" + name + """',
    "''' \" '",
    "{{ 6 * 7 }} {% raw %} {# #} {0} %s",
    "a trigraph ??/",
    "a backslash \\",
    "C:\\Users\\N\\x",
    'a quote at the end"',
    "two\nlines\r\nand \x0c \u2028 \x00 é 😀",
]


@pytest.mark.parametrize("text", AWKWARD)
def test_docs_comments_and_options_change_no_code(tmp_path, text):
    def files(folder, words):
        comment = words.splitlines()[0]
        spec = {
            "doc": words,
            "params": {"mode": {"type": "choice", "of": ["plain", words], "default": "plain", "doc": words}},
            "inputs": {"x": {"shape": "N", "doc": words}},
            "outputs": {"y": {"shape": "N", "doc": words}},
            "require": [{"that": "N >= 0", "else": words}],
            "compute": f"# {comment}\ny[n] = (x[n]  # {comment}\nif mode == {words!r} else 0) # {comment}",
        }
        made = generated(tmp_path / folder, "op.json", json.dumps(spec).encode())
        return {name: (python_code if name.endswith(".py") else opencl_code)(made[name]) for name in made}

    assert files("awkward", text) == files("plain", "some words")
    operator = import_package(tmp_path / "awkward" / "ops").op
    assert operator.reference(np.array([3.0]), mode=text).tolist() == [3.0]
    assert operator.reference(np.array([3.0]), mode="plain").tolist() == [0.0]


@pytest.mark.parametrize("name", ["../up", "/tmp/op", "a/b", "..\\up", ".", "", "op\n", "class", "__init__"])
def test_a_name_cannot_leave_the_output_folder(tmp_path, name):
    (tmp_path / "op.json").write_text(json.dumps(DATA | {"name": name}))
    with pytest.raises(SpecError, match="cannot name an operator"):
        build(tmp_path / "op.json", tmp_path / "deep" / "ops")
    assert [path.name for path in tmp_path.iterdir()] == ["op.json"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("Centres x.", "!!python/object/apply:open [ran, w]"),
        CLEAN.replace("0.00001", "\"open('ran', 'w')\""),
        CLEAN + "dims:\n  D: open('ran', 'w')\n",
        CLEAN + "require:\n  - open('ran', 'w')\n",
        CLEAN + "  open('ran', 'w')\n",
        CLEAN + "  def f(v=open('ran', 'w')): return v\n",
        CLEAN + "  def f(v): return open('ran', 'w')\n",
        CLEAN + '  t = f\'{open("ran", "w")}\'\n',
    ],
)
def test_nothing_in_a_spec_is_executed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "op.yaml").write_text(text)
    with pytest.raises(SpecError):
        build(tmp_path / "op.yaml", tmp_path / "ops")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["half", "np", "operator", "opsmith"])
def test_names_of_opencl_and_python_are_ordinary(make_operator, name):
    operator = make_operator(
        """
        params: {kernel: float, self: int, größe: {type: float, default: 2}}
        inputs: {half: N, np: N}
        outputs: {local: N}
        compute: |
          float4[n] = half[n] * kernel
          local[n] = float4[n] + sum(np[private] for private in N) * größe + self
        """,
        name,
    )
    arguments = {"half": np.float32([1, 2]), "np": np.float32([3, 4]), "kernel": 10, "self": 100}
    assert operator.reference(**arguments).tolist() == [124, 134]
    assert operator(**arguments).tolist() == [124, 134]
