"""What may go to tensor cores, what happens when they fail, and the verifier's model of them."""

import numpy as np
import pytest

import opsmith
import opsmith_ops as ops
from building import build_operator
from opsmith.backend.devices import current_device
from opsmith.backend.nvidia import ptx, tensor_cores
from opsmith.bench.measure import problem_of
from opsmith.core.problem import View
from opsmith.core.sizes import solve
from opsmith.plan.policy import Policy, forced
from opsmith.verify.radii import Rounding, compare, enclose

GPU = Policy(target="gpu", literal=True)
SPEC = """
params:
  form: {type: choice, of: [plain, rectified, scaled, halved, shifted, curved, late], default: plain}
  by: {type: float, default: 0.3}
inputs: {a: M K, b: K N}
outputs: {y: M N}
compute: |
  def f(v): return (
      max(v, 0) if form == "rectified" else by * abs(v) if form == "scaled" else
      -v / 2 if form == "halved" else v + by if form == "shifted" else tanh(v) if form == "curved" else
      max(by * v, 0) if form == "late" else v)

  y[m, n] = sum(f(a[m, k]) * b[k, n] for k in K)
"""


def normal(*shape, dtype="float16"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def schedule_of(op, params, **inputs):
    sizes = solve(op.signature, {name: array.shape for name, array in inputs.items()}, params)
    problem = problem_of(op.signature, sizes, {name: View.of(array) for name, array in inputs.items()})
    return op.plan(problem, current_device(), Policy("tensor", "gpu")).steps[0].choice.schedule


@pytest.fixture
def pretended(monkeypatch):
    """A device whose probe found tensor cores."""
    monkeypatch.setitem(tensor_cores._found, current_device(), "mma")


@pytest.mark.parametrize("kind", ["mma", "wgmma"])
def test_the_probe_passes_on_the_emulation(kind):
    assert tensor_cores.works(current_device(), kind, native=False)


def test_a_device_that_cannot_build_the_probe_has_none():
    device = current_device()
    assert tensor_cores.works(device, "mma") == (device.nvidia_generation >= 8)
    assert bool(tensor_cores.of(device)) == (device.nvidia_generation >= 8)


@pytest.mark.parametrize("types", [("float32", "float32"), ("float16", "float32"), ("float16", "bfloat16")])
def test_no_operand_is_rounded_for_them(make_operator, types):
    a, b = (normal(16, 16, dtype=dtype) for dtype in types)
    assert schedule_of(make_operator(SPEC), {}, a=a, b=b) != "tensor"


@pytest.mark.parametrize("form", ["shifted", "curved", "late"])
def test_nor_is_the_result_of_a_prologue(make_operator, form):
    assert schedule_of(make_operator(SPEC), {"form": form}, a=normal(16, 16), b=normal(16, 16)) != "tensor"


@pytest.mark.parametrize("form", ["rectified", "scaled", "halved"])
def test_an_exact_prologue_and_a_factor_reach_them(make_operator, form):
    with forced(Policy("tensor", "gpu", smallest=True)):
        report = make_operator(SPEC).verify(
            normal(9, 20), normal(20, 5), form=form, out=np.empty((9, 5), "f4")
        )
    assert "tensor" in report.plan
    assert report.ok, report


def test_so_does_a_literal_factor(make_operator):
    op = make_operator(
        "inputs: {a: M K, b: K N}\noutputs: {y: M N}\n"
        "compute: y[m, n] = sum(0.3 * a[m, k] * b[k, n] for k in K)"
    )
    with forced(Policy("tensor", "gpu", smallest=True)):
        report = op.verify(normal(9, 20), normal(20, 5))
    assert "tensor" in report.plan
    assert report.ok, report


def test_instructions_that_do_not_build_give_way_to_portable_kernels(make_operator, pretended, monkeypatch):
    monkeypatch.setattr(tensor_cores, "headers", lambda **_: ())
    a, b = normal(64, 1024), normal(1024, 64)
    with forced(GPU), pytest.warns(RuntimeWarning, match="tensor cores of .* failed"):
        y = make_operator(SPEC)(a, b)
    np.testing.assert_allclose(y, a.astype("f8") @ b, rtol=1e-3, atol=1e-3)
    assert tensor_cores.of(current_device()) is None


def test_so_do_those_that_give_wrong_results(tmp_path, pretended, monkeypatch):
    monkeypatch.setattr(tensor_cores, "headers", lambda **_: ("ptx_emulated.h",))
    op = build_operator(SPEC, tmp_path, "op")
    file = op.folder / "stage1_tensor.cl"
    file.write_text(file.read_text().replace("sums[i][nth] = 0;", "sums[i][nth] = 1;"))
    a, b = normal(64, 1024), normal(1024, 64)
    with forced(Policy("tensor", "gpu", literal=True)), pytest.raises(opsmith.VerificationError):
        op(a, b)
    with forced(GPU), pytest.warns(RuntimeWarning, match="disagrees with its reference"):
        y = op(a, b)
    np.testing.assert_allclose(y, a.astype("f8") @ b, rtol=1e-3, atol=1e-3)


def truncating_product(a, b, block, extra_bits):
    """As tensor cores add: a block of products and the sum so far are cut to the largest one's last bits."""

    def exponent(x):
        return np.where(x == 0, -1000, np.frexp(x)[1] - 1)

    def cut(x, unit):
        return np.trunc(x / unit) * unit

    a, b = a.astype("f8"), b.astype("f8")
    total = np.zeros((len(a), b.shape[1]))
    for start in range(0, len(b), block):
        left, right = a[:, start : start + block, None], b[None, start : start + block]
        exponents = sum(np.where(x == 0, -500, np.maximum(exponent(x), -14)) for x in (left, right))
        unit = 2.0 ** (np.maximum(exponents.max(1), exponent(total)) - 23 - extra_bits)
        exact = cut(left * right, unit[:, None]).sum(1) + cut(total, unit)
        total = cut(exact, 2.0 ** (exponent(exact) - 23))
    return total.astype("f4")


def wrong_elements(got, a, b, **model):
    signature, inputs = ops.bmm.signature, {"x": a, "mat2": b}
    sizes = solve(signature, {name: array.shape for name, array in inputs.items()}, {})
    balls = enclose(ops.bmm.reference_function, signature, sizes, inputs, ["y"], np.dtype("f4"), **model)
    return int(compare(got, balls["y"]).wrong.sum())


@pytest.mark.parametrize(("block", "extra_bits"), [(8, 1), (16, 2)], ids=["ampere", "hopper"])
def test_the_radii_cover_how_they_add(block, extra_bits):
    rng = np.random.default_rng(0)
    samples = [(normal(32, n), normal(n, 32)) for n in (2, 3, 40)]
    samples.append((np.abs(normal(4, 8192)), np.abs(normal(8192, 4))))
    subnormal = rng.integers(1, 4, (64, 4)) * 2.0**-24
    samples.append(
        (subnormal.astype("f2"), (rng.random((4, 64)) * [[1], [1e-3], [1e-3], [1e-3]]).astype("f2"))
    )
    outside_ieee = 0
    for a, b in samples:
        got = truncating_product(a, b, block, extra_bits)
        assert not wrong_elements(got, a, b, rounding=Rounding(tensor_cores=True))
        outside_ieee += wrong_elements(got, a, b)
    assert outside_ieee, "other plans must keep the narrower radii"


def test_ptx_is_edited_only_where_the_source_asks():
    text = b".target sm_90, texmode\n.entry repack(\n)\n.reqntid 64\n"
    text += b".entry multiply(\n)\n.reqntid 64\n//@a;\n//@b;\n"
    assert not ptx.edits("kernel void multiply() {}")
    edited = ptx.edited(text, ptx.edits('#define RESIDENT_GROUPS 3\nasm("//@a;");'))
    assert edited.split(b"\n") == [
        *(b".target sm_90a, texmode", b".entry repack(", b")", b".reqntid 64"),
        *(b".entry multiply(", b")", b".minnctapersm 3", b".reqntid 64", b"a;", b"b;", b""),
    ]
