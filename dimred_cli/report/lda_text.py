"""The report of a discriminant analysis, for a terminal and for a paper."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from dimred_cli.core.document import (
    Block,
    Cell,
    Column,
    Columns,
    Document,
    Hint,
    Medium,
    Number,
    ReportTable,
    Section,
    Variable,
    axis_columns,
    chi2_test,
    percents,
    range_in_words,
    sizes,
)
from dimred_cli.core.phrases import Phrase, Text, joined, listed, phrase, plural
from dimred_cli.core.table import axis_names
from dimred_cli.methods.lda import LdaFit
from dimred_cli.model.evaluation import Classified
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.data import DataDescription
from dimred_cli.report.figures import channels, loading_lines_block, scores_section
from dimred_cli.report.findings import MAX_DESCRIBED_AXES, high_score_sentence, strongest_loadings
from dimred_cli.report.methods import (
    MAX_NAMED,
    alignment_sentences,
    choice_sentences,
    observations_in_words,
    variables_in_words,
)
from dimred_cli.report.rows import extremes_section
from dimred_cli.report.sections import (
    MAX_AXES,
    MAX_ROWS,
    MAX_SHOWN_CLASSES,
    MAX_VARIABLES,
    alignment_section,
    choice_lines,
    confusion_for_report,
    cut_note,
    top_variables_table,
    variable_column,
)
from dimred_cli.stats.discriminant import TARGETS
from dimred_cli.stats.discriminant_tests import ClassScatters
from dimred_cli.summary.one_hot import indicator_name

_MAX_CENTROID_AXES = 6
# With up to this many axes, a paper has room for the three kinds of coefficient in one table.
_MAX_AXES_SIDE_BY_SIDE = 2
_SIGNIFICANCE_LEVEL = 0.05
_SELECTION_CAVEAT = phrase("Selection makes the tests optimistic, since the same rows chose the variables.")


def splitting_in_words(folds: int | None, group: Text | None) -> Phrase:
    """Return how cross-validation split the rows, such as "10-fold, grouped by subject".

    `folds` is None for leave-one-out. `group` names what was held out together, such as the column of --cv-group.
    """
    how = phrase("{count}-fold", count=folds) if folds else phrase("leave-one-out")
    return how if group is None else phrase("{how}, grouped by {name}", how=how, name=group)


def describes_classes(fit: LdaFit) -> bool:
    """Return whether a paper has room for each class's statistics of each variable, which take a pass of their own."""
    has_few_variables = len(fit.selection.candidates) <= MAX_VARIABLES[Medium.PAPER]
    return has_few_variables and len(fit.model.classes) <= MAX_SHOWN_CLASSES


def lda_document(
    fit: LdaFit,
    data: DataDescription,
    splitting: Phrase | None,
    score_stats: ScoreStatistics | None,
    scatters: ClassScatters | None,
    classes: Sequence[str],
    is_for_paper: bool,
) -> Document:
    """Return the report. `scatters` is None unless it has class statistics. `classes` are the names to show."""
    model = fit.model
    p = len(model.variables)
    classified = score_stats.classified if score_stats else None
    are_channels = channels(model.variables, data.are_ratings) is not None
    class_sections = [_univariate_section(fit)] if is_for_paper and describes_classes(fit) else []
    if scatters:
        class_sections.insert(0, _class_statistics_section(fit, classes, scatters))
        class_sections.append(_box_section(fit, scatters))
    return Document(
        title=phrase("Linear discriminant analysis of {target}", target=model.schema.target),
        finding=list(_finding(fit, data, classes, classified, are_channels)),
        sections=[
            data.section(*map(str, _preprocessing_sentences(fit))),
            scores_section(Medium.PAGE),
            *class_sections,
            _steps_section(fit),
            _axes_section(fit),
            *(section for media in MAX_VARIABLES for section in _coefficient_sections(fit, are_channels, media)),
            alignment_section(fit.alignment, model.axis_names, p),
            _centroids_section(fit, classes),
            scores_section(Medium.WORD),
            *([_classification_functions_section(fit, classes)] if class_sections else []),
            *_classification_sections(fit, classes, classified, splitting),
            extremes_section(model, score_stats),
        ],
        methods=[data.methods, joined(_methods_sentences(fit, splitting, scatters))],
    )


