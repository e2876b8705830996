"""From a source to a summary that can be saved, in one pass."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from dimred_cli.core.notices import Notice
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Column, Source
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.reading.settling import settle
from dimred_cli.summary.saved.part import Saved
from dimred_cli.summary.summary import Summary


def take(source: Source, brief: Brief, engine: Engine, file_names: Sequence[str]) -> tuple[Saved, tuple[Notice, ...]]:
    brief = replace(brief, for_saving=True, by_class=True, profiles=True, top=None, covariates=())
    settled = settle(source, brief, engine)
    found = settled.found
    brief.missing.check_gap(found.inspection.first_gap)
    outline = source.outline
    columns = tuple(
        Column(column.name, "unknown", wording=column.wording, value_labels=column.value_labels)
        for column in outline.columns
    )
    saved = Saved(
        name=outline.name,
        fingerprints=(_fingerprint(found.summary, file_names),),
        summary=found.summary,
        columns=columns,
        left_out=found.roles.left_out,
        where=outline.where,
        filtered_out=found.filtered_out,
    )
    return saved, settled.notices


def _fingerprint(summary: Summary, file_names: Sequence[str]) -> str:
    """The files' names count, since two days may truly hold the same values."""
    profile = summary.profile
    assert profile
    described = sorted(zip(summary.variables, profile.weights.tolist(), profile.means.tolist(), profile.m2.tolist()))
    return hashlib.sha256(ascii((sorted(file_names), summary.census.rows, described)).encode()).hexdigest()[:16]
