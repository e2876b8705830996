"""Translation: every phrase has a Korean form that fits, and no English reaches a Korean page."""

import re
import runpy
from html import unescape
from pathlib import Path
from string import Formatter

import numpy as np
import pytest
from support import ROOT, cli, factor_data, noise, written

from dimred_cli.core.phrases import listed, load_translations, phrase, plural, translated

SCRIPT = runpy.run_path(ROOT / "docs/translations.py")
MESSAGES = [
    (np.ravel(message.id)[0], np.ravel(message.string or "")[0])
    for message in SCRIPT["updated"](ROOT / "dimred_cli/locale/ko/LC_MESSAGES/dimred.po")
    if message.id
]
# The Latin words that Korean papers keep, besides abbreviations in capitals and the names of cited authors.
KEPT_WORDS = {"dimred", "df", "ln", "Sw", "diag", "et", "al", "van", "ten", "psych", "nm"}
EPONYMS = {"Wilks", "Heywood", "Pearson", "Spearman", "Meyer", "Olkin", "Krylov", "Hotelling", "Hull"}


def fields(template):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name}


def test_no_phrase_is_untranslated():
    assert [english for english, korean in MESSAGES if not korean] == [], "Run make docs, and translate these."
    assert [korean for _, korean in MESSAGES if re.search(r"\b[a-z]{2,} [a-z]{3,}", re.sub("{.*?}", "", korean))] == []


def test_the_compiled_catalogue_is_current():
    for path, content in SCRIPT["files"]().items():
        assert path.read_bytes().replace(b"\r\n", b"\n") == content.replace(b"\r\n", b"\n"), "Run make docs."


def test_a_translation_keeps_the_values_and_the_citations():
    for english, korean in MESSAGES:
        assert fields(korean) == fields(english), korean
        assert re.findall(r"\d{4}", korean) == re.findall(r"\d{4}", english), korean
        assert korean.count("*") % 2 == 0 and "--" not in english + korean, korean


def test_no_particle_follows_an_inserted_name_or_number():
    """A particle's form depends on the sound before it. Only a counting word or "percent" has a known sound."""
    attached = r"(?<!%)}(?!개|회|배|번째|겹|점|행|단계)[가-힣]"
    assert [korean for _, korean in MESSAGES if re.search(attached, korean)] == []


def test_one_phrase_is_written_in_either_language():
    names = listed(["{a}", "*b*", "c"], max_items=2)
    text = phrase("{name} ({value})", name=names, value=plural("{count:,} factor", "{count:,} factors", 1200))
    assert str(text) == "{a}, *b* and 1 more (1,200 factors)"
    assert translated(text, load_translations("ko")) == "{a}, *b* 외 1개 (요인 1,200개)"


@pytest.mark.parametrize(
    "line",
    [
        "fa --rotation promax --missing pairwise --by 집단 --bootstrap 3 --target 성별",
        "fa --k 3 --hierarchical --method paf --missing em --reverse 문항가 --scales 척도=문항가:문항다",
        "fa --k kaiser --method pc --correlation polychoric --where 성별=남 --na 9",
        "pca --k 2 --standardize --one-hot 성별 --missing mean --keep 집단 --transform log1p,snv --whiten",
        "pca --robust --top 6 --max-missing 0",
        "lda --target 집단 --cv 3 --stepwise --covariates 성별",
        "lda --target 집단 --pca auto --shrinkage auto --priors equal --top 6",
        "select-k --for fa",
        "select-k --target 집단",
        "apply m.json --table drift=d.csv",
    ],
)
def test_a_korean_page_has_no_english(line):
    answers = (3 + factor_data(np.kron(np.eye(3), np.full((3, 1), 0.8)), 300)).round().clip(1, 5)
    data = answers.set_axis([f"문항{letter}" for letter in "가나다라마바사아자"], axis=1)
    data = data.assign(집단=np.where(data["문항가"] + noise(300, 1, 7)["x1"] > 3, "상", "하"), 성별=["남", "여"] * 150)
    data.loc[:3, "문항자"] = np.nan
    written("a.csv", data)
    cli("pca a.csv --k 2 --save m.json").ok()
    cli(f"{line} a.csv --language ko --html a.html").ok()

    page = Path("a.html").read_text("utf-8")
    assert '<html lang="ko">' in page
    authors = " ".join(re.findall('<p class="reference">(.*?)\\(', page))
    body = re.sub(r'<(style|pre|p class="(?:reference|warning)").*?</(?:style|pre|p)>', "", page, flags=re.S)
    words = set(re.findall(r"\b[A-Za-z][a-z]+\b", unescape(re.sub("<[^>]*>", " ", body)), re.ASCII))
    assert words - KEPT_WORDS - EPONYMS - set(re.findall(r"\w+", authors, re.ASCII)) == set()


def test_the_textbooks_terms_are_used_and_data_stays_in_english():
    line = f"fa {ROOT}/sample_data/holzinger.csv --k 3 --json"
    assert cli(f"{line} --language ko --html a.html --plot scree=s.svg").ok().out == cli(line).ok().out
    page = Path("a.html").read_text("utf-8")
    for term in ("요인분석", "고유값", "요인적재값", "공통성", "누적 설명분산", "스크리 플롯", "직교회전", "요인점수"):
        assert term in page
    assert "고유값" in Path("s.svg").read_text("utf-8")
