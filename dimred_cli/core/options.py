"""The options that say how a table is read. A method's own are in its `settings.py`.

No file of options may load a numerical library, since `--help` reads them all.
"""

import os
from collections.abc import Iterator, Sequence
from typing import Annotated, cast

from dimred_cli.core.chains import tidy_chain
from dimred_cli.core.flag_values import decimal_mark, path, separator, text_encoding, whole
from dimred_cli.core.flags import COLUMNS, FILE, GAPS, OUTPUT, PREPARING, RUN, Flag, Flags
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.notices import WARNING_CODES
from dimred_cli.core.remembered import Remembered

# Each name has its entry in a mapping, and a test keeps the two in step.
INPUT_FORMATS = ("csv", "tsv", "parquet", "feather", "npy", "xlsx", "xls", "ods", "sav", "dta", "sas7bdat")
MISSING_POLICIES = ("drop", "mean", "pairwise", "em", "error")
CORRELATIONS = ("pearson", "spearman", "polychoric")

Seed = Annotated[int, Flag(RUN, "Seeds noise, folds, random starts and samples.", "N", whole(0))]


def _selection(group: str, help: str) -> Flag:
    return Flag(group, help, "SEL", repeats=True)


_TRANSFORM_HELP = "In order: log, log1p, and across each row cpm, clr, snv, l2, savgol:WINDOW:ORDER:DERIVATIVE."
_MISSING_HELP = "What to do with gaps. Unset, incomplete rows are dropped with a warning."


