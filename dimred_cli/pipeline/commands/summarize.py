"""dimred summarize"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dimred_cli.core.formats import SUMMARY_FILE
from dimred_cli.core.options import FitOptions
from dimred_cli.core.outputs import SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs

if TYPE_CHECKING:
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@dataclass(frozen=True, kw_only=True)
class SummarizeOptions(FitOptions):
    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.top:
            yield "--top would choose other variables for each summary. Give it to the fit, which can choose from them."


def _needs(options: SummarizeOptions, model: "Model | None") -> Needs:
    return Needs(excluded=options.exclude, saves_summary=True)


def _run(job: "Job[SummarizeOptions]") -> "Outcome":
    from dimred_cli.pipeline.inputs import file_names
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.screen import screening_tables
    from dimred_cli.pipeline.steps.summarise import brief_for
    from dimred_cli.report.data import present_summary
    from dimred_cli.summary.reading.gaps import gap_warnings
    from dimred_cli.summary.saved.joining import joined, select
    from dimred_cli.summary.saved.part import SavedSource
    from dimred_cli.summary.saved.taking import take

    brief = brief_for(job)
    if isinstance(job.source, SavedSource):
        saved = joined(job.source.parts, *select(job.source.parts, job.options), brief.missing)
    else:
        saved, warnings = take(job.source, brief, job.executor, file_names(job.task))
        job.warn(warnings)
    summary = saved.summary
    job.warn(gap_warnings(summary, brief))
    screening = screening_tables(job, summary.recipe.intake, summary.profile)
    return Outcome(present_summary(saved, job.source.metadata, job.options.transpose), screening=screening, saved=saved)


SUMMARIZE = Command(
    name="summarize",
    purpose="Read rows once into a small file, which fits take in their place.",
    examples=(
        "dimred summarize 2026-12-01.csv --save 2026-12-01.dimred",
        "dimred summarize 2026-12-*.dimred --save december.dimred",
        "dimred pca 2026-12-*.dimred --standardize --k 5",
    ),
    common={
        "save": "The summary, a .dimred file.",
        "columns": "The variables, as a,b or first:last. Unset, all numbers.",
        "exclude": "Columns that are not variables, such as codes.",
        "target": "The classes, for a later lda.",
        "missing": "Gaps: drop, mean, pairwise or error.",
        "strict": "Fail on any warning, and write nothing.",
        "quiet": "No report and no progress bar.",
    },
    options=SummarizeOptions,
    catalogue=Catalogue(named=SCREENING, saved_as=SUMMARY_FILE),
    needs=_needs,
    run=_run,
)
