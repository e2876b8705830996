"""Delimited text: chunk boundaries never change the rows, and a fault gets one message with its line."""

import csv
import gzip
import io
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers.direct import through_pipe
from readers.survey import CLEAN, HEADER, LINES, ROWS, TABLE, joined, summary, with_line
from support import cli, close, noise, read, small_chunks, written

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


def test_line_breaks_in_every_row_never_grow_a_chunk(monkeypatch):
    data, sizes, read = noise(300, 2).assign(note="a\nb"), [], TextChunk.read
    monkeypatch.setattr(TextChunk, "read", lambda chunk: sizes.append(chunk.size) or read(chunk))
    with small_chunks(500):
        close(dimred.pca(written("a.csv", data), k=2).tables["reconstruction"][["x1", "x2"]], data[["x1", "x2"]])
    assert max(sizes) < 700


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (with_line(8, "049,170,about 70,4000,north"), ["line 8", "'weight'", "about 70", "--na"]),
        (with_line(8, "049,170,70,#DIV/0!,north"), ["line 8", "'income'", "--na"]),
        (with_line(8, "049,170,70,inf,north"), ["line 8", "'income'", "finite"]),
        (with_line(2, "007,n.d.,70,4000,north"), ["line 2", "'height'"]),
        (with_line(2, "007,ND,BDL,n.d.,north"), ["line 2", "'ND'"]),
        (with_line(2, "007,absent,sick,,north"), ["line 2", "'absent'"]),
        (with_line(2, "007,absent,refused,skipped,north"), ["line 2", "'absent'"]),
        (with_line(2, "007,(ill),(away),(late),north"), ["line 2", "'(ill)'"]),
        ("name,a,b\nAl,did not come,not at home\nBo,1,2\nCy,4,3\nDi,2,7\n", ["line 2", "'did not come'"]),
        ("a,b,note\nabsent,refused,\n1,2,\n4,3,late\n2,7,\n", ["line 2", "'absent'"]),
        (with_line(11, "#As9,170,70"), ["line 11 has 3 fields of 5"]),
        (with_line(11, "# of staff,170,70,1,2,3"), ["line 11 has 6 fields"]),
        (with_line(5, summary("East total", TABLE[:3])), ["line 5", "--where 'id!=East total'"]),
        (joined(HEADER, *LINES, summary("전체", TABLE), "Min,1,1,1,", "Max,9,9,9,"), ["line 20", "--skip-footer 3"]),
        (joined(HEADER, *LINES, summary("Avg", TABLE, "mean")), ["line 20", "--skip-footer 1"]),
        (with_line(11, "070,170,70"), ["line 11 has 3 fields of 5"]),
        (with_line(11, "070,170,70,4000,north,extra"), ["line 11 has 6 fields"]),
        (with_line(6, '035,170,70,4000,"north'), ["line 6", "quote"]),
        (with_line(9, HEADER), ["line 9", "repeated"]),
        (
            CLEAN + summary("Total", TABLE),
            ["line 20", "Total", "--skip-footer 1"],
        ),
        (CLEAN + summary("", TABLE), ["line 20", "--skip-footer 1"]),
        (CLEAN + "합계,1,2,3,\n", ["line 20", "--skip-footer 1"]),
        (
            "id;age;income\n" + "".join(f"{row};{20 + row * row % 7};4{row},123\n" for row in range(9)),
            ["--decimal", "--thousands"],
        ),
        (CLEAN.replace("weight", "몸무게").replace("ô", "o").encode("cp949"), ["--encoding", "cp949", "cp1252"]),
        (joined(HEADER), ["no rows"]),
        (joined(HEADER, LINES[0]), ["one row"]),
        ("", ["empty"]),
        ("a,b\nx,y\nz,w\n", ["no numeric column"]),
    ],
)
def test_a_faulty_file_gets_one_message_with_the_place(content, words):
    cli("pca --scores s.csv", written("a.csv", content)).fails(1, *words)
    assert os.listdir() == ["a.csv"]


@pytest.mark.parametrize("chunk", [200, 1 << 20])
@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("position", [0, 1, 3])
def test_ditto_marks_that_swallow_rows_give_a_warning_anywhere(position, delimiter, chunk):
    data = noise(500, 3).round(2)
    data.insert(position, "note", ["DITTO" if row in (400, 415) else "x" for row in range(500)])
    written("a.csv", data.to_csv(index=False, sep=delimiter).replace("DITTO", '"'))
    with small_chunks(chunk):
        cli("pca a.csv --k 1 --save m.json").warns("quoted-rows", "line 402", "15 more rows")
        cli("apply m.json a.csv").warns("quoted-rows", "line 402")


