"""Random tables in random layouts, cut at random."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st
from support import *

import dimred_cli as dimred
from dimred_cli.readers.csv import TextChunk

NOTES = st.text(st.sampled_from("ab 한,;\t\"\n'"), max_size=6).map(lambda text: f"n{text}.")


@st.composite
def saved_tables(draw):
    rows, columns = draw(st.integers(4, 30)), draw(st.integers(2, 5))
    data = (noise(rows, columns, draw(st.integers(0, 99))) * draw(st.sampled_from([1, 1e5]))).round(2)
    delimiter = draw(st.sampled_from(",;\t|"))
    marks = draw(st.sampled_from([",.", ".,", " ,"]))
    number = draw(st.sampled_from(["{:.2f}", "{:,.2f}", "{:+.2f}", "{:.12e}"]))
    notes, position = draw(st.lists(NOTES, min_size=rows, max_size=rows)), draw(st.integers(0, columns))
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = io.StringIO(newline="")
    text.write(draw(st.sampled_from(["", "\ufeff", f"# a comment{end}", f"A title{end}{end}"])))
    quoting = csv.QUOTE_ALL if end == "\r" else draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting)
    cells = data.map(lambda value: number.format(value).translate(str.maketrans(",.", marks)))
    cells.insert(position, "note", notes)
    for line, row in enumerate([list(cells), *cells.to_numpy()]):
        writer.writerow(row)
        text.write(end * (line > 0 and draw(st.integers(0, 9)) == 9))
    return data, notes, text.getvalue()


@given(saved_tables(), st.integers(1, 400))
def test_any_layout_cut_anywhere_gives_the_same_numbers(saved, chunk):
    data, notes, text = saved
    with small_chunks(chunk):
        rebuilt = dimred.pca(written("a.csv", text), k="all").tables["reconstruction"]
    close(rebuilt[data.columns], data, 1e-6)
    assert rebuilt["note"].tolist() == notes


def test_a_stray_quote_before_a_quoted_line_break():
    written("a.csv", 'a,b,what\n1,2,5" pipe\n3,5,"two\n7,8,lines"\n6,4,plain\n')
    for chunk in range(1, 45):
        with small_chunks(chunk):
            assert dimred.pca("a.csv", k=1).tables["scores"]["what"].tolist() == ['5" pipe', "two\n7,8,lines", "plain"]


def test_line_breaks_in_every_row_never_grow_a_piece(monkeypatch):
    data, sizes, read = noise(300, 2).assign(note="a\nb"), [], TextChunk.read
    monkeypatch.setattr(TextChunk, "read", lambda chunk: sizes.append(chunk.size) or read(chunk))
    with small_chunks(500):
        close(dimred.pca(written("a.csv", data), k=2).tables["reconstruction"][["x1", "x2"]], data[["x1", "x2"]])
    assert max(sizes) < 700
