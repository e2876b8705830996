"""The Word file, and what a page shares with it."""

import io
import re
import zipfile
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import docx
import numpy as np
import pytest
from scipy import stats
from support import BFI, HOLZINGER, IRIS, WINE, cli, close, read, sample, written

from dimred_cli.core.document import Column, Document, Medium, Number, ReportTable, Section, axis_columns
from dimred_cli.core.phrases import phrase
from dimred_cli.report import fa_paper
from dimred_cli.report.methods import RULE_NAMES, TRANSFORM_NAMES
from dimred_cli.writers.html import notebook_html, page_html
from dimred_cli.writers.paper import Layout
from dimred_cli.writers.references import WORKS, cited_works
from dimred_cli.writers.word import word_bytes


@pytest.fixture
def no_figures(monkeypatch):
    """Leave the figures out, since drawing takes most of the time."""
    monkeypatch.setattr("dimred_cli.writers.figures.draw_figure", lambda *arguments: None)


def cells(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


def numbers(texts):
    return [float(text.replace("−", "-").replace(",", "").rstrip("%")) for text in texts if text]


def paragraphs(file, *styles):
    return [paragraph.text for paragraph in file.paragraphs if paragraph.style.name in styles]


def tables_by_title(file):
    titles = [text.partition("\n")[2] for text in paragraphs(file, "Caption") if text.startswith("Table")]
    assert len(titles) == len(file.tables)
    return dict(zip(titles, map(cells, file.tables)))


def word_file(*sections):
    return word_bytes(Layout(Document("Title", [], sections), Medium.WORD))


def test_a_factor_analysis_is_ready_for_a_paper():
    written("book.csv", 'variable,label\nvisual,"시각 <b>&\x07"\n')
    line = "fa --k 3 --rotation oblimin --codebook book.csv --title Abilities --out a.docx --json"
    found = cli(line, HOLZINGER).json()["tables"]
    file = docx.Document("a.docx")
    assert paragraphs(file, "Title", "Heading 1") == ["Abilities", "Summary", "Methods", "Results", "References"]
    assert len(file.inline_shapes) == 1 and "w:eastAsia" in file.styles["Normal"].element.xml
    tables = tables_by_title(file)

    _, header, *rows = tables["Factor loadings and reliability"]
    assert header == ["Factor", "Variable", "F1", "F2", "F3", "Communality"]
    assert [row[0] for row in rows[:9]] == ["F1", "", "", "F2", "", "", "F3", "", ""]
    assert "visual. 시각 <b>&\\x07" in [row[1] for row in rows]
    loadings = {row.pop("variable"): list(row.values()) for row in found["loadings"]}
    leaders = []
    for row in file.tables[2].rows[2:11]:
        expected = np.array(loadings[row.cells[1].text.split(".")[0]])
        assert all(re.fullmatch(r"−?\.[0-9]{3}", cell.text) for cell in row.cells[2:])
        close(numbers(cell.text for cell in row.cells[2:5]), expected, 5.1e-4)
        assert [bool(cell.paragraphs[0].runs[0].bold) for cell in row.cells[2:5]] == list(abs(expected) >= 0.3)
        leaders.append((abs(expected).argmax(), -abs(expected).max()))
    assert leaders == sorted(leaders)
    beneath = {row[0]: numbers(row[2:]) for row in rows[9:]}
    close(beneath["Cronbach's α"], [row["alpha"] for row in found["reliability"]], 5.1e-4)
    close(beneath["Eigenvalue after rotation"], [row["ss_loadings"] for row in found["variance"]], 5.1e-4)
    close(beneath["Cumulative variance explained"], [100 * row["cumulative"] for row in found["variance"]], 5.1e-3)
    close(numbers(tables["Factor correlations"][3][1:2]), [found["factor-correlations"][2]["F1"]], 5.1e-4)
    xml = file.tables[2]._tbl.xml
    assert xml.count("<w:tblHeader") == 2 and not re.search("<w:(left|right|insideV) w:val", xml)

    # These are the published figures for Holzinger and Swineford's nine tests.
    assert any("KMO = .752" in note and "χ²(36) = 904.10, p < .001" in note for note in paragraphs(file, "Note"))
    initial = [numbers(row[1:4]) for row in tables["Total variance explained"][2:]]
    eigenvalues = np.linalg.eigvalsh(sample("holzinger").corr())[::-1]
    close(initial, np.column_stack([eigenvalues, eigenvalues / 0.09, eigenvalues.cumsum() / 0.09]), 5.1e-3)
    citations = re.findall(r"[ (](?:19|20)[0-9]{2}[);]", " ".join(paragraphs(file, "Normal")))
    assert len(paragraphs(file, "Reference")) == len(citations)


def test_the_items_are_described_in_the_rows_that_were_analysed(no_figures):
    cli("fa --columns A1:O5 --k 5 --missing drop --scales Agree=A1:A5 --out a.docx", BFI).ok()
    file = docx.Document("a.docx")
    items = sample("bfi")
    rows = tables_by_title(file)["Item statistics"][1:6]
    assert [row[:2] for row in rows] == [["Agree", "A1"], *(["", f"A{number}"] for number in range(2, 6))]
    keyed = items.loc[:, "A1":"A5"].assign(A1=-items["A1"])
    for _, name, *shown in rows:
        own, rest = items[name], keyed.drop(columns=name)
        alpha = 4 / 3 * (1 - rest.var().sum() / rest.sum(axis=1).var())
        expected = [own.mean(), own.std(), own.skew(), own.kurt(), keyed[name].corr(rest.sum(axis=1)), alpha]
        close(numbers(shown), expected, 5.1e-4)
    assert "Another 364 observations were incomplete" in " ".join(paragraphs(file, "Normal"))


@pytest.mark.parametrize("k", [4, 5, 6])
def test_the_methods_say_which_rules_support_a_given_k(k, no_figures):
    line = f"{BFI} --columns A1:O5 --missing drop"
    found = cli(f"select-k {line} --for fa --table rules").table().set_index("rule")["k"]
    cli(f"fa {line} --k {k} --out a.docx").ok()
    text = " ".join(paragraphs(docx.Document("a.docx"), "Normal"))
    support, _, contrast = text.partition(f"was set to {k}.")[2].partition("By contrast")
    for rule in ("parallel", "map", "kaiser", "elbow"):
        name = str(RULE_NAMES[rule])
        assert (name in support) == (found[rule] == k)
        assert (f"{name} gave {found[rule]:.0f}" in contrast) == (found[rule] != k)


def test_the_methods_describe_only_what_the_run_did(no_figures):
    def methods(flags):
        cli(f"fa --k 3 --out a.docx {flags}", HOLZINGER).ok()
        return " ".join(paragraphs(docx.Document("a.docx"), "Normal"))

    plain = methods("--method pc")
    assert not re.search("Factor scores|RMSEA|reverse|missing value", plain)
    assert "rotation (" in plain and "rotation (" not in methods("--rotation none")
    assert "Factor scores were computed by Bartlett's" in methods("--score-method bartlett --scores s.csv")
    assert "answers to visual were reverse-scored before" in methods("--reverse visual")


def test_a_discriminant_analysis_is_ready_for_a_paper(no_figures):
    cli("lda --target species --cv loo --out a.docx", IRIS).ok()
    file = docx.Document("a.docx")
    tables = tables_by_title(file)
    data = read(IRIS)
    by_class = data.groupby("species")
    for name, *shown in tables["Means and standard deviations by class"][2:]:
        close(numbers(shown), by_class[name].agg(["mean", "std"]).to_numpy().ravel(), 5.1e-4)
    for name, _, f, _ in tables["Tests of equality of the class means"][1:]:
        close(numbers([f]), [stats.f_oneway(*(own for _, own in by_class[name])).statistic], 5.1e-4)
    # These are the published figures for Fisher's irises.
    assert "M = 146.66, χ²(20) = 140.94, p < .001" in " ".join(paragraphs(file, "Normal"))
    assert tables["Coefficients of the discriminant functions"][-1][:3] == ["(Constant)", "−2.105", "−6.661"]
    assert tables["Classification functions"][-1] == ["(Constant)", "−86.308", "−72.853", "−104.368"]
    for title in ("Classification of the fitted observations", "Cross-validated classification"):
        assert tables[title][3] == ["versicolor", "0", "48", "2", "96.00%"]


@pytest.mark.parametrize(
    "line",
    [
        f"fa {HOLZINGER} --k 3 --hierarchical --bootstrap 3",
        f"fa {WINE} --k 6",
        f"pca {WINE} --k 12 --target cultivar",
        f"lda {WINE} --target cultivar --stepwise",
        f"select-k {IRIS}",
    ],
)
def test_flags_appear_only_in_the_command_line_and_no_heading_repeats(line, no_figures):
    cli(f"{line} --out a.docx --html a.html").ok()
    file = docx.Document("a.docx")
    assert [
        text
        for text in paragraphs(file, *(style.name for style in file.styles))
        if "--" in text or "dimred " + line[:2] in text
    ] == paragraphs(file, "Command")
    titles = [text.split("\n")[-1] for text in paragraphs(file, "Title", "Heading 1", "Caption")]
    assert len(set(titles)) == len(titles)
    page = re.sub('<style>.*</style>|<pre class="command">.*?</pre>', "", Path("a.html").read_text("utf-8"), flags=re.S)
    assert not re.search("--[a-z]|as asked|Worth a look", page)


def test_a_warning_reaches_the_paper_unless_the_text_states_its_facts(no_figures):
    cli("pca --out a.docx", written("a.csv", read(WINE).assign(flat=1))).warns("constant-column")
    file = docx.Document("a.docx")
    [warning] = paragraphs(file, "Warning")
    assert "scale-dominates" in warning and "'proline'" in warning and "--" not in warning
    assert "left out flat, which did not vary" in " ".join(paragraphs(file, "Normal"))


def test_the_other_commands_write_one_too():
    cli("pca --k 2 --save model.json --out pca.docx", IRIS).ok()
    cli("select-k --out k.docx", IRIS).ok()
    cli("apply model.json --out apply.docx", IRIS).ok()
    for name in ("pca", "k", "apply"):
        file = docx.Document(f"{name}.docx")
        assert "Methods" in paragraphs(file, "Heading 1") and len(file.inline_shapes)


def test_any_section_reaches_the_document():
    columns = [Column("Term"), Column("Size"), Column(phrase("*p*"))]
    table = ReportTable(columns, [["-a", -0.5, Number(0.02, "p")]], notes=[phrase("As in Box (1949).")])
    file = docx.Document(io.BytesIO(word_file(Section("New (in full)", [table], lead="It is so."))))
    assert cells(file.tables[0]) == [["Term", "Size", "p"], ["-a", "−0.500", ".020"]]
    assert paragraphs(file, "Normal", "Caption")[-2:] == ["It is so (Table 1).", "Table 1\nNew (in full)"]
    assert paragraphs(file, "Note") == ["Note. As in Box (1949)."]
    assert [text[:20] for text in paragraphs(file, "Reference")] == ["Box, G. E. P. (1949)"]


def test_a_wide_table_continues_below():
    names = [f"c{at}" for at in range(25)]
    wide = ReportTable([Column("row"), *map(Column, names)], [["a", *[0.5] * 25]])
    file = docx.Document(io.BytesIO(word_file(Section("Wide", [wide]))))
    assert len(file.tables) > 1
    assert [name for table in file.tables for name in cells(table)[0][1:]] == names


def test_the_bytes_do_not_depend_on_the_time():
    first = word_file()
    with patch("time.time", return_value=1e9):
        assert word_file() == first
    assert {member.date_time[0] for member in zipfile.ZipFile(io.BytesIO(first)).infolist()} == {1980}


def test_every_citation_has_its_reference():
    sources = [source for _, source in (*fa_paper.EXTRACTIONS.values(), *fa_paper.ROTATIONS.values())]
    named = (*fa_paper.SCORE_METHODS.values(), *RULE_NAMES.values(), *TRANSFORM_NAMES.values())
    later = ["Dempster et al., 1977", "Hubert et al. (2005)", "Musco & Musco, 2015", "Chen et al., 2010"]
    for text in [*sources, *map(str, named), *later]:
        assert len(cited_works(text)) == len(re.findall("[0-9]{4}", text)), text
    assert list(WORKS) == sorted(WORKS, key=str.casefold)


@pytest.mark.parametrize(("module", "extra"), [("docx", "formats"), ("matplotlib", "plot")])
def test_a_missing_extra_is_reported_before_reading(module, extra):
    with patch("dimred_cli.core.errors.find_spec", lambda name: None if name == module else name):
        cli("pca absent.csv --out a.docx").fails(1, f"'{extra}' extra")
    assert not Path("a.docx").exists()


def test_names_keys_and_a_general_factor_reach_the_document(no_figures):
    written("keys.csv", "variable,factor,reversed\nvisual,Mine,false\naddition,Mine,false\n")
    cli("fa --k 3 --hierarchical --names 말,low,p --scales keys.csv --out a.docx", HOLZINGER).ok()
    file = docx.Document("a.docx")
    tables = tables_by_title(file)
    _, header, *rows = tables["Factor loadings and reliability"]
    assert header == ["Factor", "Variable", "말", "low", "p", "Communality"]
    # The user's one scale belongs under no factor.
    assert "Cronbach's α" not in [row[0] for row in rows]
    assert "Cronbach's α" in tables["Means, standard deviations and correlations of the scales"][0]
    assert any(text.startswith("Schmid, J.") for text in paragraphs(file, "Reference"))


def test_long_names_of_axes_are_numbered_and_explained():
    names = ["Neuroticism", "Extraversion", "Conscientiousness", "Agreeableness", "Openness"]
    loadings = ReportTable([Column("Variable"), *axis_columns(names)], [["a", *[0.5] * 5]])
    file = docx.Document(io.BytesIO(word_file(Section("Loadings", [loadings]))))
    assert [cells(table) for table in file.tables] == [[["Variable", *"12345"], ["a", *[".500"] * 5]]]
    assert paragraphs(file, "Note")[0].startswith("Note. 1 = Neuroticism; 2 = Extraversion;")


def test_only_dimreds_own_words_are_restyled():
    own = "*p* < 1, {chi2} -0.5:"
    table = ReportTable([Column("row"), Column("*p*"), Column("Scree plot")], [["a", "-0.5", 0.5]])
    blocks = [own, phrase("*n* = {number}, {own}", number=Number(-0.5), own=own), table]
    page = page_html(Layout(Document("Title", [], [Section("Rows", blocks)]), Medium.PAGE, language="ko"))
    assert "<p>*p* &lt; 1, {chi2} -0.5:</p>\n<p><i>n</i> = −0.500, *p* &lt; 1, {chi2} -0.5:</p>" in page
    assert '>*p*</th><th scope="col">Scree plot</th>' in page and "<td>-0.5</td><td>0.500</td>" in page


def test_a_notebook_has_the_pages_markup_and_styles_nothing_else():
    document = Document(
        "Title", ["Found."], [Section("Rows", [ReportTable([Column("x")], [["a"]], notes=["A note."])])]
    )
    fragment = notebook_html(Layout(document, Medium.TERMINAL))
    assert fragment.partition("</style>")[2].removesuffix("</div>") in page_html(Layout(document, Medium.PAGE))
    style = re.sub(r"/\*.*?\*/|@media[^{]*{", "", ElementTree.fromstring(fragment).find("style").text)
    selectors = ",".join(re.findall(r"([^{}]*){", style)).split(",")
    assert all(selector.strip().startswith(".dimred") for selector in selectors)
