import pytest

from dimred_cli.methods.factor_rules import close_calls
from dimred_cli.stats.factor_diagnostics import FitIndices, chi2_tail


@pytest.mark.parametrize(
    ("chi2s", "expected"),
    [
        # Both rules clearly choose 2.
        ([9_000, 5_000, 800, 690, 580], [2]),
        # The test only just rejects 2, and accepts 3.
        ([9_000, 5_000, 880, 690, 580], [2, 3]),
        # The BIC of 1 is only just above that of 2.
        ([9_000, 1_400, 800, 690, 580], [1, 2]),
        # There are no factors.
        ([1_000, 890, 780, 680, 580], []),
        # Every model is rejected, and the BIC is still falling.
        ([9_000, 8_000, 7_000, 6_000, 4_900], [4]),
    ],
)
def test_only_the_models_that_could_decide_a_rule_are_close_calls(chi2s, expected):
    pairs = zip(chi2s, range(1_000, 0, -100))
    fits = [FitIndices(chi2=chi2, df=df, p_value=chi2_tail(chi2, df), bic=chi2 - 5 * df) for chi2, df in pairs]
    assert close_calls(fits) == expected
