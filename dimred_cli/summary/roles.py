"""Resolving the schema: deciding from the source and the options which role each column has."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.compatibility import fold_rules
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.limits import MAX_JUDGED_COLUMNS
from dimred_cli.core.options import Options, Parsing
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import Setting, as_flags, selecting
from dimred_cli.readers.bad_cells import not_a_number
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.inference import sample_rows
from dimred_cli.readers.levels import MAX_WORDS, MIN_ITEMS, group_by_answers, sort_numbered_answers
from dimred_cli.readers.recoding import units_in
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import Selector, is_unnamed, list_exclusion_reason
from dimred_cli.readers.source import Column, Kind, Metadata, Request, Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.summary.identifiers import SURVEY_RECORD, guess_role, has_suggestive_name, is_survey_export
from dimred_cli.summary.labels import has_numeric_labels
from dimred_cli.summary.row_steps import with_row_steps
from dimred_cli.summary.schema import Schema

WORDS_REASON = "needs --levels"
# The reasons for leaving out a column that --one-hot could analyse.
CATEGORY_REASONS = ("text", "boolean", "category", WORDS_REASON)
_MAX_LISTED = 6
_LARGE_TABLE = 2_000_000


class TextItems(NamedTuple):
    """Text columns that share a few words, which --levels could turn into numbers."""

    names: list[str]
    # Each word in the form in which words are compared, with a spelling of it.
    words: dict[str, str]
    # The words of each column.
    own_words: list[tuple[str, ...]]

    @property
    def remedy(self) -> tuple[Setting, ...]:
        """The flags that make the words numbers, if they are a scale whose order is known, and otherwise none."""
        from dimred_cli.readers.answer_order import order_answers

        if len(self.names) >= MIN_ITEMS and len(units_in(self.words.values()) or ()) == 1:
            return selecting("extract_numbers", self.names)
        ordered = order_answers(self.words.values())
        if not ordered or any("," in word for word in ordered.levels):
            return ()
        # Several items that reach both ends but all lack the same answers are on a shorter scale, without a middle.
        scales = Counter(tuple(own.levels) for own in map(order_answers, self.own_words) if own)
        ends = {ordered.levels[0], ordered.levels[-1]}
        shorter = [own for own, items in scales.items() if items >= MIN_ITEMS and ends < set(own) < set(ordered.levels)]
        levels = (Setting("levels", ",".join(scale)) for scale in (ordered.levels, *shorter))
        return (*levels, *(Setting("na", word) for word in ordered.missing))

    @property
    def is_known_scale(self) -> bool:
        """Whether the words are a rating scale whose order is known. Yes and no are not one."""
        remedy = self.remedy
        return bool(remedy) and (remedy[0].option != "levels" or str(remedy[0].value).count(",") > 1)

    @property
    def advice(self) -> str:
        """The sentences that list the words and suggest --levels."""
        if remedy := self.remedy:
            return f"The words in {named(self.names, 3)} are answers on a scale. Read them with {as_flags(remedy)}."
        words = sort_numbered_answers(self.words.values()) or self.words.values()
        return (
            f"The words in {named(self.names, 3)} are {named(words, 2 * MAX_WORDS)}. If they are "
            "answers on a scale, list them from lowest to highest with --levels, separated by commas."
        )


def resolve_schema(
    source: Source, options: Options, kinds: Mapping[str, Kind] | None = None, is_array: bool = False
) -> Schema:
    """Return the role of each column under these options, or raise if roles conflict or no variable is left.

    The columns' kinds come from their first rows. `kinds` corrects those that a whole pass has shown to be otherwise. A
    pipe's `expect_replay` must have been called, since the first rows of categorical covariates may be read here.
    `is_array` says that the columns have no names of their own, so that none is taken for an identifier.
    """
    metadata = source.metadata
    if kinds:
        corrected = (replace(column, kind=kinds.get(column.name, column.kind)) for column in metadata.columns)
        metadata = replace(metadata, columns=tuple(corrected))
    columns = {column.name: column for column in metadata.columns}
    selector = Selector(list(columns))

    def column_of(flag: str, given: str | None) -> str | None:
        return selector.one(given, flag) if given else None

    target = column_of("--target", options.target)
    frequency_weights = column_of("--weights", options.weights)
    sampling_weights = column_of("--sampling-weights", options.sampling_weights)
    cv_group = column_of("--cv-group", options.cv_group)
    by = column_of("--by", options.by)
    categorical = tuple(selector.many(options.categorical, "--categorical"))
    covariates = tuple(selector.many(options.covariates, "--covariates"))
    protected = tuple(selector.many(options.protect, "--protect"))
    weights = frequency_weights or sampling_weights
    has_folds = bool(options.cv if options.command == "lda" else fold_rules(options))
    check_regressors(covariates, protected, target, options.command == "lda", has_folds)
    if by is not None and columns[by].kind == "nested":
        raise UsageError(f"--by needs one value in each row, and {quoted(by)} holds lists or records.")
    if weights:
        _check_weights_have_one_role(weights, target, by, (*categorical, *covariates, *protected))

    roles = dict.fromkeys(categorical, "categorical") | dict.fromkeys(covariates, "a covariate")
    roles |= dict.fromkeys(protected, "protected")
    for name, role in ((by, "--by"), (target, "the target"), (weights, "weights"), (cv_group, "--cv-group")):
        if name is not None:
            roles[name] = role
    # A selection maps each name to whether it was given outright, and not by a range or a pattern.
    selected = Selector(list(columns), metadata.expanded_lists).many(options.columns, "--columns")
    one_hot = _one_hot_columns(columns, roles, options)
    variables, excluded = _choose_variables(metadata, options, roles | dict.fromkeys(one_hot, "--one-hot"), selected)
    named_outright = frozenset(name for name, is_named in selected.items() if is_named)
    guessed = {}
    if not (is_array or options.transpose or metadata.array_width):
        guessed = _guess_identifiers(source, set(variables) - named_outright)
    variables = tuple(name for name in variables if name not in guessed)
    excluded = {name: reason for name, reason in (guessed | excluded).items() if name not in one_hot}
    identifiers = tuple(name for name, reason in guessed.items() if reason != SURVEY_RECORD)
    may_hold_numbers = any(reason == "empty" and columns[name].kind == "unknown" for name, reason in excluded.items())
    if not (variables or one_hot) and not may_hold_numbers and options.command != "inspect":
        raise no_variables_error(metadata, excluded)

    # A covariate that starts empty is read as numbers, so that text further down is an error and not a wrong model.
    regressors = (*covariates, *protected)
    numeric_covariates = tuple(
        name for name in regressors if name not in categorical and columns[name].kind in ("number", "unknown")
    )
    categorical_covariates = _by_category_count(source, [name for name in regressors if name not in numeric_covariates])
    described = [name for name in (target, by) if name is not None]
    labelled = (*described, cv_group, *categorical_covariates, *one_hot)
    label_columns = dict.fromkeys(name for name in labelled if name is not None)
    schema = Schema(
        variables=(*variables, *one_hot),
        parsing=_parsing_to_save(metadata, options),
        one_hot=one_hot,
        target=target,
        categorical=categorical,
        identifiers=identifiers,
        named=named_outright,
        numeric_covariates=numeric_covariates,
        categorical_covariates=categorical_covariates,
        protected=protected,
        numeric_categories=tuple(name for name in label_columns if has_numeric_labels(columns[name], metadata.style)),
        frequency_weights=frequency_weights,
        sampling_weights=sampling_weights,
        by=by,
        cv_group=cv_group if has_folds else None,
        excluded=excluded,
        passthrough=passthrough_columns(
            metadata.columns, variables, (*categorical, *one_hot, *identifiers, *described), options
        ),
        metadata=metadata,
    )
    schema = with_row_steps(schema, options)
    if target is None or not (options.command in ("lda", "summarize") or "target" in fold_rules(options)):
        return schema
    is_outcome = options.command not in ("lda", "summarize") and target_is_numeric(schema, options)
    return replace(schema, target_kind="outcome" if is_outcome else "classes")


def check_regressors(
    covariates: Collection[str], protected: Collection[str], target: str | None, is_lda: bool, has_folds: bool
) -> None:
    """Raise UsageError if a column is both a covariate and protected, or if the target's role would spoil a fit."""
    if both := [name for name in protected if name in covariates]:
        raise UsageError(f"{named(both)} cannot be both removed by --covariates and kept by --protect. Choose one.")
    if target in protected and (is_lda or has_folds):
        raise UsageError(
            f"--protect {quoted(target or '')} would write the target into the variables that are to predict it, so "
            "that even noise seemed to. Leave out --protect."
        )
    if is_lda and target in covariates:
        raise UsageError(f"Removing {quoted(target or '')} would leave its classes alike. Take it out of --covariates.")


