"""Conditioning and EM, against the formulas applied one row at a time."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dimred_cli.stats.em import Patterns, batches_of, conditioned, fit_em, with_expectations
from dimred_cli.stats.rows import Rows
from tests.support import close


def drawn(seed, rows, size, share):
    random = np.random.default_rng(seed)
    root = random.standard_normal((3 * size, size))
    covariance = root.T @ root / len(root)
    values = random.multivariate_normal(np.zeros(size), covariance, rows)
    values[random.random(values.shape) < share] = np.nan
    return Rows(values, True, random.uniform(0.5, 2, rows)).answered(), covariance


@given(st.integers(0, 1000), st.integers(1, 10), st.floats(0, 0.8))
def test_both_ways_of_conditioning_give_the_textbook_answer(seed, size, share):
    rows, covariance = drawn(seed, 60, size, share)
    gaps = np.isnan(rows.values)
    found = conditioned(np.nan_to_num(rows.values), rows.weights, list(batches_of(gaps)), covariance)
    uncertainty, log_determinants = 0, 0
    for row, weight, seen, completed in zip(rows.values, rows.weights, ~gaps, found.completed):
        block = covariance[np.ix_(seen, seen)]
        slopes = covariance[:, seen] @ np.linalg.inv(block)
        close(completed, slopes @ row[seen])
        uncertainty += weight * (covariance - slopes @ covariance[seen])
        log_determinants += weight * np.linalg.slogdet(block)[1]
    close(found.uncertainty, uncertainty)
    close(found.log_determinants, log_determinants)
    close(with_expectations(rows.values + 5, np.full(size, 5), covariance), found.completed + 5)


@given(st.integers(0, 1000), st.integers(2, 6), st.integers(0, 300))
def test_the_likelihood_is_level_at_the_estimates_however_the_rows_are_cut(seed, size, cut):
    rows, _ = drawn(seed, 400, size, 0.25)
    early = np.arange(len(rows)) < cut
    found = fit_em(Patterns.of(rows.where(early)) + Patterns.of(rows.where(~early)))
    by_means, by_covariance = np.zeros(size), np.zeros((size, size))
    for row, weight in zip(rows.values - found.means, rows.weights / rows.weights.sum()):
        seen = ~np.isnan(row)
        precision = np.linalg.inv(found.covariance[np.ix_(seen, seen)])
        pull = precision @ row[seen]
        by_means[seen] += weight * pull
        by_covariance[np.ix_(seen, seen)] += weight * (np.outer(pull, pull) - precision)
    assert found.converged
    close(by_means, 0, 1e-6)
    close(by_covariance, 0, 1e-6)


def test_units_and_offsets_change_nothing():
    rows, _ = drawn(0, 300, 4, 0.3)
    units = np.array([1e-30, 1, 1e30, 1])
    offsets = np.array([0, 1e8, 0, 0])
    plain = fit_em(Patterns.of(rows))
    moved = fit_em(Patterns.of(Rows(rows.values * units + offsets, True, rows.weights)))
    close((moved.means - offsets) / units, plain.means, 1e-6)
    close(moved.covariance / np.outer(units, units), plain.covariance, 1e-6)
