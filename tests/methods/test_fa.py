import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import *

import dimred_cli as dimred
from dimred_cli.core.options import ROTATIONS

BLIND_ROTATIONS = [name for name in ROTATIONS if name != "target"]
EXACT_COMMUNALITIES = [0.81, 0.52, 0.112, 0.64, 0.63, 0.16, 0.7225, 0.628, 0.28]


def fitted(name, **options):
    return dimred.fa(sample(name), k=R["factanal"][name]["k"], **options)


def close_columns(found, expected, tolerance):
    close(found, lined_up(found, expected), tolerance)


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


@pytest.mark.parametrize("method", ["ml", "paf", "minres"])
def test_a_heywood_case_is_named(method):
    result = dimred.fa(with_correlations([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]), k=1, method=method)
    assert "'x1'" in message(result, "heywood") and "'x2'" not in message(result, "heywood")
    assert result.summary["df"] == 0 and result.summary["rmsea"] is None


def test_duplicates_are_named_and_leave_kmo_undefined():
    path = written("a.csv", read(EXACT).eval("twin = v1"))
    cli("fa --k 3", path).fails(1, "singular", "'v1'", "'twin'", "minres")
    found = cli("fa --k 3 --method minres --json", path).warns("rank-deficient", "'v1'", "'twin'").json()
    assert found["summary"]["kmo"] is None and found["summary"]["chi2"] is None


def test_too_many_factors_gives_the_largest_k():
    cli("fa --k 6", HOLZINGER).fails(1, "degrees of freedom", "maximum is 5")
    cli("fa --k 9 --method pc", HOLZINGER).ok()
    cli("fa --k 5", HOLZINGER).warns("weak-factor")


def test_few_rows_and_no_convergence_are_reported(monkeypatch):
    cli("fa --k 2", written("a.csv", sample("holzinger")[:30])).warns("few-rows", "n = 30")
    monkeypatch.setattr("dimred_cli.stats.optimize.MAX_STEPS", 1)
    assert cli("fa --k 3 --json", HOLZINGER).warns("not-converged").json()["summary"]["converged"] is False


def test_the_report_sorts_loadings_and_blanks_small_ones():
    report = cli("fa --k 3", HOLZINGER).ok().out
    rows = [line.split() for line in report[report.index("Loadings (") :].splitlines()[3:12]]
    assert [row[0] for row in rows[:3]] == ["sentence", "paragraph", "word_meaning"]
    assert len(rows[0]) == 3
