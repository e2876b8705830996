"""The commands: what each is for, with its examples and options."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dimred_cli.cli.output_options import OutputOptions, is_offered
from dimred_cli.core.catalogue import CATALOGUES
from dimred_cli.core.flags import Flag, declared
from dimred_cli.core.options import ApplyOptions, FaOptions, InputOptions, LdaOptions, PcaOptions, SelectKOptions


@dataclass(frozen=True)
class Command:
    name: str
    purpose: str
    options: type[InputOptions]
    examples: tuple[str, ...]
    arguments: str = "[FILE...]"

    def flags(self) -> Iterator[tuple[str, Flag, Any]]:
        """Each option's field name, declaration and default."""
        yield from declared(self.options)
        yield from (entry for entry in declared(OutputOptions) if is_offered(entry[0], CATALOGUES[self.name]))


COMMANDS = {
    command.name: command
    for command in (
        Command(
            "pca",
            "Principal components: the few directions that keep most of the variance.",
            PcaOptions,
            (
                "dimred pca wine.csv --standardize --k auto",
                "zcat big.csv.gz | dimred pca --k 3 --scores - | head",
                "dimred pca train.parquet --standardize --k 90% --save model.json",
            ),
        ),
        Command(
            "fa",
            "Exploratory factor analysis: the hidden factors behind correlations.",
            FaOptions,
            (
                "dimred fa bfi.csv --columns A1:O5 --k 5 --rotation oblimin --out results/",
                "dimred fa survey.csv --correlation polychoric --missing pairwise",
                "dimred fa published.csv --matrix --n 300 --method paf --rotation promax",
            ),
        ),
        Command(
            "lda",
            "Linear discriminant analysis: the directions that separate classes.",
            LdaOptions,
            (
                "dimred lda iris.csv --target species --cv loo",
                "dimred lda train.parquet --target label --cv 10 --save model.json",
                "dimred lda genes.tsv --transpose --labels y.csv --target type --pca 10",
            ),
        ),
        Command(
            "select-k",
            "How many components or factors to keep: every rule, side by side.",
            SelectKOptions,
            (
                "dimred select-k wine.csv --standardize",
                "dimred select-k bfi.csv --columns A1:O5 --for fa",
                "K=$(dimred select-k wine.csv --standardize --rule parallel)",
            ),
        ),
        Command(
            "apply",
            "Score new rows with a saved model.",
            ApplyOptions,
            (
                "dimred apply model.json new.csv > scores.csv",
                "dimred apply model.json new.csv --predictions predicted.csv",
                "dimred apply model.json today.csv --table outliers=o.csv --fail-on-outliers",
            ),
            "MODEL [FILE...]",
        ),
    )
}
