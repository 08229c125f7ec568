"""The simplifications behind `--standalone`, on C that is written to mislead them."""

from dataclasses import replace
from random import Random

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal

from opsmith.backend.devices import current_device
from opsmith_codegen.export.standalone.c.parse import parse
from opsmith_codegen.export.standalone.c.printer import Printer, formatted
from opsmith_codegen.export.standalone.passes import simplified

pytestmark = pytest.mark.usefixtures("through_opencl")

ITEMS, SLOTS = 8, 256
HELPERS = """
static inline float add(float a, float b) { return a + b; }
static inline float times(float a, float b) { return a * b; }
static inline uchar narrow(uchar a) { return a + 1; }
static inline int second(int a, int b) { return b; }
static inline void bump(int *a) { *a += 1; }
"""


def source_of(body):
    return f"""{HELPERS}
kernel void test(global const float *restrict f, global long *restrict results) {{
    const uint item = get_group_id(0);
    global long *out = results + item * {SLOTS};
    const float a = f[item], b = f[item + {ITEMS}], c = -f[item] * b;
    {body}
}}"""


def simple(source, quotes=()):
    functions = [replace(each, groups=ITEMS, group_size=1) for each in parse(source, ["test"]).functions]
    printer, functions = Printer(), simplified(functions, quotes)
    code = [printer.function(each, each.name, {}) for each in functions]
    return formatted("\n".join([*printer.typedefs, *code])), [param.name for param in functions[-1].params]


def results_of(source, names=("f", "results")):
    device = current_device()
    hosts = {
        "f": np.random.default_rng(0).random(2 * ITEMS, np.float32),
        "results": np.zeros((ITEMS, SLOTS), np.int64),
    }
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = {name: cl.Buffer(device.context, flags, hostbuf=host) for name, host in hosts.items()}
    kernel = cl.Kernel(cl.Program(device.context, source).build(device.options, cache_dir=False), "test")
    kernel(device.queue, (ITEMS,), (1,), *(buffers[name] for name in names))
    cl.enqueue_copy(device.queue, hosts["results"], buffers["results"])
    return hosts["results"]


def check(body):
    text, names = simple(source_of(body))
    assert_array_equal(results_of(text, names), results_of(source_of(body)), text)
    return text


def check_floats(body):
    """NVIDIA's compiler also fuses across expressions, wherever it sees a product meet a sum."""
    return simple(source_of(body))[0] if current_device().nvidia_generation else check(body)


def test_a_product_stays_in_or_out_of_its_sum():
    text = check_floats("""
        out[0] = as_int(add(a * b, c));
        out[1] = as_int(times(a, b) - c);
        out[2] = as_int((item < 100 ? b * a : 1.0f) + c);
        out[3] = as_int((1 ? a * a : 1.0f) + c);
        out[4] = as_int(b * b + add(a, 0));
    """)
    for kept in ("(a * b) + c", "(a * b) - c", "(b * a) + c"):
        assert f"apart_float{kept}" in text
    assert "as_int(a * a + c)" in text and "b * b + (a + 0.0f)" in text


def test_a_product_of_floats_does_not_become_one_of_constants():
    text = check_floats("const float w = item < 100 ? 0.1f : a; out[0] = as_int(w * 0.3f + -0.03f);")
    assert "apart_float(w) * 0.3f" in text


def test_integers_wrap_and_convert_as_in_c():
    text = check("""
        const uint before = item * 4 - 3u;
        out[0] = before + 3 < 20;
        out[1] = before < 20;
        out[2] = (1 ? -1 : item) > 0;
        out[3] = -7 / 2 * 10 + -7 % 2;
        out[4] = narrow(item + 250);
        out[5] = (long)(item * 4294967295u + 2u);
        out[6] = (int)item - 4 < 2u;
        out[7] = (item - 4) / 2 + ((int)item - 4) / 2;
        out[8] = 1u << (item + 30);
        out[9] = (bool)(item * 256) + (uchar)(item * 256);
        out[10] = (ulong)item * 0x40000000u;
    """)
    assert "out[3] = -31;" in text


