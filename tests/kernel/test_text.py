"""The kernel and Arrow must give the same bytes. The tests pass without a kernel too, comparing Arrow with Python."""

import os
import struct
from decimal import Decimal, localcontext
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, noise, small_chunks, written

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.kernel import is_in_use
from dimred_cli.kernel.text import format_numbers
from dimred_cli.readers.csv import open_text
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import Request
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import Location

needs_kernel = pytest.mark.skipif(not is_in_use(), reason="the compiled kernel is not in use")


def without_kernel():
    return patch.dict(os.environ, DIMRED_KERNEL="0")


def without_arrow():
    return patch("dimred_cli.readers.csv_parsing.Parser.table", side_effect=AssertionError("Arrow was asked"))


def read(path, numbers, texts=(), **options):
    source = open_text(Location(str(path)), Options(**options))
    batches = list(scan(source, Request(tuple(numbers), tuple(texts)), lambda batch: batch, Executor(), ""))
    columns = {name: [text for batch in batches for text in batch.texts[name].to_pylist()] for name in texts}
    return np.vstack([batch.values for batch in batches]), columns


def halfway(value, digits):
    """The midpoint of two neighbouring doubles, cut short."""
    with localcontext(prec=800):
        return f"{(Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2:.{digits}f}"


def any_doubles(random, count):
    values = np.frombuffer(random.bytes(8 * count))
    return values[np.isfinite(values)]


