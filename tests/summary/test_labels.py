import numpy as np

from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.summary.labels import LabelColumn, positions_in, sorted_labels


def test_numbers_sort_by_value_and_text_by_letter():
    assert sorted_labels(["10", "9", "1,5"]) == ["1,5", "9", "10"]
    assert sorted_labels(["10", "9", "a"]) == ["10", "9", "a"]


def test_missing_codes_apply_only_among_numbers():
    assert LabelColumn("y", NumberStyle(na=("-9",))).tidy("-9.0") == ""
    assert LabelColumn("y", None).tidy(" -9.0 ") == "-9.0"


def test_unknown_and_absent_labels_have_no_position():
    assert positions_in(["a", "b"], ["b", "new"], np.array([0, 1, -1])).tolist() == [1, -1, -1]
