"""Extractions, rotations, scores, hierarchies and reliability, against factanal, psych and GPArotation."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXACT,
    ROOT,
    R,
    close,
    close_in_ratio,
    lined_up,
    message,
    noise,
    read,
    sample,
    values,
    with_correlations,
    written,
)

import dimred_cli as dimred
from dimred_cli.core.options import ROTATIONS

BLIND_ROTATIONS = [name for name in ROTATIONS if name != "target"]
EXACT_COMMUNALITIES = [0.81, 0.52, 0.112, 0.64, 0.63, 0.16, 0.7225, 0.628, 0.28]
PSYCH = json.loads((ROOT / "tests/reference/questionnaires.json").read_text("utf-8"))


def fitted(name, **options):
    return dimred.fa(sample(name), k=R["factanal"][name]["k"], **options)


def close_columns(found, expected, tolerance):
    close(found, lined_up(found, expected), tolerance)


def first_scale(result):
    return result.tables["reliability"].set_index("factor").loc[result.tables["items"]["factor"][0]]


@pytest.mark.parametrize("name", R["factanal"])
def test_maximum_likelihood_matches_factanal(name):
    expected, result = R["factanal"][name], fitted(name)
    close(result.tables["communalities"]["uniqueness"], expected["uniquenesses"], 1e-5)
    close_columns(values(result, "unrotated"), expected["unrotated"], 1e-5)
    for statistic in ("chi2", "df", "p_value"):
        close_in_ratio(result.summary[statistic], expected[statistic], 1e-6)


@pytest.mark.parametrize("method", ["paf", "minres", "pc"])
@pytest.mark.parametrize("name", R["psych"])
def test_other_extractions_match_psych(name, method):
    close_columns(values(fitted(name, method=method, rotation="none"), "loadings"), R["psych"][name][method], 1e-4)


@pytest.mark.parametrize("name", R["psych"])
def test_indices_match_psych(name):
    result = fitted(name)
    for statistic, expected in R["psych"][name]["summary"].items():
        close(result.summary[statistic], expected, 1e-3)
    close(result.tables["adequacy"]["msa"], R["psych"][name]["msa"])
    s = result.summary
    close(s["cfi"], 1 - (s["chi2"] - s["df"]) / (s["bartlett_chi2"] - s["bartlett_df"]))


@pytest.mark.parametrize("kind", ["normalized", "raw"])
@pytest.mark.parametrize("rotation", R["rotations"]["bfi"])
@pytest.mark.parametrize("name", R["rotations"])
def test_rotations_match_gparotation(name, rotation, kind):
    result = fitted(name, rotation=rotation, no_normalize=kind == "raw")
    close_columns(values(result, "loadings"), R["rotations"][name][rotation][kind], 1e-4)


@pytest.mark.parametrize("recipe", ["stats", "psych"])
@pytest.mark.parametrize("name", R["promax"])
def test_promax_matches_r(name, recipe):
    result = fitted(name, rotation="promax", promax_recipe=recipe)
    close_columns(values(result, "loadings"), R["promax"][name][recipe], 1e-3)


@pytest.mark.parametrize(
    ("recipe", "row"),
    [("spss", [0.959, -0.098, -0.002]), ("stats", [0.960, -0.073, -0.046]), ("psych", [0.973, -0.073, -0.091])],
)
def test_each_promax_recipe_has_its_own_answer(recipe, row):
    close(
        sorted(values(dimred.fa(EXACT, k=3, rotation="promax", promax_recipe=recipe), "loadings")[0]), sorted(row), 1e-3
    )


@pytest.mark.parametrize("method", R["scores"]["bfi"])
@pytest.mark.parametrize("name", R["scores"])
def test_scores_match_psych(name, method):
    result = fitted(name, rotation="varimax" if method == "anderson-rubin" else "oblimin", score_method=method)
    close_columns(values(result, "scores")[:5], R["scores"][name][method], 1e-3)


def test_scores_have_the_correlations_that_their_methods_promise():
    uncorrelated, faithful = (
        fitted("bfi", rotation="promax", score_method=how) for how in ("anderson-rubin", "ten-berge")
    )
    close(np.cov(values(uncorrelated, "scores").T), np.eye(5))
    close(np.cov(values(faithful, "scores").T), values(faithful, "factor-correlations"))
    regression = fitted("bfi", rotation="promax")
    close(values(regression, "scores").std(axis=0, ddof=1), regression.tables["reliability"]["determinacy"])


@pytest.mark.parametrize("method", ["mean", "weighted-mean"])
def test_group_scores_turn_reversed_items(method):
    data, result = sample("bfi"), fitted("bfi", rotation="oblimin", score_method=method)
    items = result.tables["groups"].set_index("variable").loc["A1":"A5"]
    assert items["reversed"].tolist() == [True, False, False, False, False]
    weights = np.sign(items["loading"]) if method == "mean" else items["loading"]
    expected = ((data - data.mean()) / data.std())[items.index] @ weights / weights.abs().sum()
    close(result.tables["scores"][items["factor"].iloc[0]], expected)
    assert "N4" in message(result, "cross-loading")


@pytest.mark.parametrize("rotation", BLIND_ROTATIONS)
@pytest.mark.parametrize("method", ["ml", "paf", "minres"])
def test_an_exact_model_is_recovered_whatever_the_rotation(method, rotation):
    result = dimred.fa(EXACT, k=3, method=method, rotation=rotation)
    pattern, phi = values(result, "loadings"), values(result, "factor-correlations")
    close(result.tables["communalities"]["communality"], EXACT_COMMUNALITIES, 1e-7)
    close(pattern @ phi @ pattern.T + np.diag(1 - np.array(EXACT_COMMUNALITIES)), read(EXACT).corr(), 1e-7)
    close(values(result, "structure"), pattern @ phi)
    sizes = result.tables["variance"]["ss_loadings"]
    close(sizes, np.diag(phi @ pattern.T @ pattern))
    assert sizes.is_monotonic_decreasing and (pattern.sum(axis=0) > 0).all()


def test_covariances_only_rescale_maximum_likelihood():
    plain, own_units = fitted("wine"), fitted("wine", standardize=False)
    close(values(own_units, "loadings"), values(plain, "loadings") * sample("wine").std().to_numpy()[:, None], 1e-8)
    close(values(own_units, "scores"), values(plain, "scores"))


def test_principal_components_of_covariances():
    spectrum, vectors = np.linalg.eigh(sample("holzinger").cov())
    result = fitted("holzinger", standardize=False, method="pc", rotation="none")
    close_columns(values(result, "loadings"), (vectors * np.sqrt(spectrum))[:, -3:], 1e-9)


@given(
    st.integers(6, 12),
    st.integers(1, 3),
    st.sampled_from([20, 60, 500]),
    st.sampled_from(BLIND_ROTATIONS),
    st.integers(0, 999),
)
def test_random_models_converge_and_ignore_the_order_of_columns(p, k, n, rotation, seed):
    data = noise(n, 2, seed).to_numpy() @ noise(2, p, seed + 1).to_numpy() + noise(n, p, seed + 2)
    first, second = (dimred.fa(table, k=k, rotation=rotation, starts=3) for table in (data, data.iloc[:, ::-1]))
    assert first.summary["converged"]
    close(values(first, "loadings"), values(second, "loadings")[::-1], 1e-4)
    close(values(first, "communalities")[:, :2].sum(axis=1), np.ones(p), 1e-2)


def test_a_total_of_several_factors_has_its_total_omega_or_none():
    pattern = np.kron(np.eye(4), np.full((4, 1), 0.8))
    matrix = pattern @ pattern.T + 0.36 * np.eye(16)
    data = with_correlations(matrix)
    total = written("total.csv", "variable,factor\n" + "".join(f"{name},Total\n" for name in data))
    close(dimred.fa(data, k=4, scales=total).tables["reliability"]["omega"], 1 - 16 * 0.36 / matrix.sum(), 1e-6)

    one_factor = dimred.fa(data, k=1, scales=total)
    assert one_factor.tables["reliability"]["omega"].isna().all() and "Omega is not given for Total" in str(one_factor)


@pytest.mark.parametrize(("name", "k", "method"), [("ability", 4, "ml"), ("holzinger", 3, "uls")])
def test_the_hierarchy_is_that_of_psych(name, k, method):
    result = dimred.fa(sample(name), k=k, method=method, hierarchical=True, no_normalize=True)
    loadings = values(result, "hierarchy")
    close(loadings, lined_up(loadings, PSYCH[name]["loadings"]), 1e-4)
    for statistic in ("omega_h", "omega_total", "ecv"):
        close(result.summary[statistic], PSYCH[name][statistic], 1e-4)


def test_reversing_an_item_leaves_the_omegas():
    data = sample("holzinger")
    first, second = (dimred.fa(own, k=3, hierarchical=True) for own in (data, data.assign(cubes=-data["cubes"])))
    close(first.summary["omega_h"], second.summary["omega_h"], 1e-6)
    close((values(first, "hierarchy") ** 2).sum(axis=1), first.tables["communalities"]["communality"], 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_bifactor_finds_the_optimum_of_gparotation(seed):
    result = dimred.fa(sample("ability"), k=4, rotation="bifactor", no_normalize=True, seed=seed)
    loadings = values(result, "loadings")
    close(loadings, lined_up(loadings, PSYCH["bifactor"]), 1e-4)
    close(loadings[:, 0], np.abs(np.array(PSYCH["bifactor"])[:, 0]), 1e-4)
    assert result.tables["reliability"]["items"][0] == (loadings[:, 0] >= 0.3).sum()


def test_reliability_matches_psych():
    result, expected = dimred.fa(sample("bfi"), k=5, rotation="oblimin"), R["alpha"]
    items = result.tables["items"][:5]
    scale = result.tables["reliability"].set_index("factor").loc[items["factor"][0]]
    close(scale[["items", "alpha", "standardized_alpha"]], [5, expected["alpha"], expected["standardized"]])
    close(items[["item_total", "alpha_if_dropped"]].T, [expected["item_total"], expected["if_dropped"]])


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
    assert "Ordinal alpha  Ordinal omega" in str(result)
