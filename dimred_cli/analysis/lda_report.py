"""The report of a discriminant analysis."""

from collections.abc import Callable, Mapping
from typing import Any

from dimred_cli.analysis.choosing import choice_for_methods, choice_sentence
from dimred_cli.analysis.excerpts import MOST_AXES, by_variable, leading_variables, rest_note
from dimred_cli.analysis.lda_fit import Discriminant
from dimred_cli.analysis.models import LdaModel
from dimred_cli.core.options import LdaOptions
from dimred_cli.core.report import Grid, Part, Section, Styled, percents
from dimred_cli.core.table import Table
from dimred_cli.core.words import counted
from dimred_cli.stats.discriminant.shrinkage import TARGETS

Tables = Mapping[str, Callable[[], Table]]

_MOST_CLASSES = 12
_MOST_SHOWN_AXES = 6


def recipe(fit: Discriminant, options: LdaOptions) -> list[str]:
    """What was done before the axes were found."""
    steps = []
    if fit.pca:
        kind = "standardised" if options.standardize else "unstandardised"
        why = "" if fit.pca.rule in ("fixed", "all") else f" ({fit.pca.rule} rule: {fit.pca.reason})"
        steps.append(
            f"The {kind} variables were first reduced to {counted(fit.dimensions, 'principal component')}{why}."
        )
    if fit.shrinkage:
        chosen = ", chosen by OAS" * (options.shrinkage == "auto")
        formula = f"(1 - g) Sw + g {TARGETS[options.shrink_toward].formula}"
        steps.append(f"The within-class scatter Sw was replaced by {formula}, with g = {fit.shrinkage:.4g}{chosen}.")
    return steps


def sections(fit: Discriminant, model: LdaModel, tables: Tables) -> list[Section]:
    shown, names = leading_variables(fit.loadings[:, :MOST_AXES]), model.axis_names
    coefficients = [[Styled(value, "size") for value in row] for row in fit.coefficients[shown, :MOST_AXES]]
    centroids = tables["centroids"]()
    width = 3 + min(model.k, _MOST_SHOWN_AXES)
    rows = [[*row[:2], Styled(row[2], "percent"), *row[3:width]] for row in centroids.sliced(0, _MOST_CLASSES).rows()]  # type: ignore[arg-type]
    return [
        Section("Axes", [choice_sentence(model.k, fit.answer), *_axes(fit, tables["variance"]())]),
        Section(
            "Coefficients (scores have variance 1 within classes)",
            by_variable(model.variables, names, coefficients, shown, "coefficients"),
        ),
        Section(
            "Loadings (within-class correlations with the scores)",
            by_variable(model.variables, names, fit.loadings[shown], shown, "loadings"),
        ),
        Section(
            "Class centroids",
            [
                Grid(centroids.names[:width], rows),
                *rest_note(len(rows), len(centroids), "classes", "centroids"),
                *rest_note(width - 3, model.k, "axes", "centroids"),
            ],
        ),
    ]


def _axes(fit: Discriminant, variance: Table) -> list[Part]:
    header = ["axis", "eigenvalue", "share", "canonical r", "Wilks", "chi2", "df", "p"][: 4 if fit.shrinkage else 8]
    rows = [
        [name, Styled(value, "size"), *percents([share]), r, Styled(wilks, "size"), chi2, df, Styled(p, "p")][  # type: ignore[arg-type, list-item]
            : len(header)
        ]
        for name, value, share, _, r, wilks, chi2, df, p in variance.sliced(0, MOST_AXES).rows()
    ]
    note = "Each test asks whether that axis and the later ones separate the classes."
    note = "Wilks' tests do not hold under shrinkage, so none is shown." if fit.shrinkage else note
    return [Grid(header, rows), *rest_note(len(rows), len(variance), "axes", "variance"), note]


def confusion_parts(table: Table, name: str, caption: str) -> list[Part]:
    if len(table) > _MOST_CLASSES:
        return [f"--table {name} shows which classes are confused."]
    return [f"{caption}, with predicted classes across:", Grid(table.names, list(table.rows()))]


def classification(summary: Mapping[str, Any], tables: Tables, splitting: str | None) -> Section:
    baseline = f"Always naming the largest class would be right for {summary['largest_class_share']:.1%}."
    if "training_accuracy" not in summary:
        return Section("Classification", [f"Not measured: --cv 10 estimates the accuracy on new rows. {baseline}"])
    training = f"Training accuracy: {summary['training_accuracy']:.1%}, which is optimistic: the fit saw these rows."
    if not splitting:
        parts = [training, "--cv 10 estimates the accuracy on new rows.", baseline]
        return Section(
            "Classification", [*parts, *confusion_parts(tables["confusion"](), "confusion", "Training rows")]
        )
    held_out = f"Cross-validated accuracy ({splitting}): {summary['cv_accuracy']:.1%}."
    confusion = confusion_parts(tables["cv-confusion"](), "cv-confusion", "Held-out rows")
    return Section("Classification", [held_out, training, baseline, *confusion])


def methods(fit: Discriminant, model: LdaModel, options: LdaOptions, splitting: str | None) -> list[str]:
    priors = options.priors if isinstance(options.priors, str) else "given"
    return [
        f"Linear discriminant analysis separated the {len(model.classes):,} classes of {model.target}, with "
        f"{priors} priors.",
        *recipe(fit, options),
        choice_for_methods(model.k, fit.answer, "discriminant"),
        *[f"Accuracy was cross-validated ({splitting}), refitting every step in each fold."] * bool(splitting),
    ]
