"""The Python API. It calls what the commands call, and loads nothing heavy until it is used.

Editors and type checkers read its keywords from `__init__.pyi`, which `make docs` writes from the same options.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import declared
from dimred_cli.core.options import InputOptions
from dimred_cli.core.text import suggestion
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.pipeline.command import Command
from dimred_cli.pipeline.commands import APPLY, FA, LDA, PCA, SELECT_K, SUMMARIZE

if TYPE_CHECKING:
    from dimred_cli.dataframes import Found, SummaryValues, Tables
    from dimred_cli.model.model import Model as FittedModel

Outcome = TypeVar("Outcome", bound="Result")
PathLike: TypeAlias = str | os.PathLike[str]


class Result:
    """What an analysis found. `str(result)` is the report."""

    def __init__(self, found: Found) -> None:
        self._report = found.report
        self._html = found.html
        #: Each table by name, as a DataFrame. Row tables are computed when first used.
        self.tables: Tables = found.tables
        self.summary: SummaryValues = found.summary
        #: Each has a stable `code` and a `message`.
        self.warnings: list[AnalysisWarning] = found.warnings
        #: None after `select_k`, `apply` or `matrix=True`.
        self.model: Model | None = Model(found.model, found.array_width) if found.model else None

    def __str__(self) -> str:
        return self._report

    def __repr__(self) -> str:
        return self._report

    def _repr_html_(self) -> str:
        return self._html


class Summary(Result):
    """What `summarize` gives. The other functions take it, or a list of them, in place of the rows."""

    def __init__(self, found: Found) -> None:
        super().__init__(found)
        assert found.saved
        self._saved = found.saved

    def save(self, path: PathLike) -> None:
        """Write the file that `dimred summarize --save` writes."""
        from dimred_cli.dataframes import save_summary

        save_summary(self._saved, os.fspath(path))


def _unwrapped(data: object) -> object:
    if isinstance(data, list | tuple):
        return [_unwrapped(item) for item in data]
    return data._saved if isinstance(data, Summary) else data


def _function_name(command: Command[InputOptions]) -> str:
    return command.name.replace("-", "_")


def _options(command: Command[InputOptions], keywords: Mapping[str, object]) -> InputOptions:
    values = {"for_" if name == "for" else name: value for name, value in keywords.items()}
    known = {option.field: option.flag for option in declared(command.options)}
    for name, flag in known.items():
        # A switch that is on by default is turned off as it is in the shell.
        if flag.spelling and f"no_{name}" in values:
            values[name] = not values.pop(f"no_{name}")
    if unknown := [name for name in values if name not in known]:
        raise UsageError(f"{_function_name(command)}() has no option '{unknown[0]}'.{suggestion(unknown[0], known)}")
    if isinstance(earlier := values.get("align_to"), Model):
        values["align_to"] = earlier._fitted
    return command.options.from_values(values)


def _run(command: Command[InputOptions], data: object, keywords: Mapping[str, object]) -> Found:
    from dimred_cli.dataframes import embedded

    target = keywords.get("target")
    if not isinstance(target, Iterable) or isinstance(target, str):
        return embedded(command, _options(command, keywords), _unwrapped(data), None)
    return embedded(command, _options(command, {**keywords, "target": None}), _unwrapped(data), None, target)


def _signature(command: Command[InputOptions], *leading: str) -> Signature:
    """What `help` and a notebook's completion show."""
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in leading]
    for option in declared(command.options):
        parameters.append(Parameter(option.field, Parameter.KEYWORD_ONLY, default=option.default))
    return Signature(parameters)


def _function(command: Command[InputOptions], kind: type[Outcome], doc: str) -> Callable[..., Outcome]:
    name = _function_name(command)

    def analysis(data: object, *extra: object, **keywords: object) -> Outcome:
        if extra:
            raise UsageError(f"{name}() takes the data, and then keywords only. Put several paths in a list.")
        return kind(_run(command, data, keywords))

    analysis.__name__ = analysis.__qualname__ = name
    analysis.__doc__ = f"{doc}\n\nKeywords are the flags of `dimred {command.name}`, with _ for -."
    analysis.__signature__ = _signature(command, "data")  # type: ignore[attr-defined]
    return analysis


pca = _function(PCA, Result, "Principal component analysis.")
fa = _function(FA, Result, "Exploratory factor analysis.")
lda = _function(LDA, Result, "Linear discriminant analysis.")
select_k = _function(SELECT_K, Result, "Every rule for the number of dimensions; --for is `for_`.")
summarize = _function(SUMMARIZE, Summary, "Sums that stand for the rows in later fits.")


class Model:
    """A fitted model, from `Result.model` or `load`."""

    def __init__(self, fitted: FittedModel, array_width: int | None = None) -> None:
        self._fitted = fitted
        self._array_width = array_width
        #: "pca", "fa" or "lda".
        self.kind: str = fitted.kind
        self.variables: list[str] = list(fitted.variables)

    def __repr__(self) -> str:
        return f"<dimred {self.kind} model: {len(self.variables)} variables, k = {self._fitted.k}>"

    def save(self, path: PathLike) -> None:
        """Write the file that `--save` writes."""
        from dimred_cli.dataframes import save_model

        save_model(self._fitted, os.fspath(path))

    def apply(self, data: object, **keywords: object) -> Result:
        """Score new rows. Keywords are the flags of `dimred apply`."""
        from dimred_cli.dataframes import check_array_width, embedded

        options = _options(APPLY, keywords)
        check_array_width(data, options, self._fitted, self._array_width)
        return Result(embedded(APPLY, options, _unwrapped(data), self._fitted))

    apply.__signature__ = _signature(APPLY, "self", "data")  # type: ignore[attr-defined]


def load(path: PathLike) -> Model:
    """Read a model that `--save` or `Model.save` wrote."""
    from dimred_cli.pipeline.run import open_model
    from dimred_cli.runtime.location import Location

    return Model(open_model(Location(os.fspath(path))))
