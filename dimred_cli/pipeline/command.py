"""What a command's specification holds. Specifications load no numerical library until they run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dimred_cli.core.options import InputOptions
from dimred_cli.core.outputs import Catalogue, RequestedOutputs

if TYPE_CHECKING:
    import pyarrow as pa

    from dimred_cli.core.result import RowSink
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome
    from dimred_cli.summary.saved.part import Saved

Options = TypeVar("Options", bound=InputOptions, covariant=True)


@dataclass(frozen=True)
class Task(Generic[Options]):
    """What the caller asks of a command."""

    options: Options
    # Paths, of which none means standard input, or a table in memory.
    data: Sequence[str] | pa.Table
    requested: RequestedOutputs
    # The row tables to write during the run, each by its name. What a sink encodes is its own affair.
    sinks: Sequence[tuple[str, RowSink[Any]]] = ()
    # The one that `apply` uses.
    model: Model | None = None
    # An array was never a spreadsheet, so it is not searched for totals.
    from_array: bool = False
    # Summaries, which stand for rows besides any of `data`.
    saved: Sequence[Saved] = ()


@dataclass(frozen=True)
class Needs:
    """What a command needs of the data under the given options. The plan works out passes and memory from this."""

    # False where the only pass is the one that scores.
    summarises: bool = True
    # The file is a published matrix.
    matrix: bool = False
    # Some of the input is saved summaries, or the result is one.
    from_summaries: bool = False
    saves_summary: bool = False
    correlation: str = "pearson"
    # The columns that --transpose must not take for observations.
    excluded: Sequence[str] = ()
    by_class: bool = False
    # --top, where it is applied while reading.
    top: int | None = None
    # --top, where the fit and each fold apply it.
    top_in_fit: int | None = None
    covariates: tuple[str, ...] = ()
    # The column whose groups are fitted apart too.
    by: str | None = None
    # Whether --transform has a step across the row.
    row_steps: bool = False
    answer_range: tuple[float, float] | None = None
    extracts_factors: bool = False
    counts_factors: bool = False
    bootstraps: bool = False
    # Whether the fit looks for outliers itself, for which it holds the rows.
    robust: bool = False
    # Whether the model has limits for outliers, and its k if that is known beforehand.
    limits_outliers: bool = False
    components: int | None = None
    # Whether the leading components alone can be found, where the whole spectrum is out of reach.
    can_truncate: bool = False
    validates: bool = False
    # None for leaving out one at a time.
    fold_count: int | None = None
    group: str | None = None
    classifies: bool | None = None
    # The rules for k that must answer, and those that are asked only where they can.
    rules: Sequence[str] = ()
    optional_rules: Sequence[str] = ()
    # Why these options rule out some tables and rules.
    no_table: Mapping[str, str] = field(default_factory=dict)
    no_rule: Mapping[str, str] = field(default_factory=dict)
    # The same for tables that belong to an option that was not given, which nobody misses in --out.
    unasked: Mapping[str, str] = field(default_factory=dict)
    # Whether one value is printed in place of the report.
    one_answer: bool = False

    @property
    def no_rows(self) -> str | None:
        """Why there are no rows to make a pass over, if there are none."""
        if self.matrix:
            return "--matrix gives no rows"
        return "a summary holds no rows" if self.from_summaries else None


@dataclass(frozen=True)
class Command(Generic[Options]):
    name: str
    purpose: str
    examples: tuple[str, ...]
    # The options that most runs use, each with the one line that -h gives it.
    common: Mapping[str, str]
    options: type[Options]
    catalogue: Catalogue
    needs: Callable[[Options, Model | None], Needs]
    # The four steps, in order.
    run: Callable[[Job[Options]], Outcome]
    # Whether the first argument is a saved model.
    takes_model: bool = False
    # What goes to standard output if nothing is asked for, in place of the report.
    default_table: str | None = None
