"""Saved summaries as input: merging them into the summary that their rows would have given."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import policies_that_keep_rows
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.merging import total_of
from dimred_cli.core.options import KEEP_INCOMPLETE_ROWS, AnswerScale, Options
from dimred_cli.core.text import named, quoted
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Column, Metadata
from dimred_cli.stats.joint_moments import JointMoments
from dimred_cli.stats.missing import ImputedMoments
from dimred_cli.summary import memory
from dimred_cli.summary.agreement import merged_reversals
from dimred_cli.summary.labels import as_numbers
from dimred_cli.summary.reading import MAX_NUMERIC_CLASSES
from dimred_cli.summary.roles import check_regressors
from dimred_cli.summary.schema import Schema, positions_of
from dimred_cli.summary.selection import chooses_top_first, exclusion_warnings, select_variables
from dimred_cli.summary.statistics import Statistics, describe_missing
from dimred_cli.summary.summary import Summary


def for_saving(summary: Summary, options: Options, file_names: Sequence[str]) -> Summary:
    """Return a summary that was just read, without its rows and inspection, and with a hash that identifies its data.

    The files' names count in the hash, since two days may truly hold the same values.
    """
    moments = summary.statistics.columns
    assert moments
    described = sorted(
        zip(summary.variables, *(part.tolist() for part in (moments.weights, moments.means, moments.squares)))
    )
    fingerprint = hashlib.sha256(ascii((sorted(file_names), summary.columns.rows, described)).encode()).hexdigest()[:16]
    source = summary.schema.metadata
    columns = (
        Column(column.name, "unknown", variable_label=column.variable_label, value_labels=column.value_labels)
        for column in source.columns
    )
    schema = replace(summary.schema, passthrough={}, metadata=Metadata(source.name, tuple(columns), where=source.where))
    return replace(
        summary, schema=schema, missing=options.missing, fingerprints=(fingerprint,), rows=None, inspection=None
    )


def options_for_rows_beside(parts: Sequence[Summary], metadata: Metadata, options: Options) -> Options:
    """Return the options for summarising rows given with summaries, or raise DataError if the rows lack a variable."""
    schema = _merged_schema(parts, options)
    present = {column.name for column in metadata.columns}
    if lacking := [name for name in schema.variables if name not in present]:
        raise DataError(
            f"{metadata.name} has no column {named(lacking)}, which the summaries have. Use --exclude, or check "
            "how the file is read."
        )
    # A column that was empty until now may have values here.
    empty = (name for name, reason in schema.excluded.items() if reason == "empty" and name in present)
    first = parts[0].schema
    return replace(
        options,
        command="summarize",
        columns=(*schema.variables, *empty),
        one_hot=first.one_hot,
        categorical=tuple(name for name in first.categorical if name in present),
        target=first.target,
        exclude=(),
        keep=(),
        top=None,
        covariates=(),
        protect=(),
        range=None,
        cv_group=None,
    )


def merged_metadata(parts: Sequence[Summary], name: str) -> Metadata:
    """Return the metadata of several summaries as one source: all their columns, and the --where tests they share."""
    columns: dict[str, Column] = {}
    for part in parts:
        for column in part.schema.metadata.columns:
            columns.setdefault(column.name, column)
    tests = [part.schema.metadata.where for part in parts]
    shared = tuple(test for test in tests[0] if all(test in own for own in tests))
    return Metadata(name, tuple(columns.values()), where=shared)


def merge_summaries(parts: Sequence[Summary], name: str, options: Options) -> Summary:
    """Return the summary that all the rows behind the saved summaries would have given for this command.

    Raise if the options need something that the summaries did not keep. `name` is what messages call the result.
    """
    schema = _merged_schema(parts, options, name)
    if options.command == "summarize":
        return _merge(parts, schema, options)

    selector = Selector([column.name for column in schema.metadata.columns])
    target = selector.one(options.target, "--target") if options.target else None
    # Only an estimator's summary has been made with its covariates.
    if options.covariates and not schema.regressors:
        schema = _with_regressors(schema, selector, target, options)
        _check_regressors_were_summarised(parts, schema, options)
    schema = replace(
        schema, target=target, target_kind="classes" if options.command == "lda" else None, answer_range=options.range
    )
    p = len(schema.variables)
    memory.check_before_reading(options, min(p, options.top or p), sum(part.columns.rows for part in parts))

    summarize = partial(_summary_for_fit, parts, options)
    summary = summarize(schema, chooses_top_first(options))
    _check_rows(summary, options)
    summary = select_variables(summary, options, summarize)
    return replace(summary, warnings=tuple(exclusion_warnings(summary.schema)))


def _with_regressors(schema: Schema, selector: Selector, target: str | None, options: Options) -> Schema:
    """Return a summary's schema in which the columns of --covariates and --protect are no longer variables."""
    covariates = selector.many(options.covariates, "--covariates")
    protected = selector.many(options.protect, "--protect")
    check_regressors(covariates, protected, target, options.command == "lda", has_folds=False)
    roles = dict.fromkeys(covariates, "a covariate") | dict.fromkeys(protected, "protected")
    if set(schema.variables) <= set(roles):
        raise DataError("Every variable of the summaries is a covariate, so there is nothing to analyse.")
    categorical = (schema.target, *schema.one_hot)
    return replace(
        schema.without(roles),
        numeric_covariates=tuple(sorted(name for name in roles if name not in categorical)),
        categorical_covariates=tuple(name for name in roles if name in categorical),
        protected=tuple(protected),
    )


