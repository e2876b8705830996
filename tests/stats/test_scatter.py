import numpy as np
import pytest
from hypothesis import given
from stats.splitting import N, splits, total, values_of
from support import close, close_in_ratio

from dimred_cli.stats.scatter import Scatter


@pytest.mark.parametrize("p", [3, N, 50])
@given(splits())
def test_scatters_tall_and_wide(p, split):
    values = values_of(p)
    expected = values.T @ values
    scatter = total(Scatter.of_rows(values[part]) for part in split)
    basis = np.linspace(-1, 1, 2 * p).reshape(p, 2)
    assert scatter.is_wide == (p >= N)
    close(scatter.matrix, expected)
    close(scatter.diagonal, np.diag(expected))
    close(scatter.root.T @ scatter.root, expected)
    close(scatter.times(basis), expected @ basis)
    close_in_ratio(scatter.projected(basis).diagonal, ((values @ basis) ** 2).sum(axis=0))
    close(scatter.scaled(basis[:, 0]).matrix, expected * np.outer(basis[:, 0], basis[:, 0]))
    close(scatter.subset(np.array([2, 0])).matrix, expected[np.ix_([2, 0], [2, 0])])
