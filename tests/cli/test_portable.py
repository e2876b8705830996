"""Real processes without a shell, which must behave alike on every platform."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import EXACT, HOLZINGER, IRIS, close, expected_eigenvalues, noise, piped, read, sample, written

KOREAN = sample("iris").set_axis(["꽃받침 길이", "꽃받침 너비", "꽃잎 길이", "꽃잎 너비"], axis=1)


def test_each_command_from_files_to_files():
    piped("summarize", IRIS, "--save", "iris.dimred")
    piped("pca", "iris.dimred", "--k", "2", "--out", "결과")
    close(read("결과/variance.csv")["eigenvalue"], expected_eigenvalues(sample("iris")))
    assert piped("select-k", EXACT)[0].strip()
    piped("fa", HOLZINGER, "--k", "3", "--exclude", "id", "--bootstrap", "20", "--out", "fa.xlsx")
    piped("lda", IRIS, "--target", "species", "--save", "lda.json", "--predictions", "fitted.csv")
    piped("apply", "lda.json", IRIS, "--predictions", "applied.csv")
    assert Path("applied.csv").read_bytes() == Path("fitted.csv").read_bytes()


def test_standard_streams_pass_bytes_through_unchanged():
    data = noise(60_000, 3).assign(note="a\r\nb\x1ac")
    out, _ = piped("pca", "--k", "2", "--scores", "-", "--format", "parquet", given=data.to_csv(index=False).encode())
    scores = pq.read_table(pa.BufferReader(out)).to_pandas()
    assert len(scores) == len(data) and set(scores["note"]) == {"a\r\nb\x1ac"}


@pytest.mark.parametrize("code_page", ["cp949", "cp1252"])
def test_tables_are_utf8_in_any_code_page_and_the_report_follows_it(code_page):
    written("붓꽃.csv", KOREAN)
    table, _ = piped("pca", "붓꽃.csv", "--loadings", "-", PYTHONIOENCODING=code_page)
    assert "\n꽃잎 길이,".encode() in table and b"\r" not in table
    report, _ = piped("pca", "붓꽃.csv", PYTHONIOENCODING=code_page)
    assert "꽃잎 길이".encode(code_page, "backslashreplace") in report
