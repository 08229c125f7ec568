"""Past a limit a spec is refused after little work, and below them work grows with the spec.

Work is counted in function calls, which unlike time do not depend on the machine's load.
"""

import cProfile
import pstats

import pytest

from opsmith.core.sizes import solve
from opsmith_codegen.project.build import build
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import SpecError, limits

HEAD = "inputs: {x: N}\noutputs: {y: N}\n"
COPY = HEAD + "compute: y[n] = x[n]\n"


def computing(*lines):
    return HEAD + "compute: |\n" + "".join(f"  {line}\n" for line in lines)


def doubling_helpers(count, body="{0}(v) + {0}(v)"):
    return ["def f0(v): return v + v"] + [
        f"def f{i + 1}(v): return {body.format(f'f{i}')}" for i in range(count)
    ]


def calls_made(function):
    profile = cProfile.Profile()
    profile.runcall(function)
    return pstats.Stats(profile).total_calls


TOO_MUCH = {
    "file size": (COPY + "#" * limits.FILE_BYTES, "larger than"),
    "YAML nesting": ("doc: " + "[" * 50_000, "nests deeper"),
    "alias inside its anchor": ("doc: &a [*a]", "nests deeper"),
    "aliases of aliases": (
        "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20)),
        "expands past",
    ),
    "aliases of long text": (COPY + f"require: [&a {'N + ' * 20_000}N, {'*a, ' * 5000}]", "expands past"),
    "many values": (f"doc: [{'1,' * 100_000}]", "expands past"),
    "brackets": (computing(f"y[n] = {'(' * 5000}1{')' * 5000}"), "too many nested"),
    "a long sum": (computing(f"y[n] = {'1+' * 100_000}1"), "nests deeper"),
    "signs": (computing(f"y[n] = {'-' * 100_000}1"), "nests deeper"),
    "a long condition": (computing(f"y[n] = {'N or ' * 5000}N"), "levels"),
    "a long comparison": (computing(f"y[n] = {'N < ' * 5000}N"), "levels"),
    "helpers that double": (computing(*doubling_helpers(60), "y[n] = f60(x[n])"), "helpers inlined"),
    "helpers that square": (
        computing(*doubling_helpers(30, "{0}({0}(v))"), "y[n] = f30(x[n])"),
        "helpers inlined",
    ),
    "many large statements": (
        computing(*doubling_helpers(10), *(f"t{i}[n] = f10(x[n])" for i in range(500)), "y[n] = x[n]"),
        "with all inlined",
    ),
    "many conditions": (COPY + f"require: [{'N > 0, ' * 1000}]", "entries"),
    "conditions that double": (
        COPY + f"require: [&a {'(0 < ' * 11}N{' < 2)' * 11}, {'*a, ' * 150}]",
        "declarations pass",
    ),
    "a power tower": (computing("y[n] = 9 ** 9 ** 9 ** 9"), "64 bits"),
    "a power in a helper": (computing("def up(v): return v ** v", "y[n] = up(up(up(9)))"), "64 bits"),
    "a long literal": (computing(f"y[n] = 0x{'f' * 100_000}"), "64 bits"),
    "a long YAML integer": (COPY + f"dims: {{D: {'9' * 100_000}}}", "64 bits"),
    "loops": (computing(f"y[n] = sum(1 {' '.join(f'for i{i} in N' for i in range(13))})"), "nested `for`"),
    "dims": (COPY + "dims:\n" + "".join(f"  D{i}: D{i + 1}\n" for i in range(5000)), "entries"),
    "a long shape": (COPY.replace("x: N", "x: " + "N " * 50_000), "more than 32 dims"),
    "rank": (COPY + "dims: {S: {rank: 0..1000000}}", "range of ranks"),
    "a long name": (computing(f"y[n] = {'v' * 200_000}"), "unknown name"),
    "many mistakes": (computing(*(f"t{i} = u{i}" for i in range(10_000))), "unknown name"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
@pytest.mark.slow
def test_past_a_limit_the_refusal_is_short_and_cheap(tmp_path, case):
    text, cause = TOO_MUCH[case]
    (tmp_path / "op.yaml").write_text(text)

    def refuse():
        with pytest.raises(SpecError, match=cause) as caught:
            load_spec(tmp_path / "op.yaml")
        assert len(caught.value.diagnostics) <= limits.MISTAKES
        assert all(len(str(found)) < 1000 and found.fix for found in caught.value.diagnostics)

    assert calls_made(refuse) < 20_000_000


def test_the_ends_of_int64_can_be_written(tmp_path):
    text = (
        COPY + "params: {low: {type: int, default: -9223372036854775808}}\ndims: {D: 2 ** 62 - 1 + 2 ** 62}"
    )
    (tmp_path / "op.yaml").write_text(text)
    sizes = solve(load_spec(tmp_path / "op.yaml").signature, {"x": (1,)}, {})
    assert (sizes.values["low"], sizes.values["D"]) == (-(2**63), 2**63 - 1)


def chain(count, formula):
    steps = (f"t{i + 1}[n] = {formula.format(f't{i}')}" for i in range(count))
    return {"op": computing("t0[n] = x[n]", *steps, f"y[n] = t{count}[n]")}


GROWING = {
    "elementwise statements": lambda count: chain(count, "{0}[n] * 0.5 + {0}[n]"),
    "reductions": lambda count: chain(count, "{0}[n] / sum({0}[i] for i in N)"),
    "shifted reads": lambda count: chain(count, "{0}[n] + {0}[n // 2]"),
    "specs": lambda count: {f"op{i}": COPY for i in range(count // 4)},
}


@pytest.mark.parametrize("case", GROWING)
def test_ten_times_the_text_is_about_ten_times_the_work(tmp_path, case):
    def work(count):
        folder = tmp_path / str(count)
        folder.mkdir()
        for name, text in GROWING[case](count).items():
            (folder / f"{name}.yaml").write_text(text)
        return calls_made(lambda: build(folder, folder / "ops"))

    work(4)  # Imports and templates are loaded once.
    assert work(200) < 14 * work(20)