def target_is_numeric(schema: Schema, options: Options) -> bool:
    """Return whether the target is to be predicted as a number. Without --task that follows from its kind."""
    if options.task:
        return options.task == "regress"
    return schema.target not in schema.categorical and column_named(schema, schema.target).kind == "number"


def column_named(schema: Schema, name: str | None) -> Column:
    """Return what the source says of one of its columns."""
    return next(column for column in schema.metadata.columns if column.name == name)


def doubtful_columns(schema: Schema) -> list[Column]:
    """Return the columns that were excluded as text or as empty by their first rows, and may yet hold numbers."""
    return [
        column
        for column in schema.metadata.columns
        if (column.kind == "unknown" or column.first_text)
        and schema.excluded.get(column.name) in (column.kind, "empty", WORDS_REASON)
    ]


def passthrough_columns(
    columns: Sequence[Column], variables: Collection[str], extra: Collection[str], options: Options
) -> dict[str, pa.DataType]:
    """Return the input columns that are copied into per-row tables such as `scores`, each with its type.

    They are the identifiers, categories, texts, booleans and dates that are not variables, and those that --keep or
    `extra` names. With --keep-all they are all the columns, and with --bare there are none.
    """
    requested = {*Selector([column.name for column in columns]).many(options.keep, "--keep"), *extra}
    analysed = set(variables)

    def passes_through(column: Column) -> bool:
        if column.element_of:
            # A list column that passes through has its elements already.
            return column.name in requested and column.element_of not in requested
        if options.keep_all or column.name in requested:
            return True
        is_descriptive = column.kind in ("text", "boolean", "date")
        return column.name not in analysed and (is_descriptive or column.exclusion_reason in ("identifier", "category"))

    return {} if options.bare else {column.name: column.type for column in columns if passes_through(column)}


