"""What the report and the summary say about the data."""

from collections import defaultdict
from typing import Any

from dimred_cli.analysis.dataset import Dataset
from dimred_cli.analysis.screening import where_gaps_are
from dimred_cli.core.report import Part
from dimred_cli.core.words import counted, listing
from dimred_cli.sources.base import Source


def row_counts(dataset: Dataset, rows: float, weight: float, effective: float) -> dict[str, Any]:
    """`n` and `n_dropped` count copies under frequency weights, and rows otherwise."""
    options, census = dataset.job.options, dataset.census
    n = round(weight if options.weights else rows)
    dropped = census.blank + census.weightless if options.missing == "pairwise" else census.represented - n
    return {"n": n, "n_dropped": round(dropped), **({"n_effective": effective} if options.sampling_weights else {})}


def layout_notes(source: Source) -> list[Part]:
    return [f"Read as: {'; '.join(source.notes)}."] * bool(source.notes)


def data_parts(dataset: Dataset, counts: dict[str, Any]) -> list[Part]:
    options, census, source = dataset.job.options, dataset.census, dataset.job.source
    transform = f" ({options.transform} of each)" if options.transform else ""
    used = "the scarcest pair has" if options.missing == "pairwise" else "analysed"
    parts: list[Part] = [
        f"Read {counted(census.rows, 'sample' if options.transpose else 'row')} from {source.name}; {used} n = "
        f"{counts['n']:,}.",
        f"{counted(len(dataset.variables), 'variable')}{transform}: {listing(dataset.variables, 8)}.",
    ]
    reasons = defaultdict(list)
    for name, reason in dataset.roles.left_out.items():
        reasons[reason].append(name or "the unnamed column")
    if reasons:
        parts.append(f"Left out: {'; '.join(f'{listing(names, 5)} ({reason})' for reason, names in reasons.items())}.")
    if gaps := census.missing.sum():
        fates = {
            "mean": "Each was replaced by its variable's mean",
            "pairwise": "Each pair uses the rows that have both",
        }
        fate = fates.get(options.missing or "", f"{counted(census.incomplete, 'incomplete row')} left out")
        share = gaps / census.represented / len(dataset.variables)
        where = where_gaps_are(dataset.intake.variables, census.missing, 5)
        parts.append(f"Missing: {counted(gaps, 'value')} ({share:.1%}), in {where}. {fate}.")
    if options.weights:
        parts.append(f"Each row counts as many times as {dataset.roles.weights} says.")
    if options.sampling_weights:
        parts.append(f"Weighted by {dataset.roles.weights}; the effective n is {counts['n_effective']:,.1f}.")
    return parts + layout_notes(source)


def data_sentence(dataset: Dataset, counts: dict[str, Any]) -> str:
    """For a methods paragraph."""
    options = dataset.job.options
    text = f"The data were {counted(counts['n'], 'observation')} of {counted(len(dataset.variables), 'variable')}"
    text += f", {options.transform}-transformed" * bool(options.transform)
    text += f", weighted by {dataset.roles.weights}" * bool(dataset.roles.weights)
    if dataset.census.missing.any() and options.missing in ("mean", "pairwise"):
        fates = {"mean": "replaced by variable means", "pairwise": "deleted pairwise (n is the smallest pair's)"}
        return f"{text}; missing values were {fates[options.missing]}."
    return (
        text
        + f", after {counted(counts['n_dropped'], 'incomplete row')} had been left out" * bool(counts["n_dropped"])
        + "."
    )
