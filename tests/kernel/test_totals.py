"""The totals of columns are those that pandas gives, with the kernel and without."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dimred_cli.kernel.totals import ColumnTotals

VALUES = st.sampled_from([np.nan, 0.0, -0.0, 1.0, -7.0, 2.0**52 + 1, -1e30, 0.5, -2.25, 2.0**51 + 0.5, 1e-300])


@pytest.mark.parametrize("kernel", ["0", "1"])
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=VALUES), st.sampled_from("CF"))
def test_totals(kernel, values, order):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIMRED_KERNEL", kernel)
        totals = ColumnTotals.of(np.array(values, order=order))
    frame = pd.DataFrame(values)
    np.testing.assert_array_equal([totals.low, totals.high], [frame.min(), frame.max()])
    np.testing.assert_array_equal(totals.missing, frame.isna().sum())
    np.testing.assert_array_equal(totals.are_whole, (frame.fillna(0) == frame.fillna(0).round()).all())
    assert (np.abs(totals.sums - frame.sum()) <= 1e-14 * frame.abs().sum()).all()
