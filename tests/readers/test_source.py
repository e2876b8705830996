"""What every source promises: metadata that never changes, and that it pickles."""

import gzip
import io
import os
import pickle
from dataclasses import FrozenInstanceError, replace

import pyarrow as pa
import pytest
from readers.direct import numbers, opened
from support import close, read, written

from dimred_cli.core.errors import DataError
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import FirstText, Metadata

TEXT = "id,x,word\na,1.5,one\nb,2.5,two\nc,4,three\n"
FRAME = read(io.StringIO(TEXT))


def test_the_metadata_says_what_the_first_lines_show():
    metadata = opened(written("a.csv", "A title\n" + TEXT.replace(",", ";"))).metadata
    assert [(column.name, column.kind) for column in metadata.columns] == [
        ("id", "text"),
        ("x", "number"),
        ("word", "text"),
    ]
    assert metadata.columns[2].first_text == FirstText(value="one", place="a.csv, line 3")
    assert metadata.notes == ("fields separated by semicolons", "1 line above the header skipped")
    assert metadata.estimated_rows == 3
    assert [file_version.path for file_version in metadata.file_versions] == [os.path.abspath("a.csv")]


def test_neither_a_source_nor_its_metadata_can_be_changed():
    source = opened(written("a.csv", TEXT))
    with pytest.raises(FrozenInstanceError):
        source.metadata.notes = ()
    with pytest.raises(FrozenInstanceError):
        source.metadata = replace(source.metadata, notes=())


def test_only_a_guessed_decimal_mark_can_be_contradicted():
    guessed = Metadata("a.csv", (), style=NumberStyle(".", decimal_is_guessed=True))
    guessed.require_decimal(".", "the model")
    guessed.require_decimal(None, "the model")
    replace(guessed, style=NumberStyle(".")).require_decimal(",", "the model")
    with pytest.raises(DataError, match="the model has ','"):
        guessed.require_decimal(",", "the model")


SOURCES = {
    "text": lambda: opened("a.csv"),
    "compressed": lambda: opened(written("a.csv.gz", gzip.compress(TEXT.encode()))),
    "parquet": lambda: opened("a.parquet"),
    "workbook": lambda: opened("a.xlsx"),
    "table": lambda: opened(pa.table(FRAME)),
    "matrix": lambda: opened(written("r.csv", ",x,y\nx,1\ny,.5*,1\n"), matrix=True),
    "combined": lambda: opened("a.csv", "a.parquet"),
    "joined": lambda: opened("a.csv", labels=written("y.csv", "id,y\na,1\nb,2\nc,3\n")),
    "transposed": lambda: opened(written("t.csv", "gene,a,b,c\nx,1,2,4\ny,3,2,9\n"), transpose=True, exclude=["c"]),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_pickled_source_gives_the_same_rows(kind):
    written("a.csv", TEXT)
    FRAME.to_parquet("a.parquet")
    FRAME.to_excel("a.xlsx", index=False)
    source = SOURCES[kind]()
    expected = numbers(source, "x")
    restored = pickle.loads(pickle.dumps(source))
    assert restored.metadata == source.metadata
    close(numbers(restored, "x"), expected)
