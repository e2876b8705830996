"""The expectation step and EM, against the textbook formulas."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import close

from dimred_cli.stats.em import Patterns, expectation_step, fit_em, pattern_batches, with_expectations
from dimred_cli.stats.rows import Rows


def incomplete_rows(seed, rows, size, share):
    random = np.random.default_rng(seed)
    root = random.standard_normal((3 * size, size))
    covariance = root.T @ root / len(root)
    values = random.multivariate_normal(np.zeros(size), covariance, rows)
    values[random.random(values.shape) < share] = np.nan
    return Rows(values, True, random.uniform(0.5, 2, rows)).with_any_value(), covariance


def observed_precisions(covariance, observed):
    """Return each row's Σₒₒ⁻¹, with zeros for its missing variables, and its ln|Σₒₒ|."""
    both = observed[:, :, None] & observed[:, None, :]
    blocks = np.where(both, covariance, np.eye(len(covariance)))
    return np.linalg.inv(blocks) * both, np.linalg.slogdet(blocks).logabsdet


@given(st.integers(0, 1000), st.integers(1, 10), st.floats(0, 0.8))
def test_both_formulas_of_the_expectation_step_give_the_textbook_answer(seed, size, share):
    rows, covariance = incomplete_rows(seed, 60, size, share)
    missing = np.isnan(rows.values)
    found = expectation_step(np.nan_to_num(rows.values), rows.weights, list(pattern_batches(missing)), covariance)
    precisions, log_determinants = observed_precisions(covariance, ~missing)
    slopes = covariance @ precisions
    close(found.completed, np.einsum("nij,nj->ni", slopes, np.nan_to_num(rows.values)))
    close(found.uncertainty, np.tensordot(rows.weights, covariance - slopes @ covariance, axes=1))
    close(found.log_determinants, rows.weights @ log_determinants)
    close(with_expectations(rows.values + 5, np.full(size, 5), covariance), found.completed + 5)


@given(st.integers(0, 1000), st.integers(2, 6), st.integers(0, 300))
def test_the_likelihood_is_stationary_at_the_estimates_however_the_rows_are_cut(seed, size, cut):
    rows, _ = incomplete_rows(seed, 400, size, 0.25)
    early = np.arange(len(rows)) < cut
    found = fit_em(Patterns.of(rows.where(early)) + Patterns.of(rows.where(~early)))
    weights = rows.weights / rows.weights.sum()
    precisions, _ = observed_precisions(found.covariance, ~np.isnan(rows.values))
    gradients = np.einsum("nij,nj->ni", precisions, np.nan_to_num(rows.values - found.means))
    by_means = weights @ gradients
    by_covariance = (gradients.T * weights) @ gradients - np.tensordot(weights, precisions, axes=1)
    assert found.converged
    close(by_means, 0, 1e-6)
    close(by_covariance, 0, 1e-6)


def test_units_and_offsets_change_nothing():
    rows, _ = incomplete_rows(0, 300, 4, 0.3)
    units = np.array([1e-30, 1, 1e30, 1])
    offsets = np.array([0, 1e8, 0, 0])
    plain = fit_em(Patterns.of(rows))
    moved = fit_em(Patterns.of(Rows(rows.values * units + offsets, True, rows.weights)))
    close((moved.means - offsets) / units, plain.means, 1e-6)
    close(moved.covariance / np.outer(units, units), plain.covariance, 1e-6)
