"""What keeps the package easy to extend. The directions of imports are checked by `make lint`."""

import ast
import re
from graphlib import TopologicalSorter

import pytest
from support import ROOT

from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.core import compatibility, options
from dimred_cli.core.flags import declared, flag_name
from dimred_cli.core.warnings import WARNING_CODES
from dimred_cli.methods.component_rules import COMPONENT_RULES
from dimred_cli.methods.factor_rules import FACTOR_RULES
from dimred_cli.report import fa_paper
from dimred_cli.report.methods import RULE_NAMES, TRANSFORM_NAMES
from dimred_cli.stats import extraction, factor_solution, rotation
from dimred_cli.stats.discriminant import TARGETS
from dimred_cli.summary.matrix import OTHER_CORRELATIONS
from dimred_cli.summary.scaling import SCALINGS
from dimred_cli.summary.transforms import TRANSFORMS

SOURCES = {path: path.read_text("utf-8") for path in (ROOT / "dimred_cli").rglob("*.py")}


@pytest.mark.parametrize(
    ("names", "mapping"),
    [
        ((*options.ELEMENTWISE_TRANSFORMS, *options.ROW_TRANSFORMS), TRANSFORMS),
        (TRANSFORMS, TRANSFORM_NAMES),
        (options.METHODS, fa_paper.EXTRACTIONS),
        (options.ROTATIONS, ["none", *fa_paper.ROTATIONS]),
        (options.SCORE_METHODS, fa_paper.SCORE_METHODS),
        (options.FA_RULES, RULE_NAMES),
        (options.CORRELATIONS, ["pearson", *OTHER_CORRELATIONS]),
        (options.SCALING_OPTIONS, SCALINGS),
        (options.METHODS, extraction.METHODS),
        (options.ROTATIONS, rotation.ROTATIONS),
        (options.OBLIQUE_ROTATIONS, [name for name, entry in rotation.ROTATIONS.items() if entry.oblique]),
        (options.PROMAX_RECIPES, rotation.PROMAX_RECIPES),
        (options.SCORE_METHODS, factor_solution.SCORE_METHODS),
        (options.SHRINKAGE_TARGETS, TARGETS),
        (options.PCA_RULES, COMPONENT_RULES),
        (options.FA_RULES, FACTOR_RULES),
    ],
)
def test_every_offered_name_has_its_entry(names, mapping):
    assert set(names) == set(mapping)


def test_every_warning_code_is_used():
    source = "".join(text for path, text in SOURCES.items() if path.name != "warnings.py")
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


def test_every_condition_in_the_table_of_incompatible_options_exists():
    """A misspelt condition would never hold, and its rule would silently do nothing."""
    flags = {(name, command): flag for command in COMMANDS for name, flag, _ in declared(options.Options, command)}
    known = {*COMMANDS, *compatibility.OTHER_CONDITIONS, "--cv loo"}
    for (name, _), flag in flags.items():
        known |= {flag_name(name), *(f"{flag_name(name)} {choice}" for choice in flag.choices)}
    for rule in compatibility.INCOMPATIBLE:
        assert {*rule.subjects, *rule.excludes, *rule.needs} <= known, rule


def test_no_modules_import_each_other_in_a_circle():
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): text for path, text in SOURCES.items()}
    imports = {
        module: {
            name
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if name in modules
        }
        for module, text in modules.items()
    }
    assert len(list(TopologicalSorter(imports).static_order())) == len(modules)