def text_items(columns: Iterable[Column]) -> list[TextItems]:
    """Return the groups of text columns that share most of their few words, the largest group first."""
    by_name = {column.name: column.words for column in columns if column.words}
    return [TextItems(names, words, [by_name[name] for name in names]) for names, words in group_by_answers(by_name)]


def excluded_text_items(metadata: Metadata, excluded: Mapping[str, str]) -> list[TextItems]:
    """Return the groups of columns that were excluded as text and share their few words."""
    return text_items(column for column in metadata.columns if excluded.get(column.name) in ("text", WORDS_REASON))


def no_variables_error(metadata: Metadata, excluded: Mapping[str, str]) -> DataError:
    """Return the error for a table that has no variable left, which says why its first columns were excluded."""
    found = [f"{quoted(name)} ({reason})" for name, reason in list(excluded.items())[:_MAX_LISTED]]
    if len(excluded) > _MAX_LISTED:
        found.append("...")
    remedy = "Name the variables in --columns, and check --delimiter or --decimal if numbers were taken for text."
    if any(note.startswith("sheet ") for note in metadata.notes):
        remedy = f"This is {metadata.notes[0]}; choose another with --sheet."
    if advice := [items.advice for items in excluded_text_items(metadata, excluded) if len(items.names) > 1]:
        remedy = " ".join(advice[:_MAX_LISTED])
    if any(reason in CATEGORY_REASONS for reason in excluded.values()):
        remedy += " For pca or lda of categories, name them in --one-hot."
    if vectors := [name for name, reason in excluded.items() if reason == list_exclusion_reason(name)]:
        remedy = f"Choose a list column with --columns, as in --columns {quoted(vectors[0])}."
    return DataError(f"{metadata.name} has no numeric column to analyse. It has {', '.join(found)}. {remedy}")