def _finding(
    fit: LdaFit, data: DataDescription, classes: Sequence[str], classified: Classified | None, are_channels: bool
) -> Iterator[Phrase]:
    """Yield the opening paragraphs: how well the classes can be told apart, and what each axis means."""
    model = fit.model
    sentences = [
        plural(
            "The {classes:,} classes of {target} are compared on {count:,} discriminant axis, made from {variables}.",
            "The {classes:,} classes of {target} are compared on {count:,} discriminant axes, made from {variables}.",
            model.k,
            classes=len(classes),
            target=model.schema.target,
            variables=variables_in_words(len(model.variables)),
        )
    ]
    if model.k < len(fit.shares):
        sentences.append(phrase("That keeps {share:.1%} of the separation.", share=fit.cumulative_shares[model.k - 1]))
    if fit.axis_tests.p_value[0] >= _SIGNIFICANCE_LEVEL:
        sentences.append(phrase("Wilks' test finds no difference between the classes, so this may be chance."))
    baseline = fit.largest_class_share
    if classified and classified.held_out_confusion:
        sentences.append(
            phrase(
                "In cross-validation {accuracy:.1%} of the observations are classified correctly, against "
                "{baseline:.1%} for always naming the largest class.",
                accuracy=classified.held_out_confusion.accuracy,
                baseline=baseline,
            )
        )
    elif classified:
        sentences.append(
            phrase(
                "Of the fitted observations {accuracy:.1%} are classified correctly, which is optimistic, against "
                "{baseline:.1%} for always naming the largest class.",
                accuracy=classified.confusion.accuracy,
                baseline=baseline,
            )
        )
    yield joined(sentences)

    axes = zip(model.axis_names[:MAX_DESCRIBED_AXES], fit.shares, fit.correlations.T, model.centroids.T)
    for name, share, correlations, centroids in axes:
        separation = phrase("{share:.1%} of separation", share=share)
        strongest = strongest_loadings(correlations)
        meaning = high_score_sentence(name, separation, strongest, model.variables, data, are_channels)
        high, low = classes[centroids.argmax()], classes[centroids.argmin()]
        yield joined([meaning, phrase("It is highest for {high} and lowest for {low}.", high=high, low=low)])


def _preprocessing_sentences(fit: LdaFit) -> Iterator[Phrase]:
    """Yield a sentence for each step before the axes were found: selection, reduction by PCA and shrinkage."""
    discriminant = fit.discriminant
    options = fit.options
    selection = fit.selection
    if options.top:
        yield phrase(
            "Selection by largest variance kept {count:,} of {variables}.",
            count=selection.offered,
            variables=variables_in_words(len(selection.candidates)),
        )
    if options.stepwise:
        yield phrase(
            "Stepwise selection by Wilks' lambda (*F* to enter {enter:g}, *F* to remove {remove:g}) kept {count:,} of "
            "{variables}.",
            enter=options.f_enter,
            remove=options.f_remove,
            count=len(selection.chosen),
            variables=variables_in_words(selection.offered),
        )
    if discriminant.components:
        choice = discriminant.components.choice
        yield plural(
            "The variables were first reduced to {count:,} principal component of their {matrix}.",
            "The variables were first reduced to {count:,} principal components of their {matrix}.",
            discriminant.dimensions,
            matrix=phrase("correlations") if options.standardize else phrase("covariances"),
        )
        if choice.by_rule:
            yield from choice_sentences(choice, options, phrase("components"))
    if discriminant.shrinkage:
        yield phrase(
            "The within-class scatter Sw was replaced by (1 - g) Sw + g {target}, with g = {weight:.4g}.",
            target=TARGETS[options.shrink_toward].formula,
            weight=discriminant.shrinkage,
        )
        if options.shrinkage == "auto":
            yield phrase("That weight is the oracle approximating shrinkage (OAS) estimate (Chen et al., 2010).")