@frozen_with_keywords
class InputOptions(Flags):
    """What every command needs to read a table."""

    keep: Annotated[
        Sequence[str], _selection(OUTPUT, "Carry these into row tables too; they are then not variables.")
    ] = ()
    categorical: Annotated[
        Sequence[str],
        _selection(COLUMNS, "These numbers are codes, such as a batch: carried as labels, never variables."),
    ] = ()
    keep_all: Annotated[bool, Flag(OUTPUT, "Carry every column into row tables.")] = False
    bare: Annotated[bool, Flag(OUTPUT, "Carry no column into row tables.")] = False
    missing: Annotated[str | None, Flag(GAPS, _MISSING_HELP, "HOW", choices=MISSING_POLICIES)] = None
    na: Annotated[
        float | Sequence[str | float],
        Flag(GAPS, "One more spelling of a missing number, such as -99.", "TEXT", repeats=True),
    ] = ()
    levels: Annotated[
        Sequence[str],
        Flag(
            PREPARING, "Answers in words, lowest first, become 1, 2, 3...: Never,Often or @FILE.", "LIST", repeats=True
        ),
    ] = ()
    where: Annotated[
        Sequence[str],
        Flag(COLUMNS, "Keep the rows that pass: COLUMN=a,b, or with != < <= > >=.", "TEST", repeats=True),
    ] = ()
    transpose: Annotated[bool, Flag(FILE, "Variables are in rows and observations in columns.")] = False
    samples: Annotated[Sequence[str], _selection(FILE, "Under --transpose, the columns that are observations.")] = ()
    labels: Annotated[
        str | os.PathLike[str] | None, Flag(COLUMNS, "More columns, joined on each table's first column.", "FILE", path)
    ] = None
    input_format: Annotated[str | None, Flag(FILE, "Overrides the extension.", "FORMAT", choices=INPUT_FORMATS)] = None
    delimiter: Annotated[
        str | None, Flag(FILE, "Between fields: a sign, tab, or space for runs of spaces.", "SIGN", separator)
    ] = None
    decimal: Annotated[str | None, Flag(FILE, "The decimal mark: a point or a comma.", "SIGN", decimal_mark)] = None
    thousands: Annotated[str | None, Flag(FILE, "The thousands separator.", "SIGN", separator)] = None
    encoding: Annotated[
        str | None, Flag(FILE, "For text that is not UTF-8: cp949, cp1252, utf-16...", "NAME", text_encoding)
    ] = None
    skip_rows: Annotated[int | None, Flag(FILE, "Lines above the header.", "N", whole(0, 100_000))] = None
    header_rows: Annotated[
        int | None, Flag(FILE, "The header spans N lines, whose parts are joined.", "N", whole(1, 20))
    ] = None
    skip_after_header: Annotated[
        int | None, Flag(FILE, "Lines below the header that are not data.", "N", whole(0, 100_000))
    ] = None
    skip_footer: Annotated[int, Flag(FILE, "Filled lines below the data.", "N", whole(0, 100_000))] = 0
    no_header: Annotated[bool, Flag(FILE, "The first line is data; columns are V1, V2...")] = False
    sheet: Annotated[str | int | None, Flag(FILE, "A workbook's sheet: its name, or its number from 1.", "NAME")] = None
    threads: Annotated[
        int | None, Flag(RUN, "The most threads to use. Unset, one for each usable core.", "N", whole(1))
    ] = None
    scheduler: Annotated[str | None, Flag(RUN, "Read on a Dask cluster: tcp://HOST:PORT.", "ADDRESS")] = None
    seed: Seed = 0
    strict: Annotated[bool, Flag(RUN, "Fail on any warning, and write nothing.")] = False
    allow: Annotated[
        Sequence[str], Flag(RUN, "Silence one kind of warning.", "CODE", choices=tuple(WARNING_CODES), repeats=True)
    ] = ()
    # This is no flag: `apply` takes it from the model.
    remembered: Remembered = Remembered()

    @property
    def na_spellings(self) -> tuple[str, ...]:
        """`na` as it is once checked. Its annotation is wider, since Python callers may give numbers."""
        return cast(tuple[str, ...], self.na)

    @property
    def selections(self) -> tuple[str, ...]:
        """Every value that is a list, any item of which may name an @FILE."""
        return (*self.keep, *self.categorical, *self.samples, *self.levels)

    @property
    def side_files(self) -> tuple[str, ...]:
        """The files that options name, which no output may replace."""
        return (str(self.labels),) if self.labels else ()

    @property
    def earlier_model(self) -> str | None:
        """The one side file that this run's model may replace, since it succeeds it."""
        return None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.bare and (self.keep or self.keep_all):
            yield "--bare carries no column, so it cannot go with --keep or --keep-all."
        if self.samples and not self.transpose:
            yield "--samples chooses among the columns that --transpose turns into rows. Add --transpose."
        if self.no_header and (self.header_rows or self.skip_after_header):
            yield "--no-header cannot go with --header-rows or --skip-after-header. Skip lines with --skip-rows."


@frozen_with_keywords
class FitOptions(InputOptions):
    """What a command that fits needs besides: which columns are the variables, and how rows are prepared."""

    columns: Annotated[Sequence[str], _selection(COLUMNS, "The variables: names, first:last, globs or @FILE.")] = ()
    exclude: Annotated[Sequence[str], _selection(COLUMNS, "Columns that are not variables.")] = ()
    target: Annotated[str | None, Flag(COLUMNS, "The classes or the outcome; never a variable.", "COLUMN")] = None
    transform: Annotated[str | None, Flag(PREPARING, _TRANSFORM_HELP, "STEP,...", tidy_chain)] = None
    top: Annotated[
        int | None,
        Flag(PREPARING, "After any transform, keep the N variables with the largest variance.", "N", whole(1)),
    ] = None
    weights: Annotated[str | None, Flag(GAPS, "Frequency weights: 3 means three copies.", "COLUMN")] = None
    sampling_weights: Annotated[str | None, Flag(GAPS, "Survey weights; tests use the effective n.", "COLUMN")] = None

    @property
    def selections(self) -> tuple[str, ...]:
        return (*self.columns, *self.exclude, *super().selections)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.weights and self.sampling_weights:
            yield "--weights and --sampling-weights cannot go together. Choose the one that describes the column."
