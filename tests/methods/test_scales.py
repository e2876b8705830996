import re

import numpy as np
import pytest
from support import *

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]


def test_the_report_speaks_of_rating_scales_gaps_and_approximations():
    assert "--correlation polychoric" in str(dimred.fa(ITEMS, k=2))
    result = dimred.fa(ITEMS, k=2, correlation="polychoric", missing="pairwise")
    report = " ".join(str(result).split())
    assert "no test of fit" in report and "A2 (27)" in report and "approximate-scores" in codes(result)
    present = ITEMS.notna().astype(int)
    assert result.summary["n"] == (present.T @ present).min().min()
    assert result.tables["scores"]["F1"].isna().equals(ITEMS.isna().any(axis=1))


def test_reliability_matches_psych():
    result, expected = dimred.fa(sample("bfi"), k=5, rotation="oblimin"), R["alpha"]
    items = result.tables["items"][:5]
    scale = result.tables["reliability"].set_index("factor").loc[items["factor"][0]]
    close(scale[["items", "alpha", "standardized_alpha"]], [5, expected["alpha"], expected["standardized"]])
    close(items[["item_total", "alpha_if_dropped"]].T, [expected["item_total"], expected["if_dropped"]])


def first_scale(result):
    return result.tables["reliability"].set_index("factor").loc[result.tables["items"]["factor"][0]]


@pytest.mark.parametrize("options", [{"rotation": "varimax"}, {"rotation": "oblimin", "method": "pc"}])
@pytest.mark.parametrize(("last", "k"), [("C5", 2), ("O5", 5)])
def test_omega_depends_on_the_scales_own_items_alone(options, last, k):
    scale = first_scale(dimred.fa(sample("bfi").loc[:, :last], k=k, **options))
    close(scale[["items", "omega"]], [5, R["omega"]["omega"]], 1e-6)
    assert scale[["ordinal_alpha", "ordinal_omega"]].isna().all()


def test_polychoric_reliability_is_labelled_ordinal_beside_that_of_the_ratings():
    result = dimred.fa(sample("bfi").loc[:, :"C5"], k=2, correlation="polychoric")
    scale = first_scale(result)
    assert list(scale.index[-3:]) == ["determinacy", "ordinal_alpha", "ordinal_omega"]
    close(scale[["alpha", "omega"]], [R["alpha"]["alpha"], R["omega"]["omega"]], 1e-6)
    close(scale[["ordinal_alpha", "ordinal_omega"]], [R["omega"]["ordinal_alpha"], R["omega"]["ordinal_omega"]], 1e-4)
    assert "ordinal alpha  ordinal omega" in str(result)


@pytest.mark.parametrize("options", [{}, {"cutoff": 0.7}, {"max_k": 2}])
def test_the_reason_for_auto_claims_no_groups_that_the_solution_may_lack(options):
    result = dimred.fa(sample("bfi"), **options)
    reason = " ".join(str(result).split()).split("by the auto rule: ")[1].split(". ")[0]
    assert "three or more" not in reason and "group" not in reason
    assert re.search(rf"(after number|no more than) {result.summary['k']} ", reason)


def test_bootstrap_intervals_have_the_width_of_sampling_error():
    pattern = np.kron(np.eye(2), np.full((4, 1), 0.7))
    population = pattern @ pattern.T + 0.51 * np.eye(8)
    table = dimred.fa(with_correlations(population, 500), k=2, starts=2, bootstrap=200).tables["intervals"]
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()
    samples = (noise(500, 4, seed) @ np.linalg.cholesky(population[:4, :4]).T for seed in range(40))
    spread = np.std([values(dimred.fa(rows, k=1), "loadings") for rows in samples])
    close_in_ratio((table["high"] - table["low"])[table["estimate"] > 0.5].mean(), 2 * 1.96 * spread, 0.15)


def test_tables_that_dimred_wrote_serve_beside_data_in_another_encoding():
    data = sample("holzinger").add_prefix("문항")
    line = f"fa {written('a.csv', data.to_csv(index=False).encode('cp949'))} --encoding cp949 --k 3"
    expected = cli(f"{line} --table groups=keys.csv --loadings old.csv --table reliability").table()
    written("saved.csv", Path("keys.csv").read_text(encoding="utf-8").encode("cp949"))
    for keys in ("keys.csv", "saved.csv"):
        found = cli(f"{line} --scales {keys} --align-to old.csv --table reliability").table()
        close(sorted(found["alpha"]), sorted(expected["alpha"]))


def test_too_few_variables_point_to_answers_in_words():
    cli(f"fa {ROOT}/sample_data/export.csv --k 3").fails(1, "--levels")
