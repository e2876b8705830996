import xml.etree.ElementTree as ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import IRIS, close, read, values

import dimred_cli as dimred

FLOWERS = read(IRIS)
MEASURES = FLOWERS.drop(columns="species")
SPECIES = FLOWERS["species"]
EXPECTED = dimred.lda(FLOWERS, target="species")


class Stream:
    """It has nothing but the interface, and can be read once."""

    def __init__(self, frame):
        self.reader = pa.table(frame).to_reader(40)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(sorted(set(SPECIES)))], ids=str)
@pytest.mark.parametrize("wrapped", [lambda frame: frame, Stream])
def test_arrow_streams(kind, wrapped):
    frame = pl.read_csv(IRIS).cast({"species": kind})
    result = dimred.lda(wrapped(frame), target="species", cv=5)
    pd.testing.assert_frame_equal(result.tables["scores"], EXPECTED.tables["scores"])
    applied = result.model.apply(wrapped(frame), where="species=setosa")
    close(values(applied, "scores"), values(EXPECTED, "scores")[:50])
    summary = dimred.summarize(wrapped(frame), target="species")
    close(values(dimred.lda(summary, target="species"), "coefficients"), values(EXPECTED, "coefficients"))
    assert len(dimred.pca(wrapped(frame), k=1, by="species").tables["by-congruence"]) == 3


def test_rows_are_chosen_among_views_in_a_file_too():
    frame = pl.read_csv(IRIS).with_columns(tags=pl.concat_list("species"))
    frame.write_ipc("views.feather")
    for data in (frame, "views.feather"):
        scores = dimred.pca(data, k=1, where="species=setosa", keep="tags").tables["scores"]
        assert list(scores["tags"]) == ["['setosa']"] * 50


@pytest.mark.parametrize("kind", [pl.List(pl.Float64), pl.Array(pl.Float64, 4)], ids=str)
def test_a_list_column(kind):
    frame = pl.DataFrame({"v": MEASURES.to_numpy().tolist(), "tags": [["a", None]] * 150}).cast({"v": kind})
    result = dimred.pca(frame, k=2, keep="tags")
    close(values(result, "scores"), values(dimred.pca(MEASURES, k=2), "scores"))
    close(values(result.model.apply(frame[5:9]), "scores"), values(result, "scores")[5:9])


@pytest.mark.parametrize(
    "target",
    [
        SPECIES,
        list(SPECIES),
        SPECIES.to_numpy(dtype=str),
        SPECIES.astype("category"),
        pd.factorize(SPECIES)[0],
        pl.Series(list(SPECIES), dtype=pl.Categorical),
        pa.array(list(SPECIES)),
    ],
    ids=lambda target: type(target).__name__,
)
@pytest.mark.parametrize("data", [MEASURES, MEASURES.to_numpy(), pl.from_pandas(MEASURES)], ids=["pd", "np", "pl"])
def test_values_as_the_target(data, target):
    result = dimred.lda(data, target=target)
    close(values(result, "coefficients"), values(EXPECTED, "coefficients"))
    close(values(result.model.apply(data), "scores"), values(EXPECTED, "scores"))


def test_a_target_that_is_a_column_is_not_a_variable():
    coded = MEASURES.assign(code=pd.factorize(SPECIES)[0])
    assert dimred.lda(coded, target=coded["code"]).model.variables == list(MEASURES)


@pytest.mark.parametrize(
    ("data", "target", "words"),
    [
        (MEASURES, SPECIES[:-1], "149 values"),
        (MEASURES, SPECIES[::-1], "different indexes"),
        (MEASURES, np.ones((150, 2)), "one value for each row"),
        (MEASURES, pl.read_csv(IRIS), "one value for each row"),
        (FLOWERS, SPECIES.str.upper(), "another column"),
        (IRIS, SPECIES, "column's name"),
        (pl.Series([1.0, 2.0]), "species", "as a table"),
    ],
)
def test_targets_and_streams_that_are_refused(data, target, words):
    with pytest.raises(dimred.DimredError, match=words):
        dimred.lda(data, target=target)


@pytest.mark.parametrize("function", [dimred.pca, dimred.fa, dimred.lda, dimred.select_k, dimred.summarize])
def test_a_notebook_shows_text_as_text(function):
    data = FLOWERS.rename(columns={"sepal_length": "<em>a&b"}).assign(**{"<u>": 1}, species="<s>" + SPECIES)
    result = function(data, target="species")
    root = ElementTree.fromstring(result._repr_html_())
    own_tags = {"div", "style", "section", "h1", "h2", "p", "b", "i", "br", "pre", "ul", "li", "code"}
    own_tags |= {"table", "thead", "tbody", "tr", "th", "td"}
    assert {element.tag for element in root.iter()} <= own_tags
    text = "".join(root.itertext())
    assert all(warning.message in text for warning in result.warnings)
    assert str(result).splitlines()[0] in text


def test_a_notebook_has_the_reports_numbers():
    rows = ElementTree.fromstring(EXPECTED._repr_html_()).iter("tr")
    cells = {"".join(cell.itertext()) for row in rows for cell in row}
    assert {"sepal_length", "32.192"} <= cells
