"""What holds for every shipped spec, and for the page that lists them."""

import runpy

import pytest

from building import SPECS
from opsmith_codegen.project.load import load_spec
from opsmith_codegen.spec import find_specs


def test_the_page_of_operators_is_current():
    script = runpy.run_path(str(SPECS.parent / "scripts" / "document_operators.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/document_operators.py"


@pytest.mark.parametrize("path", find_specs(SPECS), ids=lambda path: path.stem)
def test_a_spec_documents_itself_and_its_params(path):
    spec = load_spec(path)
    assert spec.doc
    assert [name for name in spec.signature.param_names if not spec.docs.get(name)] == []
