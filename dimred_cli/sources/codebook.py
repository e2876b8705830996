"""--codebook: the variables' wording, from a table of its own."""

from dimred_cli.core.errors import DataError
from dimred_cli.core.words import named, quoted
from dimred_cli.sources.base import Outline
from dimred_cli.sources.side_tables import read_lines
from dimred_cli.system.location import Location


def wording_of(outline: Outline, codebook: Location | None, encoding: str | None) -> dict[str, str]:
    """Return the wording of each column that has any. The codebook's wins, and its empty label removes the file's."""
    wording = {column.name: column.wording for column in outline.columns}
    if codebook:
        labels = _read_codebook(codebook, encoding)
        if not labels.keys() & wording.keys():
            raise DataError(
                f"--codebook: {codebook} names no column of {outline.name}. It has {named(labels, 3) or 'no rows'}, "
                f"and the data has {named(wording, 3)}. Spell the variables as the data does."
            )
        wording |= labels
    tidy = {name: " ".join(text.split()) for name, text in wording.items()}
    return {name: text for name, text in tidy.items() if text not in ("", name)}


def _read_codebook(place: Location, encoding: str | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for line in read_lines(place.path, "--codebook", ("variable", "label"), encoding):
        variable = line.cells["variable"]
        label = " ".join(line.cells["label"].split())
        if variable and labels.setdefault(variable, label) != label:
            raise DataError(f"--codebook: {line.place} gives {quoted(variable)} a second label. Keep one.")
    return labels
