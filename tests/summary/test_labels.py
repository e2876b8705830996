import numpy as np
import pandas as pd
from support import cli, noise, written

import dimred_cli as dimred
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.stats.rows import positions_in
from dimred_cli.summary.labels import LabelColumn, sorted_labels


def test_numbers_sort_by_value_and_text_by_letter():
    assert sorted_labels(["10", "9", "1,5"]) == ["1,5", "9", "10"]
    assert sorted_labels(["10", "9", "a"]) == ["10", "9", "a"]


def test_missing_codes_apply_only_among_numbers():
    assert LabelColumn("y", NumberStyle(na=("-9",))).tidy("-9.0") == ""
    assert LabelColumn("y", None).tidy(" -9.0 ") == "-9.0"


def test_unknown_and_absent_labels_have_no_position():
    assert positions_in(["a", "b"], ["b", "new"], np.array([0, 1, -1])).tolist() == [1, -1, -1]


def test_spellings_of_one_number_are_one_class_with_a_warning():
    data = noise(60, 2).assign(dx=np.resize(["250", "250.00", "1.5", "1.50", "7.10", "7.10"], 60))
    outcome = cli("lda --target dx --cv 3 --save m.json --table centroids", written("a.csv", data))
    assert outcome.table(dtype=str)[["class", "n"]].to_numpy().tolist() == [
        ["1.5", "20"],
        ["7.10", "20"],
        ["250", "20"],
    ]
    outcome.warns("merged-labels", "'1.5' and '1.50'", "'250' and '250.00'")
    assert cli("apply m.json a.csv --table confusion --strict").table().iloc[:, 1:].sum().sum() == 60
    lettered = data.assign(dx="c" + data["dx"])
    assert dimred.lda(lettered, target="dx").summary["classes"] == 5


def test_the_spellings_of_a_target_and_of_categories_are_kept_apart():
    data = noise(60, 2).assign(dx=np.resize(["1.50", "7"], 60), dose=np.resize(["1.5", "7.0", "07"], 60))
    cli("summarize --target dx --one-hot dose --save s.dimred", written("a.csv", data)).ok()
    for source in ("a.csv", "s.dimred"):
        outcome = cli("lda --target dx --one-hot dose --table centroids", source)
        assert outcome.table(dtype=str)["class"].tolist() == ["1.50", "7"]
        assert "'dx'" not in outcome.warns("merged-labels", "In 'dose', '07' and '7.0'").err
    cli("pca s.dimred --k 1").warns("merged-labels", "In 'dose'")


def test_too_many_classes_are_refused_in_one_batch():
    data = pd.DataFrame({"x": np.arange(60_000) % 7, "y": np.arange(60_000) // 2})
    cli("lda --target y", written("a.csv", data)).fails(1, "10,000", "--target")