@pytest.mark.parametrize("position", [0, 1, 3])
def test_a_note_of_several_lines_is_no_row(position):
    data = noise(30, 3)
    data.insert(position, "note", "first, we met\nthen, in 2020, we left\n12")
    assert cli("pca --k 1 --strict --json", written("a.csv", data)).json()["summary"]["n"] == 30


def test_comments_among_the_rows_are_skipped():
    text = joined(HEADER, *LINES[:4], "# second wave, 2024", "#paused", *LINES[4:])
    assert cli("pca --json", written("a.csv", text)).json()["summary"]["n"] == ROWS


def test_without_a_header_the_first_name_may_begin_like_a_comment():
    text = joined("# a comment", "#A" + LINES[0], *LINES[1:])
    assert cli("pca --json --no-header --exclude V1", written("a.csv", text)).json()["summary"]["n"] == ROWS


def test_totals_are_found_in_any_of_several_files():
    cli("pca", written("a.csv", CLEAN + summary("", TABLE)), written("b.csv", CLEAN)).fails(1, "a.csv, line 20")


def test_an_observation_named_like_a_total_can_be_kept():
    assert cli("pca --json", written("a.csv", CLEAN.replace("côte", "average"))).json()["summary"]["n"] == ROWS
    cli("pca", written("a.csv", CLEAN.replace("126,", "Sum,"))).fails(1, "--allow summary-row")
    assert cli("pca a.csv --json --allow summary-row").json()["summary"]["n"] == ROWS


@pytest.fixture(scope="module")
def long_text():
    return (noise(150_000, 3) * 100).round(3).assign(late="").to_csv(index=False)


@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        ("1,oops,3,", ["line 150004", "'x2'", "oops"]),
        ("1,2", ["line 150004 has 2 fields"]),
        ("1,2,3,\udcff", ["line 150004", "--encoding"]),
    ],
)
def test_a_late_fault_has_its_true_line(long_text, last_line, words):
    written("a.csv", (long_text + f"\n\n{last_line}\n1,2,3,\n").encode(errors="surrogateescape"))
    with small_chunks(500_000):
        cli("pca a.csv").fails(1, *words)
    through_pipe("pca", Path("a.csv").read_bytes()).fails(1, *words)


def test_late_oddities_are_read_as_early_ones_are(long_text):
    written("a.csv", long_text + ',,,\n"1,234.5", 2 ,3,7\n4,5,6,8\n')
    with small_chunks(500_000):
        found = cli("fa --method pc --k 1 --missing mean --table items a.csv").table().set_index("variable")
    close(found["mean"][["x1", "late"]], [((noise(150_000, 3) * 100).round(3)["x1"].sum() + 1238.5) / 150_002, 7.5])


FRAGMENTS = st.sampled_from(
    [
        *'0123456789,,,;;\t  \n\n\n\r"".-#eab%|\0',
        "NA",
        "\n1,2,3\n",
        "\n4,6,5\n",
        "x,y,z\n",
        "Total",
        "sep=",
        "한",
        "\ufeff",
    ]
)
READING_FLAGS = [
    "",
    "",
    "--no-header",
    "--skip-rows 1",
    "--skip-footer 1",
    "--delimiter space",
    "--decimal ,",
    "--transpose",
    "--matrix --n 9",
]


@given(st.lists(FRAGMENTS, max_size=50).map("".join), st.sampled_from(READING_FLAGS), st.integers(1, 60))
def test_any_text_gives_a_result_or_a_message(text, flags, chunk):
    with small_chunks(chunk):
        outcome = cli(f"pca --k 1 --out out {flags}", written("a.csv", text))
    if outcome.code:
        outcome.fails(1)
    else:
        assert np.isfinite(read("out/variance.csv")["eigenvalue"]).all()


@pytest.mark.parametrize(
    ("text", "shown"),
    [("4,6.2\x1a", r"\x1a"), ("4,6.2\n\x1a", r"\x1a"), ("4,6\x002\n", r"\x00"), ("4,\x076.2\n", r"\x07")],
)
def test_a_control_character_is_shown(text, shown):
    outcome = cli("pca", written("a.csv", f"a,b\n1,2\n3,5\n2,2\n{text}")).fails(1, "control character", shown)
    assert "encoding" not in outcome.err


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize("note", ["a", '"a\nb"'])
def test_a_stream_names_the_line_that_its_file_does(note, end):
    rows = [f"{row},{row * row % 7},{note if row == 3 else 'a'}" for row in range(20)]
    text = "\n".join(["x,y,note", *rows, "5,,a"]) + end
    for path in (written("a.csv", text), written("a.csv.gz", gzip.compress(text.encode()))):
        cli(f"pca {path} --columns x,y --missing error").fails(1, f"line {22 + note.count(chr(10))}")
