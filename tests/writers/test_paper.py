"""The Word file, and the page that shows the same document."""

import io
import re
import zipfile
from html import unescape
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import docx
import numpy as np
import pytest
from PIL import Image
from support import HOLZINGER, IRIS, WINE, cli, close, written

from dimred_cli.core.document import (
    Column,
    Document,
    Number,
    ReportTable,
    Section,
    Sentence,
    loading_columns,
    name_columns,
    symbol_column,
)
from dimred_cli.report import fa_text
from dimred_cli.report.sections import _PUBLISHED_RULES
from dimred_cli.writers.html import notebook_html, page_html
from dimred_cli.writers.references import WORKS, cited_works
from dimred_cli.writers.word import word_bytes


@pytest.fixture
def blank_figures(monkeypatch):
    """Replace every figure with one pixel, since drawing takes most of the time."""
    png = io.BytesIO()
    Image.new("RGB", (1, 1)).save(png, "png")
    monkeypatch.setattr("dimred_cli.writers.figures.draw_figure", lambda *arguments: png.getvalue())


def cells(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


def paragraphs(file, style):
    return [paragraph.text for paragraph in file.paragraphs if paragraph.style.name == style]


def word_file(*sections):
    return word_bytes(Document([Section("Title"), *sections]))


def test_a_factor_analysis_is_ready_for_a_paper():
    written("book.csv", 'variable,label\nvisual,"시각 <b>&\x07"\n')
    line = "fa --k 3 --rotation oblimin --codebook book.csv --out a.docx --html a.html --json"
    found = cli(line, HOLZINGER).json()
    file = docx.Document("a.docx")
    header, *rows = cells(file.tables[0])
    assert header == ["Variable and label", "F1", "F2", "F3", "Communality"]
    assert "visual. 시각 <b>&\\x07" in [row[0] for row in rows]

    loadings = {row.pop("variable"): list(row.values()) for row in found["tables"]["loadings"]}
    leaders = []
    for row in file.tables[0].rows[1:10]:
        expected = np.array(loadings[row.cells[0].text.split(".")[0]])
        assert all(re.fullmatch(r"−?\.[0-9]{3}", cell.text) for cell in row.cells[1:])
        close([float(cell.text.replace("−", "-")) for cell in row.cells[1:4]], expected, 5.1e-4)
        assert [bool(cell.paragraphs[0].runs[0].bold) for cell in row.cells[1:4]] == list(abs(expected) >= 0.3)
        leaders.append((abs(expected).argmax(), -abs(expected).max()))
    assert leaders == sorted(leaders)
    beneath = {row[0]: row[1:4] for row in rows[9:]}
    close(list(map(float, beneath["Cronbach's α"])), [row["alpha"] for row in found["tables"]["reliability"]], 5.1e-4)
    close(float(beneath["F3"][0]), found["tables"]["factor-correlations"][2]["F1"], 5.1e-4)

    xml = file.tables[0]._tbl.xml
    assert xml.count("<w:tblHeader") == 1 and not re.search("<w:(left|right|insideV) w:val", xml)
    assert "w:eastAsia" in file.styles["Normal"].element.xml
    assert len(file.inline_shapes) == 4

    # These are the published figures for Holzinger and Swineford's nine tests.
    paragraph = next(text for text in paragraphs(file, "Normal") if text.startswith("The data were 301"))
    assert "was .75." in paragraph and "χ²(36) = 904.10, p < .001" in paragraph
    assert len(paragraphs(file, "Reference")) == len(re.findall(r"[ (](?:19|20)[0-9]{2}[);]", paragraph))

    page = unescape(re.sub("<[^>]*>", "", Path("a.html").read_text("utf-8")))
    texts = [paragraph.text for paragraph in file.paragraphs]
    texts += ["".join(dict.fromkeys(row)) for row in rows[:9]]
    assert [text for text in texts if text not in page] == []


def test_the_other_commands_write_one_too(blank_figures):
    cli("pca --k 2 --save model.json --out pca.docx", IRIS).ok()
    cli("lda --target cultivar --out lda.docx", WINE).ok()
    cli("select-k --out k.docx", IRIS).ok()
    cli("apply model.json --out apply.docx", IRIS).ok()
    for name in ("pca", "lda", "k", "apply"):
        file = docx.Document(f"{name}.docx")
        assert "Methods" in paragraphs(file, "Heading 1") and len(file.inline_shapes)


def test_any_section_reaches_the_document():
    columns = [Column("term"), Column("size"), symbol_column("p")]
    table = ReportTable(columns, [["-a", -0.5, Number(0.02, "p")]], notes=["As in Box (1949)."])
    file = docx.Document(io.BytesIO(word_file(Section("New (in full)", [table]))))
    assert cells(file.tables[0]) == [["Term", "Size", "p"], ["-a", "−0.500", ".020"]]
    assert paragraphs(file, "Caption Title") == ["New (in full)"]
    assert paragraphs(file, "Note") == ["Note. As in Box (1949)."]
    assert [text[:20] for text in paragraphs(file, "Reference")] == ["Box, G. E. P. (1949)"]


def test_a_wide_table_continues_below():
    names = [f"c{at}" for at in range(25)]
    wide = ReportTable([Column("row"), *name_columns(names)], [["a", *[0.5] * 25]])
    file = docx.Document(io.BytesIO(word_file(Section("Wide", [wide]))))
    assert len(file.tables) > 1
    assert [name for table in file.tables for name in cells(table)[0][1:]] == names


def test_the_bytes_do_not_depend_on_the_time():
    first = word_file()
    with patch("time.time", return_value=1e9):
        assert word_file() == first
    assert {member.date_time[0] for member in zipfile.ZipFile(io.BytesIO(first)).infolist()} == {1980}


def test_every_citation_has_its_reference():
    sources = (fa_text._EXTRACTION_SOURCES | fa_text._ROTATION_SOURCES | fa_text._SCORE_SOURCES).values()
    later = ["Dempster, Laird and Rubin 1977", "Hubert et al. (2005)", "Savitzky & Golay, 1964", "Musco & Musco, 2015"]
    for text in [*sources, *_PUBLISHED_RULES.values(), *later]:
        assert len(cited_works(text)) == len(re.findall("[0-9]{4}", text)), text
    assert list(WORKS) == sorted(WORKS, key=str.casefold)


@pytest.mark.parametrize(("module", "extra"), [("docx", "formats"), ("matplotlib", "plot")])
def test_a_missing_extra_is_reported_before_reading(module, extra):
    with patch("dimred_cli.core.errors.find_spec", lambda name: None if name == module else name):
        cli("pca absent.csv --out a.docx").fails(1, f"'{extra}' extra")
    assert not Path("a.docx").exists()


def test_names_keys_and_a_general_factor_reach_the_document(blank_figures):
    written("keys.csv", "variable,factor,reversed\nvisual,Mine,false\naddition,Mine,false\n")
    cli("fa --k 3 --hierarchical --names 말,low,p --scales keys.csv --out a.docx", HOLZINGER).ok()
    file = docx.Document("a.docx")
    header, *rows = cells(file.tables[0])
    assert header == ["Variable", "말", "low", "p", "Communality"]
    # The user's one scale belongs under no factor.
    assert "Reliability" not in [row[0] for row in rows]
    assert any(text.startswith("Schmid, J.") for text in paragraphs(file, "Reference"))


def test_long_names_of_factors_are_numbered_and_explained():
    names = ["Neuroticism", "Extraversion", "Conscientiousness", "Agreeableness", "Openness"]
    loadings = ReportTable([Column("variable"), *loading_columns(names)], [["a", *[0.5] * 5]])
    file = docx.Document(io.BytesIO(word_file(Section("Loadings", [loadings]))))
    assert [cells(table) for table in file.tables] == [[["Variable", *"12345"], ["a", *[".500"] * 5]]]
    assert paragraphs(file, "Note")[0].startswith("Note. 1 = Neuroticism; 2 = Extraversion;")


def test_only_dimreds_own_words_are_restyled():
    own = "p < 1, chi2 -0.5:"
    table = ReportTable([Column("row"), *name_columns(["p", "alpha"])], [["a", "-0.5", 0.5]])
    sections = [Section("Title", [own, Sentence("chi2, n = {}, {}", [-0.5, own]), table])]
    page = page_html(Document(sections, methods="Rows had n < 5 and p < .001; χ²(2) = 9.00, p = .011."))
    assert "<p>p &lt; 1, chi2 -0.5:</p>\n<p>χ², <i>n</i> = −0.500, p &lt; 1, chi2 -0.5:</p>" in page
    assert '>p</th><th scope="col">alpha</th>' in page and "<td>-0.5</td><td>0.500</td>" in page
    assert "Rows had n &lt; 5 and p &lt; .001; χ²(2) = 9.00, <i>p</i> = .011." in page


def test_a_notebook_has_the_pages_markup_and_styles_nothing_else():
    sections = [Section("Title"), Section("Rows", [ReportTable([Column("x")], [["a"]], notes=["A note."])])]
    fragment = notebook_html(sections)
    assert fragment.partition("</style>")[2].removesuffix("</div>") in page_html(Document(sections))
    style = re.sub(r"/\*.*?\*/|@media[^{]*{", "", ElementTree.fromstring(fragment).find("style").text)
    selectors = ",".join(re.findall(r"([^{}]*){", style)).split(",")
    assert all(selector.strip().startswith(".dimred") for selector in selectors)
