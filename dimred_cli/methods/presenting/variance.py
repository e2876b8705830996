"""A spectrum as a table and as part of a report."""

from dimred_cli.core.results.report import Cell, Grid, Part, Styled, percents
from dimred_cli.core.results.table import Table, numbered
from dimred_cli.methods.presenting.loadings import rest_note
from dimred_cli.stats.spectrum.decomposition import Spectrum

_FEWEST_SHOWN = 6
_MOST_SHOWN = 12


def variance_table(spectrum: Spectrum) -> Table:
    return Table.of(
        component=numbered("PC", spectrum.rank),
        eigenvalue=spectrum.values,
        proportion=spectrum.proportions,
        cumulative=spectrum.cumulative,
    )


def variance_parts(spectrum: Spectrum, k: int) -> list[Part]:
    count = min(spectrum.rank, max(_FEWEST_SHOWN, min(k + 2, _MOST_SHOWN)))
    columns = zip(numbered("PC", count), spectrum.values, spectrum.proportions, spectrum.cumulative)
    rows: list[list[Cell]] = [
        [name, Styled(value, "size"), *percents([share, total])] for name, value, share, total in columns
    ]
    grid = Grid(["component", "eigenvalue", "proportion", "cumulative"], rows)
    return [grid, *rest_note(count, spectrum.rank, "components", "variance")]