def _merged_schema(parts: Sequence[Summary], options: Options, name: str = "") -> Schema:
    """Return the schema of all the summaries together, with the variables that the options select."""
    metadata = merged_metadata(parts, name)
    variables, excluded = _choose_variables(parts, [column.name for column in metadata.columns], options)
    schemas = [part.schema for part in parts]
    parsings = [schema.parsing for schema in schemas]
    decimal_marks = {parsing.decimal for parsing in parsings} - {None}
    level_columns: dict[tuple[str, ...], tuple[str, ...]] = {}
    for scale in (scale for parsing in parsings for scale in parsing.levels):
        level_columns[scale.words] = _union([level_columns.get(scale.words, ()), scale.columns])
    parsing = replace(
        parsings[0],
        decimal=decimal_marks.pop() if len(decimal_marks) == 1 else None,
        levels=tuple(AnswerScale(words, columns) for words, columns in level_columns.items()),
        extracted=tuple(dict(sorted(pair for parsing in parsings for pair in parsing.extracted)).items()),
        numbered=_union(parsing.numbered for parsing in parsings),
        percentages=_union(parsing.percentages or () for parsing in parsings),
    )
    # The labels of the classes are numbers unless some summary has a word among them.
    labels = (part.statistics.complete.moments.labels for part in parts if part.statistics.keeps_classes)
    has_words = any(as_numbers(own) is None for own in labels)
    numeric_categories = _union(schema.numeric_categories for schema in schemas)
    return replace(
        schemas[0],
        variables=variables,
        parsing=parsing,
        reversals=tuple(merged_reversals(parts).values()),
        categorical=_union(schema.categorical for schema in schemas),
        numeric_categories=tuple(name for name in numeric_categories if not has_words or name != schemas[0].target),
        excluded=excluded,
        metadata=metadata,
    )