SPELLINGS = {
    "four decimals": lambda random, value: f"{value:.4f}",
    "any decimals": lambda random, value: f"{value:.{random.integers(14)}f}",
    "shortest": lambda random, value: repr(value),
    "integers": lambda random, value: str(int(value * 10 ** random.integers(18))),
    "exponents": lambda random, value: f"{value * 10.0 ** random.integers(-320, 300):.{random.integers(22)}e}",
    "near halfway": lambda random, value: halfway(value, random.integers(14, 24)),
    "exactly halfway": lambda random, value: halfway(value, 70),
    "odd forms": lambda random, value: random.choice(["+1.5", "-0", "-.25", "007", "1E+2", "0e0", "-0.0", "9" * 25]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("delimiter", "mark", "end"), [(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ".", "\r\n")])
def test_every_value_is_correctly_rounded(spelling, delimiter, mark, end):
    random = np.random.default_rng(0)
    cells = [[SPELLINGS[spelling](random, value) for value in row] for row in random.normal(0, 30, (300, 7)).tolist()]
    lines = [delimiter.join("abcdefg"), *(delimiter.join(row).replace(".", mark) for row in cells), ""]
    path = written("a.csv", end.join(lines))
    expected = np.array([[float(cell) for cell in row] for row in cells])
    assert read(path, "abcdefg", decimal=mark)[0].tobytes() == expected.tobytes()
    with without_kernel():
        assert read(path, "abcdefg", decimal=mark)[0].tobytes() == expected.tobytes()


@needs_kernel
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", " ", "^"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_what_large_files_contain_stays_in_the_kernel(delimiter, end):
    rows = [
        ["x", "note", "unwanted", "y"],
        *[["1.5", "plain", "a", "2"]] * 10,
        ['"-2.25"', f'"a{delimiter}b"', "?", "NA"],
        ["n/a", '"say ""hi"""', "1e999", "1e-3"],
        ["refused", "한글", '""', "-99"],
    ]
    path = written("a.txt", end.join(delimiter.join(row) for row in rows))
    with without_arrow():
        values, texts = read(path, "yx", ["note"], delimiter=delimiter, na=("Refused", "-99"))
    np.testing.assert_array_equal(values[9:], [[2, 1.5], [np.nan, -2.25], [0.001, np.nan], [np.nan, np.nan]])
    assert texts["note"][9:] == ["plain", f"a{delimiter}b", 'say "hi"', "한글"]


@needs_kernel
def test_line_breaks_in_quotes_and_trailing_delimiters_stay_in_the_kernel():
    path = written("a.csv", 'x,y,note,\n1,2,a,\n3,4,"two\r\nlines",\n5,6,b,\n')
    with without_arrow():
        values, texts = read(path, "xy", ["note"])
    assert values.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert texts["note"] == ["a", "two\r\nlines", "b"]


CELLS = st.sampled_from(
    ["1", "-2.5", "+3e2", ".5", "7.", "0.12345678901234567"] * 9
    + ["", "NA", "Null", '"4"', '""', " 5", "5\t", "nan", "inf", "1e999", "0x1", "1_0", '"', "\r", "N", "-", "1.2.3"]
)
LABELS = st.sampled_from(
    ["a", '"b"', "한", "", "NA", '"NA"', "N"] * 3 + ['"c,d"', 'e"', '"f""g"', '"h\ni"', " ", '"j"k', '"1\n2,b,3"', "#"]
)


@needs_kernel
@given(
    st.lists(st.tuples(CELLS, LABELS, CELLS), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([(",", "."), (";", ","), (", ", "."), (" ", ".")]),
    st.sampled_from(["", "--columns y,x", "--keep-all", "--na 1 --na N", "--where x!=7"]),
    st.sampled_from([40, 10_000]),
)
def test_any_text_gives_the_same_output_or_error(rows, end, notation, flags, chunk_bytes):
    lines = ["x,g,y", *(f"{row % 5},{'ab'[row % 2]},{row * row % 7}.5" for row in range(8)), *map(",".join, rows), ""]
    text = end.join(lines).replace(",", notation[0]).replace(".", notation[1])
    line = f"lda {written('a.csv', text)} --target g --predictions - {flags}"
    with small_chunks(chunk_bytes):
        found = cli(line)
        with without_kernel():
            assert cli(line) == found


def test_numbers_are_written_shortest_and_alike():
    random = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-12, 24)
    edges = [0.0, -0.0, 5e-324, -1.7976931348623157e308, *powers, *np.nextafter(powers, 0), *np.nextafter(powers, 1e99)]
    ordinary = random.normal(size=20_000) * 10.0 ** random.integers(-9, 13, 20_000)
    values = np.concatenate([edges, any_doubles(random, 20_000), ordinary, ordinary.round(), ordinary.round(2)])
    texts = format_numbers(values).to_pylist()
    assert struct.pack(f"{len(texts)}d", *map(float, texts)) == values.tobytes()
    assert list(map(Decimal, texts)) == [Decimal(repr(value)) for value in values.tolist()]
    with without_kernel():
        assert format_numbers(values).to_pylist() == texts
    assert format_numbers(np.array([np.nan, 1.5, -np.inf])).to_pylist() == [None, "1.5", None]


def test_the_version_names_the_reader():
    assert ("(compiled kernel, " in cli("--version").ok().out) == is_in_use()
    with without_kernel():
        assert "Arrow reads text" in cli("--version").ok().out


@pytest.mark.parametrize("block_bytes", [1, 100, 5_000])
def test_blocks_change_nothing_although_later_rows_are_shorter(monkeypatch, block_bytes):
    monkeypatch.setattr("dimred_cli.readers.csv_parsing._KERNEL_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr("dimred_cli.readers.csv_parsing._KERNEL_BLOCK_ROWS", 0)
    rows = [(row / 7 if row < 400 else row, "가\n나" * (row < 900), -row) for row in range(3_000)]
    path = written("a.csv", "x,note,y\n" + "".join(f'{x},"{note}",{y}\n' for x, note, y in rows))
    values, texts = read(path, "xy", ["note"])
    assert values.tolist() == [[x, y] for x, _, y in rows]
    assert texts["note"] == [note for _, note, _ in rows]


@pytest.mark.parametrize("padding", range(56, 66))
def test_a_character_that_is_cut_short_is_found_in_a_column_that_is_not_read(monkeypatch, padding):
    monkeypatch.setattr("dimred_cli.readers.streams.READ_BYTES", 64)
    rows = [b"1.5,a\n"] * 400 + [b"2," + b"a" * padding + "가".encode()[:2] + b"a" * 64 + b"\x80\n"]
    with small_chunks(2_397), pytest.raises(DataError, match="line 402"):
        read(written("a.csv", b"x,note\n" + b"".join(rows)), "x")


@pytest.mark.parametrize("flags", ["pca", "lda --target g", "pca --sampling-weights w", "pca --missing mean --na 3"])
def test_a_long_table_gives_the_same_bytes_on_every_path(monkeypatch, flags):
    monkeypatch.setattr("dimred_cli.stats.moments._BLOCK_VALUES", 300)
    monkeypatch.setattr("dimred_cli.readers.csv_parsing._KERNEL_BLOCK_BYTES", 500)
    data = (noise(9_000, 4) * 5 + 3).round(1).assign(g=list("abc") * 3_000, w=[1.5, 2] * 4_500)
    data.to_csv("a.csv.gz", index=False)
    line = f"{flags} --columns x1:x4 --k 2 --scores -"
    with small_chunks(5_000, growth=3):
        found = cli(f"{line} {written('a.csv', data)} --threads 2").ok().out
        assert cli(f"{line} a.csv.gz --threads 1").out == found
        with without_kernel():
            assert cli(f"{line} a.csv").out == found
