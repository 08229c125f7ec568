"""The pages of `codegen verify --html` and `codegen bench --html`, as Chromium shows them."""

import base64
import io
import itertools
import json
import random
import shlex
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from typer.testing import CliRunner

import opsmith_ops
from browsing import boxes, read, start_chromium, visit
from building import build_package
from opsmith.backend.devices import current_device
from opsmith.bench.measure import Measurement
from opsmith.execute.call import describe, make_call
from opsmith.verify.maps import WrongMap
from opsmith.verify.tally import Cell, Sighting
from opsmith_codegen.cli import app
from opsmith_codegen.reports.figures import RED
from opsmith_codegen.reports.operations import operations
from opsmith_codegen.reports.speed import save_speed
from opsmith_codegen.reports.timed import Timed
from opsmith_codegen.reports.totals import Failure, Totals
from opsmith_codegen.reports.verification import save_verification

MARKUP = "<img src=x onerror=\"document.title='run'\"> &amp; $x^$"
SPEC = """
    params: {mode: {type: choice, of: ["</pre><b>", plain], default: plain}}
    inputs: {x: N C}
    outputs: {y: N C}
    layouts: {transposed: [x, y]}
    compute: y[n, c] = exp(x[n, c]) + 1 if mode == "</pre><b>" else x[n, c] / 3
"""
NAMES = [f"operator_with_a_long_name_{number}" for number in range(80)]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.mark.slow
def test_a_planted_fault_gets_its_cell_its_map_and_a_command_that_replays(browser, tmp_path):
    folder = tmp_path / "<i>it's & more"
    folder.mkdir()
    build_package(SPEC, folder, "faulty")
    build_package(SPEC, folder, "sound")
    kernel = folder / "ops" / "faulty" / "stage1_map.cl"
    kernel.write_text(kernel.read_text().replace("(y_result, y_)", "(y_result, lane == 1 ? y_ + 1 : y_)"))
    page = tmp_path / "new" / "verify.html"
    command = [sys.executable, "-c", "from opsmith_codegen.cli import app; app()", "verify", "--quick", "-j1"]
    command += ["--package", folder / "ops", "--html", page, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 1, result.stderr
    sound = json.loads(result.stdout)["operators"]["sound"]

    visit(browser, page)
    assert read(browser, "h1") == ["1 of 2 operators failed"]
    assert read(browser, "#matrix tbody th") == ["faulty", "sound"]
    assert read(browser, "tbody tr:last-child td")[:3] == ["ok", str(sound["programs"]), str(sound["passed"])]
    tips = read(browser, "tbody tr:last-child td.passed", "title")
    assert sum(int(tip.split(": ")[1].split()[0]) for tip in tips) == sound["passed"]
    assert 0 < int(read(browser, "tbody tr:last-child td")[4].removesuffix("%")) <= 100
    assert all(tip.startswith("faulty, ") for tip in read(browser, "td.failed", "title"))
    assert read(browser, "td.failed a", "hash")[0] == "#faulty"
    assert read(browser, "pre b, pre i, dd i") == [] and '"</pre><b>"' in read(browser, "details pre")[0]
    assert any(box["width"] > 300 for box in boxes(browser, "details[open] svg"))

    _, *replay = shlex.split(read(browser, "pre.replay")[0])
    again = invoke(*replay, "--html", page)
    assert again.exit_code == 1 and "wrong in" in again.output
    visit(browser, page)
    assert len(read(browser, "td.failed")) == len(read(browser, "details[open] svg")) == 1


def test_a_map_keeps_one_wrong_element_among_millions_and_its_place():
    wrong = np.zeros((4, 1200, 960, 1), bool)
    wrong[3, 1199, 15], wrong[0, :100, :10] = True, True
    where = WrongMap.of(wrong)
    assert (where.rows, where.cols) == (4800, 960)
    levels = np.array([list(map(int, row)) for row in where.cells])
    assert {tuple(at): levels[*at] for at in np.argwhere(levels)} == {(0, 0): 9, (47, 1): 1}
    striped = WrongMap.of((np.arange(8192) % 4 == 2) & (np.arange(8192) > 100)).close_up
    assert (striped.left, striped.cells) == (96, ("0000" + "0090" * 7,))
    assert WrongMap.of(np.array(True)).cells == ("9",)


def test_a_map_is_painted_where_the_elements_are_wrong(browser, tmp_path):
    wrong = np.zeros((200, 400), bool)
    wrong[:50, 300:] = True
    failure = Failure("test", "wrong", "replay", [Sighting("", "y", "", 5000, WrongMap.of(wrong))])
    page = tmp_path / "page.html"
    save_verification(page, {"op": Totals(failures=[failure])}, ok=False, facts={}, commands={})
    visit(browser, page)
    browser.execute_script("document.querySelector('svg').scrollIntoView()")
    picture = browser.find_element("css selector", "svg image").screenshot_as_base64
    pixels = imread(io.BytesIO(base64.b64decode(picture)))[..., :3]
    rows, cols = np.nonzero(np.abs(pixels - to_rgb(RED)).max(-1) < 0.02)
    assert (rows.mean() / pixels.shape[0], cols.mean() / pixels.shape[1]) == pytest.approx(
        (1 / 8, 7 / 8), abs=0.02
    )


def test_eighty_operators_fit_the_matrix_and_text_is_escaped(browser, tmp_path):
    dtypes = ("float16", "bfloat16", "float32", "float64", "mixed")
    keys = list(itertools.product(dtypes, ("packed", "channels_last", "strided")))
    operators = {name: Totals(9, cells=dict.fromkeys(keys, Cell(9, used=0.25))) for name in NAMES}
    sighting = Sighting(MARKUP, MARKUP, MARKUP, 1, WrongMap.of(np.eye(2, dtype=bool)))
    operators[NAMES[50]].failures = [Failure(MARKUP, MARKUP, None, [sighting])]
    page = tmp_path / "page.html"
    facts, commands = {"Device": MARKUP}, {NAMES[50]: MARKUP}
    save_verification(page, operators, ok=False, facts=facts, commands=commands, errors=[MARKUP])
    visit(browser, page)
    assert read(browser, "td.passed") == ["25"] * 80 * 15 and read(browser, "tbody th")[0] == NAMES[50]
    assert read(browser, "img") == [] and read(browser, "pre, summary") == [MARKUP] * 4
    browser.execute_script("scrollTo(0, 1200)")
    assert boxes(browser, "thead")[0]["top"] == 0


def test_bench_plots_the_calls_that_it_timed(browser, tmp_path):
    build_package(SPEC, tmp_path, "third")
    build_package("{inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n]'}", tmp_path, "same")
    page = tmp_path / "bench.html"
    result = invoke("bench", "--package", tmp_path / "ops", "--megabytes", 1, "--html", page, "--json")
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    visit(browser, page)
    assert read(browser, "#calls td:first-child") == ["same", "third"]
    same = report["results"][0]
    share = same["bytes"] / report["copy_bytes_per_second"] / same["seconds"]
    assert f"same float32: {share:.0%} of the floor's speed, which memory sets" in read(
        browser, "#bars title"
    )
    assert [tip.split()[0] for tip in read(browser, "#roofline title")] == ["third"]
    assert "not on the plot: same." in read(browser, "main")[0]


def test_eighty_calls_have_bars_to_scale_and_labels_that_do_not_collide(browser, tmp_path):
    draw = random.Random(0)
    calls = []
    for name in NAMES:
        work = int(1e6 * 2 ** draw.uniform(-3, 8))
        seconds = max(1e-6, work / 2e13) / draw.uniform(0.1, 1)
        calls.append(Timed(name, "float32", "", [name], seconds, 10**6, work, 1e12, 2e13))
    page = tmp_path / "page.html"
    roofs, facts = {"float32": 2e13}, {"Device": MARKUP}
    save_speed(page, calls, columns=["operator"], copy_rate=1e12, roofs=roofs, facts=facts, failures=[MARKUP])
    visit(browser, page)
    assert read(browser, "img") == [] and read(browser, "pre") == [MARKUP]
    widths = np.array([box["width"] for box in boxes(browser, "#bars g:has(> title)")])
    shares = np.sort([call.share for call in calls])
    np.testing.assert_allclose(widths / widths[-1], shares / shares[-1], atol=0.002)
    assert len(read(browser, "#roofline title")) == 80
    for plot, least in ("#bars", 80), ("#roofline", 10):
        texts = zip(read(browser, f"{plot} text"), boxes(browser, f"{plot} text"))
        labels = [box for text, box in texts if text in NAMES]
        assert len(labels) >= least
        for a, b in itertools.combinations(labels, 2):
            beside = a["right"] <= b["left"] + 1 or b["right"] <= a["left"] + 1
            assert beside or abs(a["top"] - b["top"]) > 0.7 * a["height"]


def test_operations_follow_the_outputs_and_the_branch_of_the_call(make_operator):
    def count(op, outputs=None, **params):
        call = make_call(op.signature, {"x": np.ones((6, 10), np.float32)}, params, outputs, None)
        return operations(op, Measurement.of(op.plan(describe(op.signature, call), current_device()), 1))

    assert count(make_operator(SPEC)) == 60
    assert count(make_operator(SPEC), mode="</pre><b>") == 120
    assert count(opsmith_ops.layer_norm, "mean") == 60
    assert count(opsmith_ops.layer_norm) == 60 * (1 + 3 + 4) + 6 * 2


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_a_path_that_cannot_be_written_is_refused_before_any_work(tmp_path, command):
    (tmp_path / "file").write_text("kept")
    for target in tmp_path, tmp_path / "file" / "page.html":
        result = invoke(command, "--html", target)
        assert result.exit_code == 2 and "--html:" in result.stderr and not result.stdout
    assert (tmp_path / "file").read_text() == "kept"