def _choose_variables(
    parts: Sequence[Summary], names: Sequence[str], options: Options
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the selected variables and why each other column is excluded, or raise UsageError for a bad selection."""
    stored = dict.fromkeys(name for part in parts for name in part.variables)
    reasons = {name: reason for part in parts for name, reason in part.schema.excluded.items() if name not in stored}
    # A list column that was expanded into its elements is neither a variable nor excluded.
    selector = Selector(names, {name for name in names if name not in stored and name not in reasons})
    selected = selector.many(options.columns, "--columns")
    for name, is_named in selected.items():
        if is_named and reasons.get(name) not in (None, "empty", "the target", "weights"):
            raise UsageError(
                f"--columns: {quoted(name)} was not summarised ({reasons[name]}). Name it in the --columns of "
                "dimred summarize."
            )
    selected |= dict.fromkeys(options.one_hot if selected else (), True)
    leaving = {name: "not selected" for name in names if selected and name not in selected}
    leaving |= dict.fromkeys(set(selector.many(options.keep, "--keep")) - {*selected, *options.one_hot}, "kept")
    leaving |= dict.fromkeys(selector.many(options.exclude, "--exclude"), "excluded")
    categorical = selector.many(options.categorical, "--categorical")
    leaving |= dict.fromkeys(set(categorical) - set(options.one_hot), "categorical")
    if options.target:
        leaving[selector.one(options.target, "--target")] = "the target"

    staying = (name for name in selected or stored if name in stored and name not in leaving)
    variables = tuple(sorted(staying, key=parts[0].schema.one_hot.__contains__))
    if not variables:
        raise UsageError(f"No variable is left. The summaries have {named(stored, 8)}.")
    if not set(parts[0].schema.inputs) <= set(variables):
        raise UsageError(
            f"The --transform of {parts[0].name} worked across all its columns, so none can be left out now. "
            "Choose them in dimred summarize."
        )
    reasons |= {name: reason for name, reason in leaving.items() if name in stored or reasons.get(name) == "empty"}
    return variables, {name: reasons[name] for name in names if name in reasons}


def _merge(parts: Sequence[Summary], schema: Schema, options: Options, columns_only: bool = False) -> Summary:
    """Return the sum of the summaries over the schema's variables. With `columns_only` it has no cross products."""
    if columns_only:
        nothing = (Statistics.empty(len(part.variables)) for part in parts)
        parts = [
            replace(part, statistics=replace(own, columns=part.statistics.columns)) for part, own in zip(parts, nothing)
        ]
    else:
        for part in parts:
            _check_rows_stay_usable(part, schema, options)
    keeps_incomplete_rows = options.keeps_incomplete_rows and not columns_only
    merged = total_of(_with_variables(part, schema, keeps_incomplete_rows) for part in parts)
    return replace(merged, schema=schema, missing=options.missing, warnings=())


def _with_variables(part: Summary, schema: Schema, keeps_incomplete_rows: bool) -> Summary:
    """Return one summary with the schema's variables in order. Raise DataError if it lacks one that was not empty."""
    if part.variables == schema.variables:
        return part
    own = {name: at for at, name in enumerate(part.variables)}
    statistics = part.statistics
    if absent := [name for name in schema.variables if name not in own]:
        _check_were_empty(part, absent)
        statistics = statistics.with_empty_variable(keeps_incomplete_rows)
    positions = np.array([own.get(name, len(own)) for name in schema.variables])
    columns = part.columns.subset(positions)
    if len(positions) != len(own):
        columns = replace(columns, row_totals=None)
    return replace(part, schema=schema, columns=columns, statistics=statistics.subset(positions))


def _summary_for_fit(parts: Sequence[Summary], options: Options, schema: Schema, columns_only: bool) -> Summary:
    """Return the merged summary as reading the rows for this fit would give it, with its classes and covariates."""
    if columns_only:
        return _merge(parts, schema, options, columns_only)
    stored_target = parts[0].schema.target
    summarised = tuple(name for name in schema.regressors if name in parts[0].variables)
    summary = _merge(parts, replace(schema, variables=(*schema.variables, *summarised)), options)
    columns = summary.columns
    statistics = summary.statistics
    if options.command == "lda" or stored_target in schema.regressors:
        _check_classes_are_known(summary, parts[0], options)
        statistics = replace(statistics, pairs=None, unlabelled=None, max_classes=None)
    else:
        columns = replace(columns, unlabelled=0).with_spellings_of(schema.categorical_variables)
        statistics = statistics.without_classes()
    if summarised or stored_target in schema.regressors:
        p = len(schema.variables)
        variables = np.arange(p)
        covariates = positions_of(schema.numeric_covariates, summary.variables)
        stratified_by = stored_target if stored_target in schema.regressors else None

        def with_covariates(joint: JointMoments, kept: Array) -> JointMoments:
            # A numeric column becomes a term, and the categories of any other are terms already.
            terms = (*((name, "") for name in schema.numeric_covariates), *joint.terms)
            return JointMoments(terms, joint.subset(np.append(kept, covariates)).moments, stratified_by)

        imputed = None
        if options.imputes and statistics.imputed:
            with_indicators = np.append(variables, variables + len(summary.variables))
            imputed = ImputedMoments(
                statistics.imputed.fill[:p], with_covariates(statistics.imputed.joint, with_indicators)
            )
        columns = columns.subset(variables)
        moments = statistics.columns and statistics.columns.subset(variables)
        statistics = Statistics(with_covariates(statistics.complete, variables), imputed, columns=moments)
    return replace(summary, schema=schema, columns=columns, statistics=statistics)


def _check_rows(summary: Summary, options: Options) -> None:
    """Raise DataError for what reading the rows would have refused: one row, a missing value, or one out of range."""
    columns = summary.columns
    if columns.rows < 2:
        row = "sample" if options.input_kind == "batches" else "row"
        raise DataError(f"{summary.name} has only one {row}, and a variance needs at least two.")
    if options.missing == "error" and columns.missing.any():
        raise DataError(
            f"{summary.name}: there are missing values in {describe_missing(summary.variables, columns.missing)}, "
            "and --missing error forbids that. Use --missing drop."
        )
    low, high = options.range if options.range and options.command == "fa" else (-np.inf, np.inf)
    for at in np.flatnonzero((columns.low < low) | (columns.high > high)):
        value = columns.low[at] if columns.low[at] < low else columns.high[at]
        raise DataError(
            f"{summary.name}, column {quoted(summary.variables[at])}: {value:g} is outside --range {low:g}:{high:g}. "
            f"If it means no answer, summarise the rows again with --na {value:g}."
        )


def _check_rows_stay_usable(part: Summary, schema: Schema, options: Options) -> None:
    """Raise DataError if the options need rows that a summary has left out, or must drop rows that it has summed."""
    columns = part.columns
    if mixed_in := [name for name in part.schema.inputs if name not in schema.inputs]:
        raise DataError(
            f"The --transform of {part.name} worked across {named(mixed_in)} too, which cannot be left out now. Give "
            "--max-missing to dimred summarize."
        )
    if columns.incomplete == columns.blank:
        return
    if options.keeps_incomplete_rows and part.missing not in KEEP_INCOMPLETE_ROWS:
        raise DataError(
            f"{part.name} left out its incomplete rows, which --missing {options.missing} needs. "
            "Give that flag to dimred summarize."
        )
    is_kept = np.isin(part.variables, schema.variables)
    if is_kept.all() or options.missing == "pairwise" or part.schema.inputs:
        return
    has_missing = columns.missing > columns.blank
    in_batches = options.input_kind == "batches"
    if options.imputes and has_missing[is_kept].all():
        # A row that has only the leaving variables would become blank, and must then not be imputed.
        decided_rows = ~is_kept & (columns.present > 0)
    elif options.imputes and in_batches:
        # An estimator reports no count of incomplete rows, which is all that would be out of date.
        return
    else:
        decided_rows = ~is_kept & has_missing
    if not decided_rows.any():
        return
    names = [part.variables[at] for at in np.flatnonzero(decided_rows)]
    if in_batches:
        raise DataError(
            f"partial_fit cannot leave out {named(names)}, since other rows would then be usable. Remove such "
            "columns from X, or use fit."
        )
    pairwise = ", or with --missing pairwise" if "pairwise" in policies_that_keep_rows(options) else ""
    raise DataError(
        f"{quoted(names[0])} ({schema.excluded[names[0]]}) cannot be taken out of {part.name}, since which rows were "
        f"usable there depended on it. Summarise its rows again with --exclude {quoted(names[0])}{pairwise}."
    )


def _check_were_empty(part: Summary, absent: Sequence[str]) -> None:
    """Raise DataError unless a summary lacks these variables only because its rows had no value of them."""
    for name in absent:
        reason = part.schema.excluded.get(name)
        if reason != "empty":
            fate = f"left {quoted(name)} out ({reason})" if reason else f"has no column {quoted(name)}"
            raise DataError(
                f"{part.name} {fate}, which another summary has as a variable. Add --exclude {quoted(name)}, or "
                "summarise the rows again, all with the same --columns."
            )


def _check_classes_are_known(merged: Summary, first: Summary, options: Options) -> None:
    """Raise unless the merged summary has the class of every row that the fit uses."""
    target = first.schema.target or ""
    asked = options.target or ""
    if options.command == "lda" and target.casefold() != asked.casefold():
        raise UsageError(
            f"{first.name} does not know the classes of {quoted(asked)}. Give --target {quoted(asked)} to "
            "dimred summarize."
        )
    if not merged.statistics.keeps_classes:
        raise DataError(
            f"{quoted(target)} has over {MAX_NUMERIC_CLASSES} different numbers, so it was summarised as a "
            f"quantity. If they are classes, give --categorical {quoted(target)} to dimred summarize."
        )
    imputed = merged.statistics.imputed
    if options.keeps_incomplete_rows and imputed and "" in imputed.joint.moments.labels:
        raise DataError(
            f"A summary does not know the classes of its incomplete rows, which --missing {options.missing} needs. "
            "Summarise the rows again, or use --missing drop."
        )


def _check_regressors_were_summarised(parts: Sequence[Summary], schema: Schema, options: Options) -> None:
    """Raise UsageError unless the summaries have each covariate and protected column as the file had it."""
    first = parts[0]
    declared = Selector([column.name for column in first.schema.metadata.columns]).matching(options.categorical)
    for name in schema.regressors:
        flag = "--protect" if name in schema.protected else "--covariates"
        is_numeric = name in schema.numeric_covariates
        if name != first.schema.target and (name not in first.variables or (is_numeric and name in declared)):
            raise UsageError(
                f"{flag}: {first.name} has no sums for the categories or values of {quoted(name)}. Summarise "
                "a quantity as a variable, and categories with --one-hot."
            )
        is_transformed = any(name in chosen or not chosen for _, chosen in schema.steps)
        if is_numeric and (is_transformed or name in options.reverse):
            raise UsageError(
                f"{flag} needs {quoted(name)} unchanged, and {first.name} has it transformed as a variable. Give the "
                "rows themselves, or summarise them with a --transform that names its columns."
            )
    for part in parts if options.imputes else ():
        if _has_rows_to_leave_out(part, schema):
            raise UsageError(
                f"{part.name} has imputed rows that --covariates would leave out, since they lack a covariate or may "
                "have nothing else, and its sums cannot lose them. Give the rows themselves."
            )


def _has_rows_to_leave_out(part: Summary, schema: Schema) -> bool:
    """Return whether a summary may have summed a row that lacks a covariate, or has only covariates."""
    columns = part.columns
    complete = set(compress(part.variables, columns.missing == columns.blank))
    if not columns.unlabelled and part.schema.target:
        complete.add(part.schema.target)
    others = len(set(part.variables) - set(schema.variables))
    may_have_nothing_else = columns.incomplete > columns.blank and columns.fewest_values <= others
    return may_have_nothing_else or not complete.issuperset(schema.regressors)


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """Return the names in any of the lists, in the order of their first occurrence."""
    return tuple(dict.fromkeys(name for names in lists for name in names))
