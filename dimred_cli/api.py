"""The Python API. It runs the same commands as the command line, and loads no numerical library until it is used.

Editors and type checkers read its keywords from `__init__.pyi`, which `make docs` writes from the same options.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, TypeVar

from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import declared
from dimred_cli.core.options import Options
from dimred_cli.core.text import suggestion
from dimred_cli.core.warnings import AnalysisWarning

if TYPE_CHECKING:
    from dimred_cli.dataframes import Tables
    from dimred_cli.model.model import Model as FittedModel

Returned = TypeVar("Returned", bound="Result")


class Result:
    """What an analysis found. `str(result)` is the report."""

    def __init__(self, tables: Tables, warnings: list[AnalysisWarning], array_width: int | None) -> None:
        from dimred_cli.core.table import plain
        from dimred_cli.model.model import Model as FittedModel

        self._result = result = tables.result
        #: Each table by name, as a DataFrame. Row tables are computed when first used.
        self.tables = tables
        self.summary: dict[str, Any] = {name: plain(value) for name, value in result.summary.items()}
        #: Each has a stable `code` and a `message`.
        self.warnings = warnings
        #: None after `inspect`, `select_k`, `summarize`, `apply` or `matrix=True`.
        self.model = Model(result.model, array_width) if isinstance(result.model, FittedModel) else None

    def __repr__(self) -> str:
        from dimred_cli.writers.text import report_text

        return report_text(self._result.report)

    def _repr_html_(self) -> str:
        """Return the report as HTML, which a notebook shows."""
        from dimred_cli.core.document import Medium
        from dimred_cli.writers.html import notebook_html
        from dimred_cli.writers.paper import Layout

        return notebook_html(Layout(self._result.report, Medium.TERMINAL, warnings=self.warnings))


class Summary(Result):
    """What `summarize` gives. The other functions take it, or a list of them, in place of the rows."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `dimred summarize --save` writes."""
        from dimred_cli.model.summary_file import summary_to_text
        from dimred_cli.writers.files import write_file

        write_file(os.fspath(path), summary_to_text(self._result.model))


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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `--save` writes."""
        from dimred_cli.model.file import model_to_text
        from dimred_cli.writers.files import write_file

        write_file(os.fspath(path), model_to_text(self._fitted))

    def apply(self, data: object, **keywords: object) -> Result:
        """Score new rows. Keywords are the flags of `dimred apply`."""
        from dimred_cli.dataframes import check_array_width, run_in_memory

        options = _options("apply", keywords)
        check_array_width(data, options, self._fitted, self._array_width)
        return Result(*run_in_memory(options, _unwrap(data), model=self._fitted))


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `--save` or `Model.save` wrote."""
    from dimred_cli.model.file import load_model
    from dimred_cli.runtime.location import Location

    return Model(load_model(Location(os.fspath(path))))


def _unwrap(data: object) -> object:
    """Return the data with each `Summary` replaced by the statistics that it holds."""
    if isinstance(data, list | tuple):
        return [_unwrap(item) for item in data]
    return data._result.model if isinstance(data, Summary) else data


def _options(command: str, keywords: Mapping[str, object]) -> Options:
    """Return a command's options from a function's keywords, or raise UsageError for one that it does not have."""
    values = {"for_" if name == "for" else name: value for name, value in keywords.items()}
    known = {option.field: option.flag for option in declared(Options, command)}
    for name, flag in known.items():
        # A switch that is on by default is turned off as it is in the shell.
        if flag.spelling and f"no_{name}" in values:
            values[name] = not values.pop(f"no_{name}")
    if unknown := [name for name in values if name not in known]:
        raise UsageError(f"{command.replace('-', '_')}() has no option '{unknown[0]}'.{suggestion(unknown[0], known)}")
    if isinstance(earlier := values.get("align_to"), Model):
        values["align_to"] = earlier._fitted
    return Options.from_values(values, command)


def _signature(command: str, *leading: str) -> Signature:
    """Return the signature that `help` and a notebook's completion show for a command's function."""
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in leading]
    for option in declared(Options, command):
        parameters.append(Parameter(option.field, Parameter.KEYWORD_ONLY, default=option.default))
    return Signature(parameters)


def _function(command: str, returned: type[Returned], purpose: str) -> Callable[..., Returned]:
    """Return a command's Python function, whose result has the class `returned`. `purpose` begins its docstring."""
    name = command.replace("-", "_")

    def analysis(data: object, *extra: object, **keywords: object) -> Returned:
        from dimred_cli.dataframes import run_in_memory

        if extra:
            raise UsageError(f"{name}() takes the data, and then keywords only. Put several paths in a list.")
        target = keywords.get("target")
        target_values = keywords.pop("target") if isinstance(target, Iterable) and not isinstance(target, str) else None
        return returned(*run_in_memory(_options(command, keywords), _unwrap(data), target=target_values))

    analysis.__name__ = analysis.__qualname__ = name
    analysis.__doc__ = f"{purpose}\n\nKeywords are the flags of `dimred {command}`, with _ for -."
    analysis.__signature__ = _signature(command, "data")  # type: ignore[attr-defined]
    return analysis


inspect = _function("inspect", Result, "Each column's role, every doubt about the table, and the flags that help.")
pca = _function("pca", Result, "Principal component analysis.")
fa = _function("fa", Result, "Exploratory factor analysis.")
lda = _function("lda", Result, "Linear discriminant analysis.")
select_k = _function("select-k", Result, "Every rule for the number of dimensions; --for is `for_`.")
summarize = _function("summarize", Summary, "Sums that stand for the rows in later fits.")
Model.apply.__signature__ = _signature("apply", "self", "data")  # type: ignore[attr-defined]
