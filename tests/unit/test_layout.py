"""Rules of the source that no linter has."""

import ast
import re
from collections import defaultdict

import pytest

from tests.support.site import ROOT

_TYPE_NAME = re.compile(r"_?[A-Z][a-z]\w*")


@pytest.fixture(scope="module")
def statements():
    """Each statement at the top of a module, with its file."""
    return [
        (str(path.relative_to(ROOT)), statement)
        for path in (ROOT / "quzenixd").rglob("*.py")
        for statement in ast.parse(path.read_text()).body
    ]


def test_no_type_name_is_defined_twice(statements):
    files = defaultdict(list)
    for file, statement in statements:
        match statement:
            case ast.ClassDef(name) | ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                if _TYPE_NAME.fullmatch(name):
                    files[name].append(file)
    assert "Job" in files
    assert {name: places for name, places in files.items() if len(places) > 1} == {}


def test_no_constructor_takes_eight_arguments(statements):
    counts = {
        statement.name: len(method.args.args) - 1 + len(method.args.kwonlyargs)
        for _, statement in statements
        if isinstance(statement, ast.ClassDef)
        for method in statement.body
        if isinstance(method, ast.FunctionDef) and method.name == "__init__"
    }
    assert "Monitor" in counts
    assert {name: count for name, count in counts.items() if count >= 8} == {}
