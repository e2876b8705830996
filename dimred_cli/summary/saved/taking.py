"""From a source to a summary that can be saved, in one pass."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import FitOptions
from dimred_cli.core.text import named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.source import Column, Metadata, Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.reading.settling import settle
from dimred_cli.summary.saved.agreement import check_alike
from dimred_cli.summary.saved.joining import columns_of, common_tests, select
from dimred_cli.summary.saved.part import Saved, SavedSource
from dimred_cli.summary.summary import Summary


def take(
    source: Source, brief: Brief, executor: Executor, file_names: Sequence[str]
) -> tuple[Saved, tuple[AnalysisWarning, ...]]:
    brief = replace(brief, for_saving=True, by_class=True, profiles=True, top=None, covariates=())
    settled = settle(source, brief, executor)
    found = settled.found
    brief.missing.check_gap(found.inspection.first_gap)
    metadata = source.metadata
    columns = tuple(
        Column(column.name, "unknown", variable_label=column.variable_label, value_labels=column.value_labels)
        for column in metadata.columns
    )
    saved = Saved(
        name=metadata.name,
        fingerprints=(_fingerprint(found.summary, file_names),),
        summary=found.summary,
        columns=columns,
        left_out=found.roles.left_out,
        where=metadata.where,
        filtered_out=found.filtered_out,
    )
    return saved, settled.warnings


def _fingerprint(summary: Summary, file_names: Sequence[str]) -> str:
    """The files' names count, since two days may truly hold the same values."""
    profile = summary.profile
    assert profile
    described = sorted(zip(summary.variables, profile.weights.tolist(), profile.means.tolist(), profile.m2.tolist()))
    return hashlib.sha256(ascii((sorted(file_names), summary.census.rows, described)).encode()).hexdigest()[:16]


def take_beside(
    parts: Sequence[Saved],
    rows: Source,
    options: FitOptions,
    guard: Guard,
    executor: Executor,
    file_names: Sequence[str],
) -> tuple[Saved, tuple[AnalysisWarning, ...]]:
    """Rows that are given beside summaries, with the variables that the options select from those."""
    variables, left_out = select(parts, options)
    recipe = parts[0].summary.recipe
    present = {column.name for column in rows.metadata.columns}
    if lacking := [name for name in variables if name not in present]:
        raise DataError(
            f"{rows.metadata.name} has no column {named(lacking)}, which the summaries have. Use --exclude, or check "
            "how the file is read."
        )
    # A column that was empty until now may have values here.
    wanted = (*variables, *(name for name, reason in left_out.items() if reason == "empty" and name in present))
    categorical = tuple(name for name in recipe.categorical if name in present)
    options = replace(options, columns=wanted, exclude=(), keep=(), categorical=categorical, target=recipe.target)
    part, warnings = take(rows, Brief(options, guard=guard), executor, file_names)
    check_alike([*parts, part])
    return part, warnings


def as_source(parts: Sequence[Saved], has_rows: bool) -> SavedSource:
    """`has_rows` says that the last part was just taken from rows."""
    summaries = parts[:-1] if has_rows else parts
    name = summaries[0].name if len(summaries) == 1 else f"{len(summaries):,} summaries"
    if has_rows:
        name += f" and {parts[-1].name}"
    return SavedSource(Metadata(name, columns_of(parts), where=common_tests(parts)), parts)
