"""The manual's `sh`, `python` and `make` blocks run, and a `text` block quotes the output of the block before it."""

import os
import re
import runpy

import pytest
from support import *

from dimred_cli.pipeline.commands import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": "bash -e -o pipefail example", "python": "python example", "make": "make -f example"}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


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
        assert (ROOT / "docs" / name).read_text() == text, "Run make docs."


def test_links_lead_somewhere_and_every_table_is_described():
    for page in PAGES:
        assert [
            link for link in re.findall(r"\]\(([\w./-]+\.md)", page.read_text()) if not (page.parent / link).exists()
        ] == []
    described = (ROOT / "docs/output.md").read_text()
    assert [
        name
        for names in (command.catalogue for command in COMMANDS.values())
        for name in (*names.tables, *names.figures)
        if f"`{name}`" not in described
    ] == []


def test_the_nightly_makefile_reads_each_day_once_and_stops_at_drift():
    written("Makefile", next(text for _, text in blocks(ROOT / "docs/pipelines.md") if "--fail-on-drift" in text))
    os.mkdir("days")
    mixing = noise(3, 8).to_numpy()

    def night(number, shift=0):
        written(
            f"days/{number:02}.csv", noise(1000, 8, number) + noise(1000, 3, 100 + number).to_numpy() @ mixing + shift
        )
        return shell("make")

    night(1).ok()
    second = night(2).ok().out
    assert second.count("dimred summarize") == 1 and "--align-to model.json" in second
    assert not read("drift.csv")["drifted"].any()
    assert "dimred" not in shell("make").ok().out
    model = Path("model.json").read_text()
    assert "Error 3" in night(3, shift=mixing[0]).err
    assert read("drift.csv")["drifted"].any() and Path("model.json").read_text() == model
