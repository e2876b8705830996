import numpy as np
from scipy import stats
from support import BFI, R, close, read

from dimred_cli.stats.correlation import spearman
from dimred_cli.stats.rows import Rows

ITEMS = read(BFI).loc[:, "A1":"C5"]


def test_complete_rows_match_r():
    close(spearman(Rows(ITEMS.dropna().to_numpy())).matrix, R["correlations"]["spearman"], 1e-10)


def test_rows_with_gaps_match_r():
    close(spearman(Rows(ITEMS.to_numpy(), has_missing=True)).matrix, R["correlations"]["spearman_pairwise"], 1e-10)


def test_a_weight_counts_as_that_many_rows():
    values = ITEMS.dropna().to_numpy()[:60]
    weights = np.resize([1, 3, 2], 60)
    expected = stats.spearmanr(np.repeat(values, weights, axis=0)).statistic
    close(spearman(Rows(values, weights=weights.astype(float))).matrix, expected)