def _class_statistics_section(fit: LdaFit, classes: Sequence[str], scatters: ClassScatters) -> Section:
    """Return a paper's section with each class's means and standard deviations."""
    selection = fit.selection
    moments = selection.moments
    columns: Columns = [variable_column(selection.candidates)]
    for name, size, means, deviations in zip(classes, fit.class_sizes, moments.means, scatters.deviations(moments)):
        spanner = phrase("{name} (*n* = {count:,.0f})", name=name, count=size)
        columns.append((Column(phrase("*M*"), spanner=spanner), sizes(means)))
        columns.append((Column(phrase("*SD*"), spanner=spanner), sizes(deviations)))
    lead = phrase(
        "The classes had from {low:,.0f} to {high:,.0f} observations.",
        low=fit.class_sizes.min(),
        high=fit.class_sizes.max(),
    )
    if np.ptp(fit.class_sizes) == 0:
        lead = phrase("Each class had {observations}.", observations=observations_in_words(fit.class_sizes[0]))
    return Section(phrase("Means and standard deviations by class"), [ReportTable.of(columns)], Medium.PAPER, lead)


def _univariate_section(fit: LdaFit) -> Section:
    """Return a paper's section with each variable's one-way analysis of variance."""
    selection = fit.selection
    count = len(fit.model.classes)
    tests = fit.variable_tests
    f = phrase("*F*({between}, {within:.0f})", between=count - 1, within=selection.moments.n - count)
    columns: Columns = [
        variable_column(selection.candidates),
        (Column(phrase("Wilks' Λ"), bounded=True), tests.wilks_lambda),
        (Column(f), tests.f),
        (Column(phrase("*p*")), [Number(value, "p") for value in tests.p_value]),
    ]
    differing = phrase(
        "The class means differed at 5% for {count:,} of the {variables}.",
        count=np.count_nonzero(tests.p_value < _SIGNIFICANCE_LEVEL),
        variables=variables_in_words(len(selection.candidates)),
    )
    return Section(phrase("Tests of equality of the class means"), [differing, ReportTable.of(columns)], Medium.PAPER)


def _box_section(fit: LdaFit, scatters: ClassScatters) -> Section:
    """Return a paper's section with Box's test of whether the classes have equal covariance matrices."""
    box = scatters.box_test(fit.moments)
    values = {"m": box.m, "test": chi2_test(box.chi2, box.df, box.p_value)}
    if isnan(box.m):
        outcome = phrase("Box's *M* could not be computed, since some class has a singular covariance matrix.")
    elif box.p_value < _SIGNIFICANCE_LEVEL:
        outcome = phrase("Box's test rejected equal covariance matrices, *M* = {m:,.2f}, {test}.", **values)
    else:
        outcome = phrase("Box's test did not reject equal covariance matrices, *M* = {m:,.2f}, {test}.", **values)
    return Section(phrase("Equality of the covariance matrices"), [outcome], Medium.PAPER)


def _steps_section(fit: LdaFit) -> Section:
    """Return the section that lists the steps of stepwise selection, which is empty without --stepwise."""
    steps = fit.selection.steps
    columns = [
        Column(phrase("Step")),
        Column(phrase("Action"), "names"),
        Column(phrase("Variable"), "names"),
        Column(phrase("*F*")),
        Column(phrase("Wilks' Λ"), bounded=True),
    ]
    rows: list[list[Cell]] = [
        [
            number,
            phrase("entered") if step.enters else phrase("removed"),
            Variable(fit.selection.candidates[step.position]),
            step.f,
            Number(step.wilks_lambda, "size"),
        ]
        for number, step in enumerate(steps[:MAX_ROWS], start=1)
    ]
    table = ReportTable(columns, rows, notes=[*cut_note(MAX_ROWS, len(steps), "steps"), _SELECTION_CAVEAT])
    lead = phrase("The number of steps in the selection was {count}.", count=len(steps))
    return Section(phrase("Stepwise selection"), [table] if steps else [], lead=lead)


