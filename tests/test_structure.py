"""What keeps the package easy to extend. The directions of imports are checked by `make lint`."""

import ast
import re

import pytest
from support import *

from dimred_cli.core import options
from dimred_cli.core import options as chains
from dimred_cli.core import options as choosing
from dimred_cli.core import options as fa
from dimred_cli.core import options as lda
from dimred_cli.core.warnings import WARNING_CODES
from dimred_cli.methods.component_rules import COMPONENT_RULES
from dimred_cli.methods.factor_rules import FACTOR_RULES
from dimred_cli.readers.opening import FORMATS
from dimred_cli.rows.transforms import TRANSFORMS
from dimred_cli.stats import extraction, rotation
from dimred_cli.stats import factor_solution as scores
from dimred_cli.stats.discriminant import TARGETS
from dimred_cli.summary.correlations import CORRELATIONS
from dimred_cli.summary.missing import POLICIES

SOURCES = {path: path.read_text("utf-8") for path in (ROOT / "dimred_cli").rglob("*.py")}


@pytest.mark.parametrize(
    ("names", "mapping"),
    [
        (options.INPUT_FORMATS, FORMATS),
        ((*chains.VALUE_STEPS, *chains.ROW_STEPS), TRANSFORMS),
        (options.CORRELATIONS, CORRELATIONS),
        ((None, *options.MISSING_POLICIES), POLICIES),
        (fa.METHODS, extraction.METHODS),
        (fa.ROTATIONS, rotation.ROTATIONS),
        (fa.OBLIQUE_ROTATIONS, [name for name, entry in rotation.ROTATIONS.items() if entry.oblique]),
        (fa.PROMAX_RECIPES, rotation.PROMAX_RECIPES),
        (fa.SCORE_METHODS, scores.SCORE_METHODS),
        (lda.SHRINKAGE_TARGETS, TARGETS),
        (choosing.PCA_RULES, COMPONENT_RULES),
        (choosing.FA_RULES, FACTOR_RULES),
    ],
)
def test_every_offered_name_has_its_entry(names, mapping):
    assert set(names) == set(mapping)


def test_every_warning_code_is_used():
    source = "".join(text for path, text in SOURCES.items() if path.name != "notices.py")
    assert [code for code in WARNING_CODES if f'"{code}"' not in source] == []


def test_the_mathematics_names_no_flag():
    assert [path.name for path, text in SOURCES.items() if "stats" in path.parts and re.search(" --[a-z]", text)] == []


def test_no_text_or_list_is_multiplied_by_a_condition():
    def is_condition(node):
        is_bool_call = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "bool"
        return is_bool_call or isinstance(node, ast.Compare | ast.BoolOp)

    products = [
        (path.name, node.lineno)
        for path, text in SOURCES.items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.Mult)
        and isinstance(node.left, ast.List | ast.Tuple | ast.JoinedStr | ast.Constant)
        and is_condition(node.right)
    ]
    assert products == []
