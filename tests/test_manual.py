"""The manual's `sh`, `python` and `make` blocks run, and a `text` block quotes the output of the block before it."""

import os
import re
import runpy
from pathlib import Path

import pytest
from support import ROOT, noise, read, shell, written

from dimred_cli.commands.catalogue import COMMANDS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUNNERS = {"sh": "bash -e -o pipefail example", "python": "python example", "make": "make -f example"}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.posix
@pytest.mark.parametrize(
    "page", [page for page in PAGES if RUNNERS.keys() & dict(blocks(page))], ids=lambda page: page.stem
)
def test_the_examples_run_and_print_what_is_shown(page):
    os.symlink(ROOT / "sample_data", "sample_data")
    printed = []
    for language, text in blocks(page):
        if language in RUNNERS:
            written("example", text)
            printed = shell(RUNNERS[language]).ok().out.splitlines()
        elif language == "text":
            assert [line for line in text.splitlines() if line.strip() != "..." and line not in printed] == []


def test_generated_pages_are_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert (ROOT / "docs/reference" / name).read_text("utf-8") == text, "Run make docs."


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each local link, as the file that it leads to and its anchor."""
    found = re.findall(r'(?:\]\(|src=")([^)"#:]*)(?:#([^)"]*))?[)"]', prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_page_and_a_heading():
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []


def test_every_table_and_figure_is_described():
    described = (ROOT / "docs/reference/output.md").read_text("utf-8")
    assert [
        name
        for names in (command.catalogue for command in COMMANDS.values())
        for name in (*names.tables, *names.figures)
        if f"`{name}`" not in described
    ] == []


def test_the_nightly_makefile_reads_each_day_once_and_holds_back_a_day_that_drifts():
    (makefile,) = (text for language, text in blocks(ROOT / "docs/pipelines.md") if language == "make")
    written("Makefile", makefile)
    os.mkdir("days")
    mixing = noise(3, 8).to_numpy()

    def night(number, shift=0):
        rows = noise(1000, 8, number) + noise(1000, 3, 100 + number).to_numpy() @ mixing + shift
        written(f"days/{number:02}.csv", rows.add_prefix("v"))
        return shell("make")

    night(1).ok()
    second = night(2).ok().out
    assert second.count("dimred summarize") == 1 and "--align-to model.json" in second
    assert not read("drift.csv")["drifted"].any()
    assert "dimred" not in shell("make").ok().out
    model = Path("model.json").read_text("utf-8")
    assert "Error 1" in night(3, shift=mixing[0]).err
    assert read("drift.csv")["drifted"].any() and Path("model.json").read_text("utf-8") == model

    fourth = night(4).ok().out
    assert "days/04.dimred" in fourth and "days/03" not in fourth
    accepted = shell("make accept").ok().out
    assert "days/03.dimred days/04.dimred" in accepted and "--align-to model.json" in accepted
    assert "dimred" not in shell("make").ok().out
