"""Columns whose neighbours show whether they are variables."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from dimred_cli.sources.base import Column
from dimred_cli.sources.columns.names import is_unnamed

_PLINK_IDENTIFIERS = ["FID", "IID"]
_PLINK_PEDIGREE = ["PAT", "MAT", "SEX", "PHENOTYPE"]


def with_asides(columns: Sequence[Column], sparse: Collection[str] = ()) -> tuple[Column, ...]:
    """Return the columns with `aside` settled. The `sparse` ones are mostly empty."""
    settled = list(columns)
    for at, aside in enumerate(_plink_asides([column.name.lstrip("#") for column in columns[:6]])):
        settled[at] = replace(settled[at], aside=aside)
    has_heading = False
    after_gap = False
    for at, column in enumerate(columns):
        if not column.aside or not is_unnamed(column.name):
            # Unnamed columns at the very left are an index.
            has_heading = has_heading or bool(column.name)
            after_gap = False
        elif column.kind in ("empty", "unknown"):
            after_gap = True
        elif has_heading and column.kind == "number":
            # A few numbers beyond an empty column are notes in a sheet's margin.
            is_margin = after_gap and column.name in sparse
            settled[at] = column if is_margin else replace(column, aside=None)
    return tuple(settled)


def _plink_asides(names: list[str]) -> list[str]:
    if names[:2] != _PLINK_IDENTIFIERS:
        return []
    pedigree = ["PLINK's pedigree"] * 4 if names[2:] == _PLINK_PEDIGREE else []
    return ["identifier", "identifier", *pedigree]
