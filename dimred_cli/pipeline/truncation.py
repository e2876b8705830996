"""Whether a run can do with the leading components alone, as a table that is large in both directions must."""

from collections.abc import Iterator
from dataclasses import dataclass

from dimred_cli.core.outputs import SCREENING, RequestedOutputs
from dimred_cli.pipeline.command import Needs
from dimred_cli.summary.policy import MissingPolicy

# These are the same whether or not the other components are known.
_LEADING_TABLES = frozenset(
    (
        *("scores", "reconstruction", "contributions"),
        *("loadings", "correlations", "communalities", "congruence", "associations", *SCREENING),
    )
)


@dataclass(frozen=True)
class Truncation:
    # How many components to find, if they can be found alone.
    k: int | None = None
    # Otherwise what stands in the way, as a remedy.
    remedy: str | None = None
    # Whether nothing that is wanted would show that the others were not found.
    is_unseen: bool = False


def truncation_for(needs: Needs, policy: MissingPolicy, requested: RequestedOutputs, is_remote: bool) -> Truncation:
    if not needs.can_truncate or needs.no_rows:
        return Truncation()
    changes = [f"leave out {obstacle}" for obstacle in _obstacles(needs, policy, requested)]
    if needs.components is None:
        changes.insert(0, "give a count with --k N, since a rule or a share needs every eigenvalue")
    if changes:
        return Truncation(remedy=f"To find the leading components alone, {'; and '.join(changes)}.")
    shows_only_those = requested.only_tables and requested.all_tables <= _LEADING_TABLES
    # A cluster holds no rows, and reading them for each pass may cost more than the whole spectrum.
    return Truncation(needs.components, is_unseen=shows_only_those and not is_remote)


def _obstacles(needs: Needs, policy: MissingPolicy, requested: RequestedOutputs) -> Iterator[str]:
    whole_matrix = {
        "--robust": needs.robust,
        "--by": needs.by,
        "--covariates": needs.covariates,
        f"--correlation {needs.correlation}": needs.correlation != "pearson",
        policy.flag: not policy.fits_whole_rows,
        "the covariance table": "covariance" in requested.tables,
    }
    yield from (f"{what}, which needs the whole matrix" for what, applies in whole_matrix.items() if applies)
    limits = {
        "--fail-on-outliers": requested.outlier_count,
        "the outliers table": "outliers" in requested.tables,
        "the outliers figure": "outliers" in requested.figures,
    }
    yield from (f"{what}, whose limits need every eigenvalue" for what, applies in limits.items() if applies)