def _axes_section(fit: LdaFit) -> Section:
    """Return the section with each axis's eigenvalue and Wilks' test."""
    discriminant = fit.discriminant
    count = len(discriminant.eigenvalues)
    columns: Columns = [
        (Column(phrase("Discriminant")), axis_names("LD", count, fit.options.names)[:MAX_AXES]),
        (Column(phrase("Eigenvalue")), sizes(discriminant.eigenvalues)),
        (Column(phrase("Share")), percents(fit.shares)),
        (Column(phrase("Canonical *r*"), bounded=True), fit.canonical_correlations),
    ]
    notes = cut_note(MAX_AXES, count, "variance")
    if discriminant.shrinkage:
        notes.append(phrase("Wilks' tests do not hold under shrinkage, so none is shown."))
    else:
        notes.append(phrase("Each test asks whether that axis and the later ones separate the classes."))
        tests = fit.axis_tests
        columns += [
            (Column(phrase("Wilks' Λ"), bounded=True), sizes(tests.wilks_lambda)),
            (Column(phrase("χ²")), tests.chi2),
            (Column(phrase("*df*")), tests.df.tolist()),
            (Column(phrase("*p*")), [Number(value, "p") for value in tests.p_value]),
        ]
    choice = map(Hint, choice_lines(discriminant.choice, "axis"))
    lead = phrase(
        "The first axis held {share:.1%} of the separation, with a canonical correlation of {correlation}.",
        share=fit.shares[0],
        correlation=Number(fit.canonical_correlations[0], bounded=True),
    )
    table = ReportTable.of(columns, notes=notes)
    return Section(phrase("Eigenvalues and tests of the axes"), [*choice, table], lead=lead)


def _coefficient_sections(fit: LdaFit, are_channels: bool, media: Medium) -> list[Section]:
    """Return the sections with the functions' coefficients and loadings, or with the top variables if they are many."""
    variables = fit.model.variables
    names = fit.model.axis_names
    discriminant = fit.discriminant
    loadings_heading = phrase("Loadings (within-class correlations with the scores)")
    closest = Variable(variables[np.abs(discriminant.loadings[:, 0]).argmax()])
    lead = phrase("Within the classes, the first axis correlated most with {name}.", name=closest)
    if len(variables) > MAX_VARIABLES[Medium.TERMINAL if are_channels else media]:
        table = top_variables_table(discriminant.loadings, variables, names, are_channels)
        return [Section(loadings_heading, [table, loading_lines_block()] if are_channels else [table], media, lead)]

    def columns(values: Iterable[list[Cell]], spanner: Phrase, bounded: bool = False) -> Columns:
        return list(zip(axis_columns(names[:MAX_AXES], bounded, spanner if is_one_table else ""), values))

    is_one_table = media is Medium.PAPER and fit.model.k <= _MAX_AXES_SIDE_BY_SIDE
    with_constants = np.vstack([discriminant.coefficients, fit.constants])
    # A blank in the row of the constants makes the other columns as long.
    blank = [None] if is_one_table else []
    raw = columns(([*sizes(axis)] for axis in with_constants.T), phrase("Unstandardised"))
    standardized = columns(([*axis, *blank] for axis in fit.standardized_coefficients.T), phrase("Standardised"))
    loadings = columns(([*axis, *blank] for axis in discriminant.loadings.T), phrase("Structure matrix"), bounded=True)
    heading, cells = variable_column(variables)
    first: Columns = [(heading, [*cells, phrase("(Constant)")])]
    notes = cut_note(MAX_AXES, len(names), "coefficients", across=True)
    tables = {
        phrase("Coefficients of the discriminant functions"): [*raw, *standardized, *loadings] if is_one_table else raw
    }
    if is_one_table:
        notes.append(
            phrase(
                "A score is the constant plus the unstandardised coefficients times the values. The structure matrix "
                "has the within-class correlations with the scores."
            )
        )
    else:
        tables |= {phrase("Standardised coefficients"): standardized, loadings_heading: loadings}
    blocks = [ReportTable.of(first + own, caption, notes) for caption, own in tables.items()]
    if media is Medium.TERMINAL:
        return [Section(table.caption, [replace(table, caption="")], media) for table in blocks]
    return [Section(blocks[0].caption, blocks, media, lead)]


