"""Writes dimred_cli/__init__.pyi, from which editors and type checkers learn the keywords."""

import json
import re
from dataclasses import fields
from pathlib import Path
from textwrap import indent
from typing import get_args

import dimred_cli
from dimred_cli.core.flags import declared, path
from dimred_cli.core.options import Options

STUB = Path(__file__).parent.parent / "dimred_cli" / "__init__.pyi"
# Python may give these in more forms than the one that each is converted to.
WIDER = {
    "target": "str | Iterable[object] | None",
    "na": "float | Sequence[str | float]",
    "sheet": "str | int | None",
    "range": "str | tuple[float, float] | None",
    "scales": "_Path | Sequence[_Path] | Mapping[str, str | Sequence[str]] | None",
    "min_answered": "int | float | str",
}
START = """\
# `make docs` writes this file from the commands' options.
# fmt: off

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from dimred_cli.core.errors import DataError, DimredError, UsageError
from dimred_cli.core.warnings import AnalysisWarning

__version__: str
__all__ = [
{names}]

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...

_Path: TypeAlias = str | PathLike[str]
_Data: TypeAlias = pd.DataFrame | _ArrowStream | np.ndarray | _Path | Summary | Sequence[_Path | Summary]

class Result:
    tables: Mapping[str, pd.DataFrame]
    summary: dict[str, Any]
    warnings: list[AnalysisWarning]
    model: Model | None

class Summary(Result):
    def save(self, path: _Path) -> None: ...

def load(path: _Path) -> Model: ...

class Model:
    kind: str
    variables: list[str]
    def save(self, path: _Path) -> None: ...
"""


def written_type(annotation):
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return re.sub(r"\bcollections\.abc\.", "", text)


def keywords(command):
    types = {field.name: field.type for field in fields(Options)}
    for name, flag, default in declared(Options, command):
        annotation = "_Path | None" if flag.parse is path else WIDER.get(name) or written_type(get_args(types[name])[0])
        yield f"{name}: {annotation} = {json.dumps(default) if isinstance(default, str) else default}"
        if flag.spelling and flag.metavar is None:
            yield f"no_{name}: bool = False"


def definition(function, command, returns, *leading):
    parameters = "".join(f"    {parameter},\n" for parameter in (*leading, "data: _Data", "*", *keywords(command)))
    summary = function.__doc__.splitlines()[0]
    return f'def {function.__name__}(\n{parameters}) -> {returns}:\n    """{summary}"""\n'


def stub():
    start = START.format(names="".join(f'    "{name}",\n' for name in dimred_cli.__all__))
    parts = [start + indent(definition(dimred_cli.Model.apply, "apply", "Result", "self"), "    ")]
    for command in ("inspect", "pca", "fa", "lda", "select-k", "summarize"):
        function = getattr(dimred_cli, command.replace("-", "_"))
        parts.append(definition(function, command, "Summary" if command == "summarize" else "Result"))
    return "\n".join(parts)


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
