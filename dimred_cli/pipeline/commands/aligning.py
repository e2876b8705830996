"""--align-to, which pca, fa and lda share."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from dimred_cli.core.flags import COMPARING, Flag, path
from dimred_cli.core.formats import saved_kind, split_extension
from dimred_cli.core.options import FitOptions
from dimred_cli.runtime.location import STANDARD, Location


def holds_model(place: Location) -> bool:
    """--save takes any name, so the content is asked as well."""
    return split_extension(place.path)[0] == "json" or saved_kind(place.first_bytes()) == "model"


def _path_or_held(value: object) -> object:
    """Python may also give a model or a table. They are checked when read, since their classes are slow to load."""
    return path(value) if isinstance(value, str | os.PathLike) else value


@dataclass(frozen=True, kw_only=True)
class AligningOptions(FitOptions):
    align_to: Annotated[
        object,
        Flag(
            COMPARING,
            "A model or loadings table. Axes take its signs, and factors its order too.",
            "FILE",
            _path_or_held,
        ),
    ] = None

    @property
    def side_files(self) -> tuple[str, ...]:
        return (*super().side_files, self.align_to) if isinstance(self.align_to, str) else super().side_files

    @property
    def earlier_model(self) -> str | None:
        return self.align_to if isinstance(self.align_to, str) and holds_model(Location(self.align_to)) else None

    @property
    def unasked_congruence(self) -> dict[str, str]:
        return {"congruence": "it needs --align-to"} if self.align_to is None else {}

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if isinstance(self.align_to, str) and self.align_to == STANDARD:
            yield "--align-to cannot read standard input, which is for the data. Give it a file."