def _one_hot_columns(columns: Mapping[str, Column], roles: Mapping[str, str], options: Options) -> tuple[str, ...]:
    """Return the columns that --one-hot selects and --exclude does not, in the order of the file.

    A pattern or a range passes over identifiers and the columns with other roles. Naming the latter raises UsageError.
    """
    if not options.one_hot:
        return ()
    selector = Selector(list(columns))
    unwanted = selector.matching(options.exclude)
    chosen = set()
    for name, is_named in selector.many(options.one_hot, "--one-hot").items():
        role = "a column of lists" if columns[name].kind == "nested" else roles.get(name, "categorical")
        if is_named and role != "categorical":
            raise UsageError(f"{quoted(name)} is taken as {role}, so it cannot be analysed. Take it out of --one-hot.")
        is_identifier = columns[name].exclusion_reason == "identifier"
        if role == "categorical" and name not in unwanted and (is_named or not is_identifier):
            chosen.add(name)
    return tuple(name for name in columns if name in chosen)


def _choose_variables(
    metadata: Metadata, options: Options, roles: Mapping[str, str], selected: Mapping[str, bool]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the variables, and the reason for excluding each other column. `roles` has those with another role.

    `selected` is the selection of --columns. Raise DataError if it names a column that is not numeric.
    """
    columns = {column.name: column for column in metadata.columns}
    vectors = metadata.expanded_lists
    excludable = [*columns, *(set(metadata.annotation_columns) - set(columns))]
    unwanted = Selector(excludable, vectors).many(options.exclude, "--exclude")
    kept = Selector(list(columns)).many(options.keep, "--keep")

    def exclusion_reason(column: Column) -> str | None:
        name = column.name
        is_named = selected.get(name, False)
        if name in roles:
            return roles[name]
        if name in unwanted:
            return "excluded"
        is_selected_without_name = name in selected and is_unnamed(name) and column.kind == "number"
        if column.exclusion_reason and not is_named and not is_selected_without_name:
            return column.exclusion_reason
        if name not in selected and name in kept and not column.element_of:
            return "kept"
        if selected and name not in selected:
            return "not selected"
        if column.vector_type:
            return list_exclusion_reason(name)
        if column.kind == "number" or (is_named and column.kind == "boolean"):
            return None
        if is_named and column.kind not in ("empty", "unknown") and options.command != "inspect":
            raise _not_numeric_error(column, metadata)
        return "empty" if column.kind == "unknown" else column.kind

    # A list column that was expanded into its elements is neither a variable nor excluded.
    names = [name for name in dict.fromkeys([*selected, *columns]) if name not in vectors or name in roles]
    reasons = {name: exclusion_reason(columns[name]) for name in names}
    variables = tuple(name for name, reason in reasons.items() if not reason)
    excluded = {name: reason for name, reason in reasons.items() if reason}
    for items in excluded_text_items(metadata, excluded):
        if len(items.names) >= MIN_ITEMS:
            excluded |= dict.fromkeys(items.names, WORDS_REASON)
    return variables, excluded


def _guess_identifiers(source: Source, candidates: Collection[str]) -> dict[str, str]:
    """Return those of the candidates that their first rows show to be no measurements, each with what it is."""
    columns = source.metadata.columns
    judged = [column for column in columns[:MAX_JUDGED_COLUMNS] if not column.element_of]
    style = source.metadata.style
    are_answers = {*style.level_codes, *style.numbered}
    names = [column.name for column in judged if column.name in candidates and column.name not in are_answers]
    if (source.metadata.estimated_rows or 0) * len(columns) > _LARGE_TABLE:
        # The first rows of a typed file take long to decode, and floats are seldom identifiers unless named so.
        floats = {column.name for column in judged if pa.types.is_floating(column.type)}
        names = [name for name in names if name not in floats or has_suggestive_name(name)]
    in_survey_export = is_survey_export([column.name for column in judged])
    reasons = {}
    for name, cells in source.first_cells(names, sample_rows(len(columns))).items():
        # One fraction is enough to show a measurement, and spares parsing the other cells.
        if (style.number_in(next(filter(None, cells), "")) or 0) % 1 and not has_suggestive_name(name):
            continue
        numbers = {cell: style.number_in(cell or "") for cell in set(cells)}
        values = np.array([numbers[cell] for cell in cells], dtype=float)
        values = values[~np.isin(values, style.missing_numbers)]
        if (guess := guess_role(name, values, in_survey_export)) and guess.is_sure:
            reasons[name] = guess.reason
    return reasons


def _not_numeric_error(column: Column, metadata: Metadata) -> DataError:
    """Return the error for a column that --columns names although it does not hold numbers."""
    for items in text_items(metadata.columns):
        if column.name in items.names and len(items.words) > 1:
            place = column.first_text.place if column.first_text else metadata.name
            return DataError(
                f"{place}, column {quoted(column.name)}: {quoted(column.words[0])} is not a number. {items.advice}"
            )
    if column.first_text:
        remedy = f"Read the numbers with {Setting('extract_numbers', column.name)}." if column.units else None
        return not_a_number(column.first_text.place, column.name, column.first_text.value, remedy)
    return DataError(f"{metadata.name}: {quoted(column.name)} is a {column.kind} column. Take it out of --columns.")


def _check_weights_have_one_role(weights: str, target: str | None, by: str | None, others: Collection[str]) -> None:
    """Raise UsageError if the column of weights is also the target, the groups, or among `others`."""
    if weights == target:
        raise UsageError(f"{quoted(weights)} cannot be both the target and the weights.")
    if weights == by:
        raise UsageError(f"{quoted(weights)} cannot be both the groups of --by and the weights.")
    if weights in others:
        raise UsageError(f"{quoted(weights)} holds the weights, so it cannot be a covariate or categorical.")


def _by_category_count(source: Source, names: Sequence[str]) -> tuple[str, ...]:
    """Return the names of categorical columns, those with the most categories in the first batch of rows first."""
    if len(names) < 2:
        return tuple(names)

    def count_categories(batch: Batch) -> dict[str, int]:
        return {name: len(batch.labels[name].unique()) for name in names}

    counts = next(scan(source, Request(labels=tuple(names)), count_categories, Executor(1), "Reading"), {})
    return tuple(sorted(names, key=lambda name: (-counts.get(name, 0), name)))


def _parsing_to_save(metadata: Metadata, options: Options) -> Parsing:
    """Return how a file's cells became numbers, and which header lines were skipped, for a model or a summary."""
    style = metadata.style
    return Parsing(
        na=style.na,
        decimal=style.decimal,
        levels=style.levels,
        recodes=style.recodes,
        extracted=tuple(style.extracted.items()),
        numbered=tuple(column.name for column in metadata.columns if column.name in style.numbered),
        percentages=style.percentages,
        header_rows=options.header_rows or 1,
        skipped_lines=metadata.skipped_line_hashes,
        list_lengths=tuple(metadata.list_lengths.items()),
    )
