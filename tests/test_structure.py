"""What keeps the package easy to extend."""

import pytest
from support import *

from dimred_cli.analysis import choosing, correlations, intake
from dimred_cli.core import options
from dimred_cli.core.notices import WARNING_CODES
from dimred_cli.sources import opening
from dimred_cli.stats.discriminant import shrinkage
from dimred_cli.stats.factor import extraction, rotation, scores


def source_of(folder):
    return "".join(path.read_text() for path in (ROOT / "dimred_cli" / folder).rglob("*.py"))


@pytest.mark.parametrize(
    ("names", "mapping"),
    [
        (options.INPUT_FORMATS, opening.FORMATS),
        (options.TRANSFORMS, intake.TRANSFORMS),
        (options.CORRELATIONS, correlations.CORRELATIONS),
        (options.METHODS, extraction.METHODS),
        (options.ROTATIONS, rotation.ROTATIONS),
        (options.PROMAX_RECIPES, rotation.PROMAX_RECIPES),
        (options.SCORE_METHODS, scores.SCORE_METHODS),
        (options.SHRINKAGE_TARGETS, shrinkage.TARGETS),
        (options.FA_RULES, choosing.RULES),
    ],
)
def test_every_offered_name_has_its_function(names, mapping):
    assert set(names) == set(mapping)


def test_every_warning_code_is_used():
    source = "".join(map(source_of, ("analysis", "sources", "output")))
    assert [code for code in WARNING_CODES if f'"{code}"' not in source] == []