def _centroids_section(fit: LdaFit, classes: Sequence[str]) -> Section:
    """Return the section with each class's size, prior and mean scores, cut to 12 classes and 6 axes."""
    model = fit.model
    columns: Columns = [
        (Column(phrase("Class")), classes[:MAX_SHOWN_CLASSES]),
        (Column(phrase("*n*")), fit.class_sizes),
        (Column(phrase("Prior")), percents(model.priors)),
        *zip(axis_columns(model.axis_names[:_MAX_CENTROID_AXES], bounded=False), model.centroids.T),
    ]
    notes = [
        *cut_note(MAX_SHOWN_CLASSES, len(classes), "centroids"),
        *cut_note(_MAX_CENTROID_AXES, model.k, "centroids", across=True),
    ]
    extremes = range_in_words(model.centroids[:, 0])
    lead = phrase("On the first axis the classes' centroids ranged from {range}.", range=extremes)
    return Section(phrase("Class centroids"), [ReportTable.of(columns, notes=notes)], lead=lead)


def _classification_functions_section(fit: LdaFit, classes: Sequence[str]) -> Section:
    """Return a paper's section with Fisher's classification functions, unless the fit classifies on fewer axes."""
    heading, cells = variable_column(fit.model.variables)
    columns: Columns = [
        (heading, [*cells, phrase("(Constant)")]),
        *zip(map(Column, classes), map(sizes, fit.classification_functions.T)),
    ]
    rule = phrase("An observation is assigned to the class whose classification function is largest.")
    blocks: list[Block] = [rule, ReportTable.of(columns)] if fit.model.k == len(fit.shares) else []
    return Section(phrase("Classification functions"), blocks, Medium.PAPER)


def _classification_sections(
    fit: LdaFit, classes: Sequence[str], classified: Classified | None, splitting: Phrase | None
) -> list[Section]:
    """Return the sections on accuracy. A terminal shows one confusion matrix, the cross-validated one if it exists."""
    advice = "--cv 10 estimates the accuracy on new rows."
    if classified is None:
        baseline = f"Always naming the largest class would be right for {fit.largest_class_share:.1%}."
        return [Section("Classification", [f"Not measured: {advice} {baseline}"], Medium.TERMINAL)]

    fitted = classified.confusion
    table = confusion_for_report(fitted, classes, "confusion", phrase("Classification of the fitted observations"))
    on_paper: list[Block] = [
        phrase("Of the fitted observations, {share:.1%} were classified correctly.", share=fitted.accuracy),
        table,
    ]
    lines = [f"Training accuracy: {fitted.accuracy:.1%}, which is optimistic: the fit saw these rows."]
    if splitting and (held_out := classified.held_out_confusion):
        table = confusion_for_report(held_out, classes, "cv-confusion", phrase("Cross-validated classification"))
        on_paper.append(phrase("In cross-validation, {share:.1%} were classified correctly.", share=held_out.accuracy))
        on_paper.append(table)
        lines.insert(0, f"Cross-validated accuracy ({splitting}): {held_out.accuracy:.1%}.")
    else:
        lines.append(advice)
    heading = phrase("Classification")
    return [Section(heading, [*lines, table], Medium.TERMINAL), Section(heading, on_paper, Medium.PAPER)]


def _methods_sentences(fit: LdaFit, splitting: Phrase | None, scatters: ClassScatters | None) -> Iterator[Phrase]:
    """Yield the sentences of the methods section that describe the analysis."""
    named = {"proportional": phrase("proportional to the classes' sizes"), "equal": phrase("equal")}
    yield phrase(
        "Linear discriminant analysis (Fisher, 1936) was used to separate the {count:,} classes of {target}.",
        count=len(fit.model.classes),
        target=fit.model.schema.target,
    )
    priors = named[fit.priors] if isinstance(fit.priors, str) else phrase("set by the analyst")
    yield phrase("The prior probabilities were {priors}.", priors=priors)
    if fit.model.preprocessor.encoding and (omitted := fit.model.preprocessor.encoding.omitted):
        yield phrase("The reference categories were {names}.", names=listed(map(indicator_name, omitted), MAX_NAMED))
    yield from _preprocessing_sentences(fit)
    if scatters:
        yield phrase("Equality of the classes' covariance matrices was examined by Box's (1949) test.")
    yield from choice_sentences(fit.discriminant.choice, fit.options, phrase("discriminant axes"))
    yield from alignment_sentences(fit.alignment)
    if splitting:
        yield phrase("Accuracy was cross-validated ({how}), refitting every step in each fold.", how=splitting)
    else:
        yield phrase("Accuracy was not cross-validated.")
