"""Each whole spec that the pages on the language show builds."""

import re

import pytest

from building import ROOT
from interpreter import spec_of
from opsmith_codegen.emit.package import operator_files

PAGES = [(ROOT / "docs" / page).read_text("utf-8") for page in ("language.md", "calls.md", "recurrences.md")]
SPECS = {name: text for text, name in re.findall(r"(?ms)^```yaml\n(name: (\w+)\n.*?)^```", "".join(PAGES))}


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_builds(name):
    assert f"test_{name}.py" in operator_files(spec_of(SPECS[name]))
