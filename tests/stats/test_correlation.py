"""Spearman, polychoric and polyserial correlations, against R and closed forms."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr, owens_t
from support import BFI, R, close, read, with_correlations

from dimred_cli.stats.correlation import Levels, bivariate_normal, latent_correlations, spearman
from dimred_cli.stats.rows import Rows

WITH_MISSING = read(BFI).loc[:, "A1":"C5"]
ITEMS = read(BFI).loc[:, "A1":"C5"].dropna().to_numpy()
CELLS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def test_complete_rows_match_r():
    close(spearman(Rows(WITH_MISSING.dropna().to_numpy())).matrix, R["correlations"]["spearman"], 1e-10)


def test_rows_with_missing_values_match_r():
    close(
        spearman(Rows(WITH_MISSING.to_numpy(), has_missing=True)).matrix, R["correlations"]["spearman_pairwise"], 1e-10
    )


def test_a_weight_counts_as_that_many_rows():
    values = WITH_MISSING.dropna().to_numpy()[:60]
    weights = np.resize([1, 3, 2], 60)
    expected = stats.spearmanr(np.repeat(values, weights, axis=0)).statistic
    close(spearman(Rows(values, weights=weights.astype(float))).matrix, expected)


def latent(values):
    rows = Rows(values)
    levels = Levels.of(rows)
    return latent_correlations(levels, levels.tables(rows), np.corrcoef(values.T), values.std(axis=0, ddof=1))


@given(st.floats(0.001, 9), st.floats(0.001, 9), st.sampled_from([-1, 1]), st.floats(-0.9999, 0.9999))
def test_the_bivariate_normal_equals_owens_formula(size, k, sign, rho):
    h = sign * size
    spread = np.sqrt(1 - rho**2)
    tails = owens_t(h, (k / h - rho) / spread) + owens_t(k, (h / k - rho) / spread)
    expected = (ndtr(h) + ndtr(k)) / 2 - tails
    if h < 0:
        expected -= 0.5
    close(bivariate_normal(*np.array([[h], [k], [rho]])), [expected], 1e-13)


def test_polychoric_and_tetrachoric_correlations_match_psych():
    close(latent(ITEMS).correlation, R["correlations"]["polychoric"], 1e-3)
    close(latent((ITEMS > 3).astype(float)).correlation, R["correlations"]["tetrachoric"], 1e-3)


def test_median_splits_have_a_closed_form():
    found = latent(np.repeat(CELLS, [40, 10, 10, 40], axis=0))
    close(found.correlation[0, 1], np.sin(0.3 * np.pi), 1e-6)
    close(found.inflation, np.sqrt(np.pi / 2))
    assert found.empty_cells == []


def test_an_empty_cell_is_reported_and_gives_less_than_a_perfect_correlation():
    found = latent(np.repeat(CELLS, [40, 0, 10, 50], axis=0))
    assert found.empty_cells == [(0, 1)]
    assert 0.9 < found.correlation[0, 1] < 0.999


def test_a_polyserial_correlation_undoes_the_cutting():
    truth = 0.6 + 0.4 * np.eye(3)
    values = with_correlations(truth, 30_000).to_numpy(copy=True)
    values[:, 1] = np.digitize(values[:, 1], [-1, 0.2, 0.7])
    close(latent(values).correlation, truth, 0.01)


def test_tables_add_up_the_weights():
    rows = Rows(CELLS, weights=np.array([1.0, 2, 3, 4]))
    close(Levels.of(rows).tables(rows)[:2, 2:], [[1, 2], [3, 4]])


def test_a_level_without_weight_changes_nothing():
    values = np.repeat(np.vstack([CELLS, [[2, -1]]]), [40, 10, 10, 40, 1], axis=0)
    rows = Rows(values, weights=np.append(np.ones(100), 0))
    levels = Levels.of(rows)
    found = latent_correlations(levels, levels.tables(rows), np.corrcoef(values.T), values.std(axis=0, ddof=1))
    close(found.correlation[0, 1], np.sin(0.3 * np.pi), 1e-6)
