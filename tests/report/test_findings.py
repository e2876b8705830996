"""What a report opens and ends with, and the tables of rows and scales that go with that."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from support import BFI, HOLZINGER, IRIS, WINE, cli, close, noise, read, sample, shell, small_chunks, values, written

import dimred_cli as dimred


def finding(line):
    return " ".join(cli(line).ok().out.partition("\nData\n")[0].split())


def test_a_report_opens_with_how_many_axes_there_are_and_what_they_mean():
    text = finding(f"pca {WINE} --standardize --names Phenols,Body,Ash --orient malic_acid")
    assert "reduce to 3 components, which hold 66.5% of their variance" in text
    high, low = re.search(r"Phenols \(36.2%\) means high (.*?); and low (.*?)\.", text).groups()
    assert "malic_acid" in high and low.startswith("flavanoids, total_phenols")
    text = finding(f"lda {IRIS} --target species --cv loo")
    assert "98.0% of the observations" in text and "It is highest for virginica and lowest for setosa." in text
    assert "number of factors to keep is 3" in finding(f"select-k {HOLZINGER} --for fa")


@pytest.mark.parametrize("command", ["pca --standardize", "fa"])
def test_a_reversed_variable_is_described_as_it_was_answered(command):
    line = f"{command} {BFI} --columns A1:A5 --k 1 --missing drop"
    assert "; and low A1." in finding(line) and "; and low A1." in finding(f"{line} --reverse A1")


@pytest.mark.parametrize(("slope", "words"), [(1, "rise together"), (-1, "falls as"), (0, "no clear relation to y")])
def test_the_finding_gives_the_direction_of_a_relation(slope, words):
    data = noise(300, 3) * [5, 1, 1]
    assert words in finding(
        "pca --k 1 --target y " + written("a.csv", data.assign(y=slope * data["x1"] + noise(300, 1, 2)["x1"]))
    )


def test_noise_is_not_reported_as_a_finding():
    data = written("a.csv", noise(200, 6).assign(y=["a", "b"] * 100))
    for command in ("pca --standardize", "fa", "lda --target y"):
        assert "may be chance" in finding(f"{command} {data}")


def test_a_wide_table_lists_the_top_variables_and_a_spectrum_its_peaks():
    channels = np.arange(100)
    shape = np.exp(-(((channels - 19) / 5) ** 2)) - 0.8 * np.exp(-(((channels - 69) / 5) ** 2))
    data = noise(50, 100) / 1e3 + np.outer(noise(50, 1, 1), shape)
    report = cli("pca --k 1", written("a.csv", data.set_axis([f"x_{at + 1:03}" for at in channels], axis=1))).ok().out
    assert "means high x_020 and 8 more; and low x_070 and 6 more." in " ".join(report.split())
    assert re.search(r"PC1 +High +x_020 \(0\.3", report) and re.search(r"Low +x_070 \(-0\.2", report)


def test_the_exclude_line_gives_the_next_round():
    line = f"fa {BFI} --k 5 --rotation oblimin --missing drop"
    *_, flags = cli(f"{line} --exclude gender,education --exclude age").ok().out.splitlines()
    assert flags == "  --exclude gender,education,age,A1,N4"
    assert cli(f"{line} {flags} --json").json()["summary"]["p"] == 23


@pytest.mark.parametrize("line", ["pca --k 2", "fa --k 2", "lda --target kind"])
@pytest.mark.parametrize(("column", "flags"), [("id", ""), ("name", ""), ("tag", "--point-labels tag"), (None, "")])
def test_the_extremes_are_the_highest_and_lowest_rows_of_the_scores(line, column, flags):
    data = sample("wine").assign(kind=read(WINE)["cultivar"])
    data.loc[5, "ash"] = np.nan
    labels = np.arange(1, 179) if column is None else np.array([f"w{7 * row}" for row in range(178)])
    if column:
        data[column] = labels
    with small_chunks(1_500):
        found = cli(f"{line} {flags} --table extremes --scores s.csv", written("a.csv", data)).table()
    scores = read("s.csv")
    assert len(found) == 20
    for (axis, end), own in found.groupby(["component", "end"]):
        expected = scores[axis].nlargest(5) if end == "high" else scores[axis].nsmallest(5)
        assert list(own["row"]) == list(labels[expected.index]) and list(own["rank"]) == [1, 2, 3, 4, 5]
        close(own["score"], expected)


def test_the_extremes_come_from_a_pipe_a_model_and_python_alike():
    expected = shell(f"cat {HOLZINGER} | dimred pca --k 2 --table extremes --save m.json").table()
    assert cli("apply m.json --table extremes", HOLZINGER).table().equals(expected)
    close(values(dimred.pca(HOLZINGER, k=2), "extremes"), expected[["rank", "score"]])


def test_a_page_names_the_extreme_rows_and_the_outliers():
    data = noise(300, 4).assign(city=[f"<c{row}>" for row in range(300)])
    data.loc[250, "x3"] = 9
    with small_chunks(4_000):
        cli("pca --k 1 --html a.html --table outliers=o.csv --table extremes=e.csv", written("a.csv", data)).ok()
    page = re.sub("<svg.*?</svg>", "", Path("a.html").read_text("utf-8"), flags=re.S)
    extremes, outliers = (
        page.partition("Highest and lowest rows")[2].partition("Variance explained")[0].split("<h2>Outliers")
    )
    assert re.findall(r"<c\d+>", unescape(extremes)) == list(read("e.csv")["row"])
    named = re.findall(r"<c\d+>", unescape(outliers))
    assert named[0] == "<c250>" and set(named) == set(read("o.csv").query("outlier")["city"]) and "<c250>" not in page


@pytest.mark.parametrize("weights", ["", "--weights w"])
def test_the_scale_statistics_are_those_of_the_scale_scores(weights):
    data = read(BFI).assign(w=np.arange(2800) % 3 if weights else 1)
    line = f"fa --columns A1:C5 --k 2 --min-answered 5 {weights} --table scale-scores=s.csv --table scale-statistics"
    with small_chunks(30_000):
        found = cli(f"{line} --save m.json", written("a.csv", data)).table().set_index("factor")
    scores = read("s.csv").loc[data.index.repeat(data["w"]), ["F1", "F2"]]
    close(found[["n", "mean", "sd"]], scores.agg(["count", "mean", "std"]).T)
    close(found[["F1", "F2"]], scores.corr())
    if not weights:
        close(cli("apply m.json a.csv --table scale-statistics").table().set_index("factor"), found)


def test_the_anti_image_has_the_negatives_of_the_partial_correlations():
    data = sample("holzinger")
    result = dimred.fa(data, k=3)
    anti_image = values(result, "anti-image")
    others = np.column_stack([np.ones(len(data)), data.iloc[:, 2:]])
    residuals = data.iloc[:, :2] - others @ np.linalg.lstsq(others, data.iloc[:, :2])[0]
    close(anti_image[0, 1], -residuals.corr().iloc[0, 1])
    close(np.diag(anti_image), result.tables["adequacy"]["msa"])
    close(result.summary["determinant"], np.linalg.det(data.corr()))
    close(result.tables["eigenvalues"]["cumulative"], np.linalg.eigvalsh(data.corr())[::-1].cumsum() / 9)

    singular = dimred.fa(data.assign(total=data.sum(axis=1)), k=3, method="pc")
    assert singular.summary["determinant"] == 0 and np.isnan(values(singular, "anti-image")).all()
