"""A summary as a file of two JSON lines: a heading, and the content that its checksum covers.

Every released format must keep opening, so a change here needs a migration.
"""

import hashlib
import json
from functools import cache

from dimred_cli.core import VERSION
from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.formats import SUMMARY_FORMAT
from dimred_cli.core.options import AnswerScale, digests_of_earlier_format
from dimred_cli.readers.levels import folded, words_of
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Column
from dimred_cli.rows.intake import Intake, Weights
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.runtime.location import Location
from dimred_cli.summary.correlations import CORRELATIONS
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.saved import arrays
from dimred_cli.summary.saved.arrays import Stored
from dimred_cli.summary.saved.part import Saved
from dimred_cli.summary.summary import Recipe, Summary
from dimred_cli.summary.sums import Sums

FORMAT_VERSION = 2
_LONGEST_HEADING = 1000


def to_text(saved: Saved) -> str:
    summary = saved.summary
    assert summary.profile
    # Only a variable's wording is ever shown. That of a text column could be a respondent's own words.
    level_codes = {*summary.variables, *saved.empty}
    content = json.dumps(
        {
            "fingerprints": saved.fingerprints,
            "columns": [
                (column.name, column.variable_label if column.name in level_codes else "", column.value_labels)
                for column in saved.columns
            ],
            "left_out": saved.left_out,
            "where": saved.where,
            "filtered_out": saved.filtered_out,
            "recipe": _store_recipe(summary.recipe),
            "census": arrays.store_census(summary.census),
            "profile": arrays.store_profile(summary.profile),
            "sums": arrays.store_reserve(saved.reserve),
        }
    )
    heading = {
        "format": SUMMARY_FORMAT,
        "format_version": FORMAT_VERSION,
        "dimred_version": VERSION,
        "sha256": hashlib.sha256(content.encode()).hexdigest(),
    }
    return f"{json.dumps(heading)}\n{content}\n"


def _store_recipe(recipe: Recipe) -> Stored:
    intake = recipe.intake
    return {
        "variables": intake.variables,
        "transform": intake.transform,
        "inputs": intake.inputs,
        "weights": vars(intake.weights) if intake.weights else None,
        "target": recipe.target,
        "numeric_classes": bool(intake.classes and intake.classes.style),
        "categorical": recipe.categorical,
        "missing": recipe.missing.name,
        "na": recipe.na,
        "decimal": recipe.decimal,
        "levels": recipe.levels,
        "percentages": recipe.percentages,
        "header_rows": recipe.header_rows,
        "skipped_lines": recipe.skipped_lines,
        "list_lengths": recipe.list_lengths,
    }


def _read_recipe(stored: Stored) -> Recipe:
    target = stored["target"]
    intake = Intake(
        variables=tuple(stored["variables"]),
        transform=stored["transform"],
        inputs=tuple(stored["inputs"]),
        weights=Weights(**stored["weights"]) if stored["weights"] else None,
        classes=LabelColumn(target, NumberStyle() if stored["numeric_classes"] else None) if target else None,
    )
    return Recipe(
        intake=intake,
        missing=POLICIES[stored["missing"]],
        correlation=CORRELATIONS["pearson"],
        by_class=True,
        profiles=True,
        only_profiles=False,
        candidates=None,
        categorical=tuple(stored["categorical"]),
        target=target,
        na=tuple(stored["na"]),
        decimal=stored["decimal"],
        levels=tuple(AnswerScale(tuple(words), tuple(columns)) for words, columns in stored["levels"]),
        percentages=tuple(stored["percentages"]),
        header_rows=stored["header_rows"],
        skipped_lines=tuple(stored["skipped_lines"]),
        for_saving=True,
        list_lengths=tuple((str(name), int(length)) for name, length in stored["list_lengths"]),
    )


def load_summary(place: Location, with_profile: bool) -> Saved:
    """Most fits have no use for the profile, which would be half of the work."""
    try:
        with place.open() as file:
            version, checksum = _version_and_checksum(file.readline(_LONGEST_HEADING), place)
            content = file.read().strip()
    except OSError as error:
        raise DataError(f"Cannot read the summary {place}: {reason_of(error)}. Check the path.") from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise _damaged(place, "it is cut short, or has been changed")
    try:
        stored = json.loads(content)
        return _read(_from_format_1(stored) if version == 1 else stored, place.path, with_profile)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise _damaged(place, "its parts do not fit together") from None


def _from_format_1(stored: Stored) -> Stored:
    """Return the contents in format 2, without the text of any skipped row of data that they held."""
    recipe = {"list_lengths": []} | stored["recipe"]
    recipe["skipped_lines"] = digests_of_earlier_format(recipe["skipped_lines"])
    answers = words_of(AnswerScale(words) for words, _ in recipe["levels"])
    columns = [(name, "" if folded(text) in answers else text, labels) for name, text, labels in stored["columns"]]
    census = arrays.census_from_format_1(stored["census"], len(recipe["variables"]))
    return stored | {"recipe": recipe, "columns": columns, "census": census}


def _version_and_checksum(line: bytes, place: Location) -> tuple[int, object]:
    """The version is looked at first, since a later format may be checked in another way."""
    if SUMMARY_FORMAT.encode() not in line:
        raise DataError(f"{place} is not a dimred summary, or is damaged. Make one with dimred summarize FILE --save.")
    try:
        heading = json.loads(line)
        version = heading["format_version"]
        is_newer = version > FORMAT_VERSION
    except (KeyError, TypeError, ValueError):
        raise _damaged(place, "its first line cannot be read") from None
    if is_newer:
        raise DataError(
            f"{place} has format_version {version}, and dimred {VERSION} reads up to {FORMAT_VERSION}. "
            "It was saved by a newer release: upgrade dimred."
        )
    if version not in range(1, FORMAT_VERSION + 1):
        raise _damaged(place, f"there is no format_version {version}")
    return version, heading.get("sha256")


def _read(stored: Stored, name: str, with_profile: bool) -> Saved:
    recipe = _read_recipe(stored["recipe"])
    p = len(recipe.intake.variables)
    summary = Summary(
        recipe,
        arrays.read_census(stored["census"], p),
        Sums(reserve=arrays.read_reserve(stored["sums"], p)),
        profile=arrays.read_profile(stored["profile"], p) if with_profile else None,
    )
    return Saved(
        name=name,
        fingerprints=tuple(stored["fingerprints"]),
        summary=summary,
        columns=tuple(
            _column(name, variable_label, tuple(map(tuple, labels)))
            for name, variable_label, labels in stored["columns"]
        ),
        left_out=dict(stored["left_out"]),
        where=tuple(stored["where"]),
        filtered_out=int(stored["filtered_out"]),
    )


@cache
def _column(name: str, variable_label: str, value_labels: tuple[tuple[float | str, str], ...]) -> Column:
    """Summaries that are read together have the same columns, and making them anew would be a third of the work."""
    return Column(name, "unknown", variable_label=variable_label, value_labels=value_labels)


def _damaged(place: Location, how: str) -> DataError:
    return DataError(f"The summary {place} is damaged: {how}. Make it again with dimred summarize.")
