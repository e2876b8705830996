"""The report and the plots as text."""

from pathlib import Path

import pytest
from support import IRIS, WINE, cli, shell

from dimred_cli.core.document import Column, Document, Number, ReportTable, Section
from dimred_cli.writers.terminal import TerminalStyle
from dimred_cli.writers.text import report_text, table_lines


def lines_of(table, width):
    return [line.rstrip() for line in table_lines(table, {}, 2, TerminalStyle(unicode=False, width=width + 2))]


def test_columns_that_do_not_fit_continue_below():
    table = ReportTable([Column("name"), Column("a"), Column("b")], [["x", 0.5, Number(0.25, "percent")]])
    assert lines_of(table, 12) == [
        "name     a",
        "----  ----",
        "x     0.50",
        "",
        "name      b",
        "----  -----",
        "x     25.0%",
    ]


def test_prose_wraps_within_its_column():
    table = ReportTable([Column("k"), Column("why", "prose")], [[3, "one two three"]])
    assert lines_of(table, 10) == ["k  why", "-  -------", "3  one two", "   three"]


def test_a_caption_comes_before_its_table_and_notes_after_it():
    table = ReportTable([Column("x")], [["a"]], caption="Some rows", notes=["One.", "Two."])
    lines = report_text(Document("Title", ["Found."], [Section("Heading", ["First.", table])])).splitlines()
    assert lines[:3] == ["Title", "  Found.", ""]
    assert lines[3:] == ["Heading", "  First.", "  Some rows:", "", "  x", "  ─", "  a", "", "  One. Two."]


@pytest.mark.parametrize("width", [60, 80, 140])
def test_a_report_fills_the_terminal_and_a_file_has_80_columns(width):
    lines = shell(f"dimred pca {WINE} --k all --standardize --out o", COLUMNS=str(width)).ok().out.splitlines()
    assert width - 12 < max(map(len, lines)) <= width
    assert max(map(len, Path("o/report.txt").read_text("utf-8").splitlines())) <= 80


def test_the_text_scatter_has_a_symbol_for_each_class():
    text = cli("lda --target species --plot scores=-", IRIS).ok().out
    assert "o setosa, x versicolor, + virginica" in text and "LD1 (99.1%" in text
    rows = [line[12:] for line in text.splitlines() if line[11:12] == "|"]
    assert max(row.rfind("o") for row in rows) < min(row.find("+") for row in rows if "+" in row)
