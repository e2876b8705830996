"""The Python API. It calls what the commands call, and loads nothing heavy until it is used."""

import os
from collections.abc import Callable, Sequence
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, cast

from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import declared
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import ApplyOptions, FaOptions, InputOptions, LdaOptions, PcaOptions, SelectKOptions
from dimred_cli.core.words import suggestion

if TYPE_CHECKING:
    import numpy
    import pandas
    import pyarrow

    from dimred_cli.embedding import Tables

Keywords = ParamSpec("Keywords")
PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "pandas.DataFrame | pyarrow.Table | numpy.ndarray[Any, Any] | PathLike | Sequence[PathLike]"


class Result:
    """What an analysis found. `str(result)` is the report."""

    def __init__(self, found: Any) -> None:
        self._report: str = found.report
        #: Each table by name, as a DataFrame. Row tables are computed when first used.
        self.tables: Tables = found.tables
        self.summary: dict[str, Any] = found.summary
        #: Each has a stable `code` and a `message`.
        self.warnings: list[Notice] = found.warnings
        #: None after `select_k`, `apply` or `matrix=True`.
        self.model: Model | None = found.model and Model(found.model)

    def __str__(self) -> str:
        return self._report

    def __repr__(self) -> str:
        return self._report


def _run(command: str, options: Any, data: Data, keywords: dict[str, Any], model: Any = None) -> Result:
    from dimred_cli.embedding import embedded

    known = [name for name, _, _ in declared(options)]
    keywords = {"for_" if name == "for" else name: value for name, value in keywords.items()}
    if "no_standardize" in keywords and options is FaOptions:
        keywords["standardize"] = not keywords.pop("no_standardize")
    for name in keywords:
        if name not in known:
            raise UsageError(f"{command.replace('-', '_')}() has no option '{name}'.{suggestion(name, known)}")
    return Result(embedded(command, options(**keywords), data, model))


def _analysis(
    command: str, options: Callable[Keywords, InputOptions], doc: str
) -> Callable[Concatenate[Data, Keywords], Result]:
    def analysis(data: Data, *_: Keywords.args, **keywords: Keywords.kwargs) -> Result:
        if _:
            raise UsageError(
                f"{analysis.__name__}() takes the data, and then keywords only. Put several paths in a list."
            )
        return _run(command, options, data, keywords)

    analysis.__name__ = analysis.__qualname__ = command.replace("-", "_")
    analysis.__doc__ = f"{doc}\n\nKeywords are the flags of `dimred {command}`, with _ for -."
    flags = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, _, default in declared(cast(type[InputOptions], options))
    ]
    data = Parameter("data", Parameter.POSITIONAL_OR_KEYWORD)
    analysis.__signature__ = signature(analysis).replace(parameters=[data, *flags])  # type: ignore[attr-defined]
    return analysis


pca = _analysis("pca", PcaOptions, "Principal component analysis.")
fa = _analysis("fa", FaOptions, "Exploratory factor analysis.")
lda = _analysis("lda", LdaOptions, "Linear discriminant analysis.")
select_k = _analysis("select-k", SelectKOptions, "Every rule for the number of dimensions; --for is `for_`.")


class Model:
    """A fitted model, from `Result.model` or `load`."""

    def __init__(self, fitted: Any) -> None:
        self._fitted = fitted
        #: "pca", "fa" or "lda".
        self.kind: str = fitted.kind
        self.variables: list[str] = list(fitted.variables)

    def __repr__(self) -> str:
        return f"<dimred {self.kind} model: {len(self.variables)} variables, k = {self._fitted.k}>"

    def save(self, path: PathLike) -> None:
        """Write the file that `--save` writes."""
        from dimred_cli.embedding import save_model

        save_model(self._fitted, os.fspath(path))

    def apply(self, data: Data, **keywords: Any) -> Result:
        """Score new rows. Keywords are the flags of `dimred apply`."""
        return _run("apply", ApplyOptions, data, keywords, self._fitted)


def load(path: PathLike) -> Model:
    """Read a model that `--save` or `Model.save` wrote."""
    from dimred_cli.analysis.model_file import load_model

    return Model(load_model(os.fspath(path)))