def test_effects_and_changing_values_survive():
    check("""
        int n = 0, unused = n++, copy = n;
        bump(&n);
        out[0] = second(n++, copy);
        if (++n > 2 && 0) out[1] = 1;
        int pointed = 1, *pointer = &pointed, old = pointed;
        *pointer = item;
        out[2] = n * 100 + pointed * 10 + old;
        const long read = out[2];
        out[2] = 7;
        out[3] = read;
        int count = 0;
        for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) if (++count % 8 == 0) out[4] = i + j;
        for (int i = 0; i < 2; i++) { out[5] += 1; if (item > 3 && out[5] < 3) i--; }
        for (uchar i = 254; i != 1; i++) out[6] += i;
        for (int whole = 1; whole >= 0; whole--) { int m = 5; if (whole && item) m = 6; out[7 + whole] = m; }
        long debt = 0;
        for (int i = 0; i < 9; i++) debt += -36;
        out[10] = debt;
        if (n > 0) n = -n;
        if (n > 0) out[9] = 1;
    """)


def test_loops_are_joined_only_lane_by_lane():
    text = check("""
        long direct[4], turned[4], stale[4];
        for (int i = 0; i < 4; i++) direct[i] = as_int(f[i]);
        for (int i = 0; i < 4; i++) results[item * 256 + i] = direct[i];
        for (int i = 0; i < 4; i++) turned[i] = item + i;
        for (int i = 0; i < 4; i++) out[4 + i] = turned[3 - i];
        for (int i = 0; i < 4; i++) stale[i] = out[4 + i];
        for (int i = 0; i < 4; i++) out[5 + i] = stale[i];
    """)
    assert "direct[" not in text and "turned[" in text and "stale[" in text


def integer_expression(rng, depth):
    """It has no division by zero and no signed overflow, but much that wraps around."""
    if not depth:
        return rng.choice(
            ["item", "item", "i", "(int)item", "0", "1", "3", "-2", "4u", "16", "4294967295u", "5l"]
        )
    a, b = integer_expression(rng, depth - 1), integer_expression(rng, rng.randrange(depth))
    unsigned = rng.choice(["uint", "ulong"])
    return rng.choice(
        [
            f"(({rng.choice(['int', 'uint', 'long', 'ulong', 'uchar', 'short', 'bool'])}){a})",
            f"(({unsigned}){a} {rng.choice('+-*')} ({unsigned}){b})",
            f"(({unsigned}){a} {rng.choice('+*')} {rng.choice(['1', '4', '7u', '4294967292u'])})",
            f"((short){a} {rng.choice('+-*')} (char){b})",
            f"({a} {rng.choice('/%')} {rng.choice(['1', '2', '4u', '7', '8l'])})",
            f"({a} {rng.choice(['&', '|', '^', '&&', '||'])} {b})",
            f"({a} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {b})",
            f"(({unsigned}){a} {rng.choice(['<<', '>>'])} {rng.choice(['0', '3', '31', 'i'])})",
            f"({integer_expression(rng, depth - 1)} ? {a} : {b})",
            f"({rng.choice('!~')}{a})",
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_random_integer_expressions_keep_their_values(seed):
    rng = Random(seed)
    lines = [f"out[i * 80 + {at}] = {integer_expression(rng, rng.randint(2, 4))};" for at in range(80)]
    check("for (int i = 0; i < 3; i++) {" + "\n".join(lines) + "}")


def test_a_quoted_statement_outlives_its_helper():
    source = """
        // y[i] = x[i] + 1
        static inline long y_value(long x, int *faulted) { return x + 1; }

        kernel void test(global long *out) {
            int faulted = 0;
            out[0] = y_value(out[1], &faulted);
            if (faulted) out[2] = faulted;
        }"""
    text, _ = simple(source, {"// y[i] = x[i] + 1"})
    assert text.endswith("{\n    // y[i] = x[i] + 1\n    out[0] = out[1] + 1;\n}")
