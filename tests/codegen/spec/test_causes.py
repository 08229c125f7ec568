"""A refusal names its cause, and guesses no other."""

import math
import textwrap

import numpy as np
import pytest

from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import SpecError, find_specs
from opsmith_codegen.spec.typecheck import ARITY, REDUCTIONS

SPEC = """\
doc: Scales x.
params:
  mode: {type: choice, of: [up, down]}
inputs:
  x: N S...
outputs:
  y: N S...
compute: |
  y[n, s] = 2 * x[n, s] if mode == "up" and x[n, s] <= 1 else -x[n, s]
"""
NBSP = "\u00a0"

DAMAGED = {
    "no-break indentation": (SPEC.replace("  ", NBSP * 2), "no-break space (U+00A0)"),
    "no-break spaces in turn": (SPEC.replace("  ", NBSP + " "), "no-break space"),
    "one line of them": (SPEC.replace("  x:", NBSP * 2 + "x:"), ":5: no-break space"),
    "one after a colon": (SPEC.replace("  y: ", "  y:" + NBSP), ":7: no-break space"),
    "one in a statement": (
        SPEC.replace(" ", NBSP, 2).replace(NBSP, " ", 1).replace("2 *", f"2{NBSP}*"),
        ":9: no-",
    ),
    "ideographic spaces": (SPEC.replace("  ", "\u3000"), "ideographic space"),
    "a zero-width space": (SPEC.replace("inputs", "\u200binputs"), ":4: an invisible zero width space"),
    "a fence": (f"```yaml\n{SPEC}```\n", ":1: this line is a Markdown fence"),
    "a fence of tildes": (f"~~~\n{SPEC}~~~\n", "Markdown fence"),
    "half a fence": (f"{SPEC}```", ":10: this line is a Markdown fence"),
    "a fence in a reply": (
        f"Here it is:\n\n```yaml\n{SPEC}```\nEnjoy!\n",
        ":3: this line is a Markdown fence",
    ),
    "a fence after a sentence": (f"Try this.\n\n```yaml\n{SPEC}```\n", ":3: this line is a Markdown fence"),
    "a fence in a list": (textwrap.indent(f"```yaml\n{SPEC}```\n", "   "), "Markdown fence"),
    "a fence and no-break spaces": (f"```\n{SPEC}```\n".replace("  ", NBSP * 2), "Markdown fence"),
    "a quotation": (textwrap.indent(SPEC, "> "), "`>` of a quotation"),
    "a diff": (textwrap.indent(SPEC, "+"), "is a diff"),
    "line numbers": (
        "".join(f"{n:3}  {line}\n" for n, line in enumerate(SPEC.splitlines(), 1)),
        "their numbers",
    ),
    "a conflict": (f"<<<<<<< HEAD\n{SPEC}=======\n>>>>>>> main\n", "merge conflict"),
    "curly quotes": (SPEC.replace('"up"', "\u201cup\u201d"), 'fix: write `"`'),
    "a minus sign": (SPEC.replace("-x", "\u2212x"), "fix: write `-`"),
    "an ellipsis": (SPEC.replace("...", "\u2026"), "fix: write `...`"),
    "less or equal": (SPEC.replace("<=", "\u2264"), "fix: write `<=`"),
    "a full-width colon": (SPEC.replace("inputs:", "inputs\uff1a"), "fullwidth colon"),
    "HTML": (SPEC.replace("<", "&lt;"), "`&lt;` is HTML"),
    "a web page": (f"<!DOCTYPE html>\n<pre>\n{SPEC}</pre>", "web page"),
    "rich text": ("{\\rtf1\\ansi\n" + SPEC.replace("\n", "\\\n") + "}", "rich text"),
}


def refusal(folder, text):
    (folder / "op.yaml").write_text(text, "utf-8")
    with pytest.raises(SpecError) as caught:
        load_spec(folder / "op.yaml")
    return str(caught.value).replace(str(folder), "")


@pytest.mark.parametrize("case", DAMAGED)
def test_damage_from_pasting_is_named(case, tmp_path):
    text, cause = DAMAGED[case]
    message = refusal(tmp_path, text)
    assert cause in message
    assert "tabs" not in message


def test_the_same_characters_in_a_doc_are_neither_refused_nor_blamed(tmp_path):
    doc = f"doc: |\n  \u201cTwice\u201d{NBSP}x \u2014 &lt;\u2026\n  ```\n  y = op(x)\n  ```"
    text = SPEC.replace("doc: Scales x.", doc)
    assert refusal(tmp_path, text.replace("2 *", "k *")).startswith("/op.yaml:13: unknown name `k`")
    (tmp_path / "op.yaml").write_text(text, "utf-8")
    assert NBSP in load_spec(tmp_path / "op.yaml").doc


def test_a_suffix_that_an_editor_added_is_named(tmp_path):
    (tmp_path / "op.yaml.txt").write_text(SPEC)
    with pytest.raises(SpecError, match=r"rename op\.yaml\.txt to op\.yaml"):
        find_specs(tmp_path)


def computing(*lines):
    return "inputs: {x: N}\noutputs: {y: N}\ncompute: |\n" + "".join(f"  {line}\n" for line in lines)


def test_no_other_function_is_taken_for_a_slip(tmp_path):
    real = {*dir(math), *(name for name in np.__all__ if isinstance(getattr(np, name), np.ufunc))}
    real |= {"exp10", "expit", "logit", "logsigmoid", "hardtanh", "softsign", "sinpi", "mix", "cot", "erfinv"}
    names = sorted(name for name in real - {*ARITY, *REDUCTIONS} if name[0] != "_")
    for some in (names[at : at + 40] for at in range(0, len(names), 40)):
        message = refusal(
            tmp_path, computing(*(f"t_{name}[n] = {name}(x[n])" for name in some), "y[n] = x[n]")
        )
        assert "did you mean" not in message
        assert all(f"def {name}(...)" in message for name in some)


@pytest.mark.parametrize(
    ("slip", "meant"),
    [("epx", "exp"), ("sigmod", "sigmoid"), ("Tanh", "tanh"), ("summ", "sum"), ("twce", "twice")],
)
def test_a_slip_still_gets_its_guess(slip, meant, tmp_path):
    text = computing("def twice(v): return 2 * v", f"y[n] = {slip}(x[n])")
    assert f"did you mean `{meant}`?" in refusal(tmp_path, text)


@pytest.mark.parametrize(
    "lines",
    [
        ["y[n] = x[n] + (y[n - 1] if n > 0 else 0)"],
        ["y[n] = x[n] / sum(y[j] for j in N)"],
        ["t = t + 1", "y[n] = x[n] * t"],
        ["def before(i): return y[i - 1]", "y[n] = x[n] + before(n)"],
    ],
)
def test_a_statement_that_reads_itself_is_told_so(lines, tmp_path):
    message = refusal(tmp_path, computing(*lines))
    assert "is read by its own statement" in message
    assert message.count("fix:") == 1
