import json

import numpy as np
import pyarrow as pa
import pytest

from dimred_cli.core.table import Table
from dimred_cli.writers.tables import TEXT_FORMATS, encode_text

MIXED = [2**53 + 1, 0.25, True, "a,b", None, float("nan"), np.float64(3), 10**20]


def text_of(table, name):
    encoded = encode_text(TEXT_FORMATS[name], table)
    return (encoded.header + bytes(encoded.lines)).decode()


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_number_has_one_spelling_whatever_holds_it(name):
    numbers = [1e-5, 1e-7, 2.0, 1e15, 1 / 3, float("inf")]
    texts = {text_of(Table.of(x=column), name) for column in (numbers, np.array(numbers), pa.array(numbers))}
    assert len(texts) == 1


def test_a_column_of_mixed_types_keeps_each():
    table = Table.of(value=MIXED)
    cells = ["9007199254740993", "0.25", "true", '"a,b"', '""', '""', "3", "1e+20"]
    assert text_of(table, "csv").splitlines() == ["value", *cells]
    found = [json.loads(line)["value"] for line in text_of(table, "jsonl").splitlines()]
    assert found == [2**53 + 1, 0.25, True, "a,b", None, None, 3, 10**20] and found[2] is True
    as_text = ["9007199254740993", "0.25", "true", "a,b", None, None, "3.0", str(10**20)]
    assert table.to_arrow()["value"].to_pylist() == as_text


def test_tables_without_rows_or_without_values():
    assert text_of(Table.of(a=[], b=np.empty(0)), "csv") == "a,b\n"
    assert text_of(Table.of(a=[None], b=[1]), "jsonl") == '{"a":null,"b":1}\n'
