"""The syntax of --columns."""

from hypothesis import given
from hypothesis import strategies as st
from support import *

import dimred_cli as dimred


@given(st.text(st.sampled_from("x123:,*?[]!@- \\"), max_size=8))
def test_any_selection_gives_a_result_or_a_usage_error(selection):
    try:
        assert set(dimred.pca(noise(9, 3), columns=selection, k=1).model.variables) <= {"x1", "x2", "x3"}
    except dimred.UsageError as error:
        assert "--columns" in str(error)
