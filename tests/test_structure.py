"""What keeps the package easy to extend."""

import re

import pytest
from support import *

from dimred_cli.analysis import choosing, correlations, intake
from dimred_cli.core import options
from dimred_cli.core.notices import WARNING_CODES
from dimred_cli.sources import opening
from dimred_cli.stats import discriminant, extraction, factor_scores, rotation

MAY_IMPORT = {
    "core": set(),
    "stats": {"core", "engine"},
    "engine": {"core"},
    "sources": {"core", "engine"},
    "analysis": {"core", "engine", "sources", "stats"},
    "output": {"core"},
    "cli": {"core", "engine", "analysis", "output"},
}


def source_of(folder):
    return "".join(path.read_text() for path in (ROOT / "dimred_cli" / folder).glob("*.py"))


@pytest.mark.parametrize(
    ("names", "mapping"),
    [
        (options.INPUT_FORMATS, opening.FORMATS),
        (options.TRANSFORMS, intake.TRANSFORMS),
        (options.CORRELATIONS, correlations.CORRELATIONS),
        (options.METHODS, extraction.METHODS),
        (options.ROTATIONS, rotation.ROTATIONS),
        (options.PROMAX_RECIPES, rotation.PROMAX_RECIPES),
        (options.SCORE_METHODS, factor_scores.SCORE_METHODS),
        (options.SHRINKAGE_TARGETS, discriminant.TARGETS),
        (options.FA_RULES, choosing.RULES),
    ],
)
def test_every_offered_name_has_its_function(names, mapping):
    assert set(names) == set(mapping)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_go_one_way(folder):
    assert set(re.findall(r"from dimred_cli\.(\w+)", source_of(folder))) <= MAY_IMPORT[folder] | {folder}


def test_every_warning_code_is_used():
    source = "".join(map(source_of, ("analysis", "sources", "output")))
    assert [code for code in WARNING_CODES if f'"{code}"' not in source] == []
