"""The minimum covariance determinant, against robustbase and an exhaustive search."""

import json

import numpy as np
import pytest
from support import ROOT, close, close_in_ratio

from dimred_cli.stats.robust import consistency_factor, raw_estimates, raw_mcd, reweighted_mcd, support_size

R = json.loads((ROOT / "tests/reference/robust.json").read_text("utf-8"))


def test_consistency_factors_are_robustbases():
    close([consistency_factor(0.75, k) for k in range(1, 6)], R["consistency"])


def test_the_search_finds_the_subset_that_an_exhaustive_one_does():
    rows = np.array(R["stars"]["rows"])
    best = rows[np.array(R["stars"]["tightest"]) - 1]
    found = raw_mcd(rows, np.ones(len(rows), dtype=bool), np.random.default_rng(0))
    close(found.centre, best.mean(axis=0))
    close(found.root @ found.root.T, np.cov(best.T))


@pytest.mark.parametrize("n", [10, 11, 57])
def test_one_variable_gets_its_tightest_run_despite_a_huge_value(n):
    values = np.sort([-1e30, *np.random.default_rng(n).normal(size=n - 1)])
    h = support_size(n)
    best = min((values[start : start + h] for start in range(n - h + 1)), key=np.var)
    close(np.ravel(raw_estimates(values[None])), [best.mean(), best.std(ddof=1) * consistency_factor(h / n, 1) ** 0.5])


def test_normal_rows_get_their_variances():
    random = np.random.default_rng(0)
    found = reweighted_mcd(random.normal(size=(20_000, 2)) * [3, 1], np.ones(20_000, dtype=bool), random)
    close_in_ratio(found.root.diagonal(), [3, 1], 0.02)
