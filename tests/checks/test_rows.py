"""Rows, samples and values that are not observations. Each message's advice must give the result of the clean table."""

import numpy as np
import pandas as pd
import pytest
from support import (
    advised,
    cli,
    close,
    close_in_ratio,
    codes,
    eigenvalues_of,
    expected_eigenvalues,
    noise,
    small_chunks,
    suggested,
    written,
)

import dimred_cli as dimred

SERIES = (noise(80, 5).cumsum() * 0.01 + np.linspace(0, 2, 80)[:, None]).map(np.exp) * [2_400, 900, 96, 5, 7_000]
REGIONS = (noise(12, 4) * 900 + 15_000).round().assign(name=[f"place {row}" for row in range(12)])
RATINGS = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (90, 6))).add_prefix("q")
SPECTRA = (noise(14, 40) * 0.02 + np.linspace(0.3, 0.9, 40)).rename("scan{}".format)
COUNTS = pd.DataFrame(np.random.default_rng(1).poisson(np.arange(30) * 7 % 90 + 5, (8, 30))).add_prefix("g")
COUNTS = COUNTS.rename("s{}".format)
FLAGS = ("--skip-after-header", "--skip-rows", "--skip-footer", "--where", "--exclude", "--samples", "--na")


def with_rows(data, rows, at):
    return pd.concat([data[:at], pd.DataFrame(rows, columns=data.columns), data[at:]]).to_csv(index=False)


def total(label, rows):
    return [*rows.iloc[:, :4].sum(), label]


def measures():
    peptides = (COUNTS % 9 + 3).rename("Peptides {}".format)
    return pd.concat([peptides, (COUNTS * 1e5).rename("Intensity {}".format)]).T.to_csv()


def subtotals():
    rows = pd.DataFrame([total("East total", REGIONS[:6]), total("West total", REGIONS[6:9])], columns=REGIONS.columns)
    return pd.concat([REGIONS[:6], rows[:1], REGIONS[6:9], rows[1:], REGIONS[9:]]).to_csv(index=False)


def with_codes(*codes):
    rows = [[code if column % 2 else 3 for column in range(6)] for code in codes]
    return with_rows(RATINGS, rows, 40)


CASES = {
    "a row of codes": (with_rows(SERIES, [[5, 5, 2, 1, 6]], 0), "", SERIES),
    "two rows of codes": (with_rows(SERIES, [[1, 0, 1, 1, 0], [5, 5, 2, 1, 6]], 0), "", SERIES),
    "codes below units": (with_rows(SERIES, [["kg"] * 5, [5, 5, 2, 1, 6]], 0), "", SERIES),
    "codes and no header": (with_rows(SERIES, [[5, 5, 2, 1, 6]], 0).partition("\n")[2], "--no-header", SERIES),
    "a last row of counts": (with_rows(SERIES, [[80, 80, 79, 80, 78]], 80) + "Source\n", "--skip-footer 1", SERIES),
    "a total first": (with_rows(REGIONS, [total("all", REGIONS)], 0), "", REGIONS),
    "a total last": (with_rows(REGIONS, [total("", REGIONS)], 12) + "Source\n", "--skip-footer 1", REGIONS),
    "subtotals": (subtotals(), "", REGIONS),
    "a mean among the rows": (with_rows(REGIONS, [[15_000] * 4 + ["Mean"]], 2), "", REGIONS),
    "99 among ratings": (with_codes(99), "", RATINGS),
    "8 and 9 among ratings": (with_codes(8, 9), "", RATINGS),
    "-1 among ratings": (with_codes(-1), "", RATINGS),
    "-999 among measurements": (with_rows(SERIES, [[3_000, -999, 99, 6, 8_000]], 40), "", SERIES),
    "an axis": (SPECTRA.T.assign(nm=np.arange(40) * 20 + 900).to_csv(), "--transpose", SPECTRA),
    "a total sample": (SPECTRA.T.assign(all=SPECTRA.sum()).to_csv(), "--transpose", SPECTRA),
    "two measures": (measures(), "--transpose", COUNTS * 1e5),
    "unassigned reads": (
        COUNTS.assign(lost=9_000 + COUNTS["g1"], vague=7_000 - COUNTS["g2"]).T.to_csv(),
        "--transpose",
        COUNTS,
    ),
}


@pytest.mark.parametrize("chunk", [200, 1 << 20])
@pytest.mark.parametrize("case", CASES)
def test_the_advice_gives_the_clean_result(case, chunk):
    text, flags, clean = CASES[case]
    line = f"{written('a.csv', text)} {flags} --allow scale-dominates"
    with small_chunks(chunk if case != "subtotals" else 1 << 20):
        advice = advised(cli(f"pca --k 1 {line}"), *FLAGS)
        found = eigenvalues_of(f"{line} {advice} --missing drop --strict")
        inspected = eigenvalues_of(f"{line} {suggested(line)} --strict")
    close_in_ratio(found, expected_eigenvalues(clean.select_dtypes("number")), 1e-7)
    close_in_ratio(inspected, found)


def test_the_summary_rows_of_a_read_counter_are_not_genes():
    written("a.csv", COUNTS.assign(__no_feature=COUNTS["g1"] * 900, N_unmapped=COUNTS["g3"] * 7).T.to_csv())
    close(eigenvalues_of("a.csv --transpose --strict"), expected_eigenvalues(COUNTS), 1e-7)


def test_precise_measurements_are_not_their_own_mean():
    data = (noise(300, 4) * 0.005 + [25.4, 12.7, 50.8, 76.2]).round(4)
    assert cli("pca --k 1 --strict", written("a.csv", data)).ok().err == ""
    data.loc[300] = data.mean().round(5)
    cli("pca --k 1", written("a.csv", data)).warns("summary-row", "line 302", "--skip-footer 1")


@pytest.mark.parametrize("highest", [7, 8, 9, 10])
def test_a_long_scale_holds_no_codes(highest):
    assert codes(dimred.pca(np.random.default_rng(0).integers(0, highest + 1, (200, 5)), k=1)) == set()


def test_a_total_in_the_last_of_several_files_is_found():
    files = [written(f"{name}.csv", REGIONS) for name in "ab"]
    written("c.csv", with_rows(REGIONS, [total("", REGIONS)], 12))
    cli("pca", *files, "c.csv").fails(1, "c.csv, line 14", "totals row")


def test_advice_never_discards_the_observations_below_a_total():
    written("a.csv", with_rows(REGIONS, [total("North", REGIONS[:8])], 8))
    assert suggested("a.csv") == "--where 'name!=North'"


def test_a_company_called_total_is_an_observation():
    written("a.csv", with_rows(REGIONS, [[13_600, 16_500, 13_900, 16_400, "Total"]], 5))
    assert suggested("a.csv") == ""


def test_advice_on_values_and_weights():
    data = noise(30, 2).abs().round(1).assign(w=0.5)
    data.loc[3, "x1"] = 0
    written("a.csv", data)
    cli("pca a.csv --exclude w --transform log").fails(1, "Use log1p if there are zeros")
    close(eigenvalues_of("a.csv --exclude w --transform log1p"), expected_eigenvalues(np.log1p(data[["x1", "x2"]])))
    cli("pca a.csv --weights w").fails(1, "--sampling-weights")
    close(eigenvalues_of("a.csv --sampling-weights w"), expected_eigenvalues(data[["x1", "x2"]]))


@pytest.mark.parametrize("rows", [500, 1_500])
def test_a_totals_label_with_a_wide_space_is_found_at_any_length(rows):
    data = noise(rows, 2).assign(name=[f"n{row}" for row in range(rows)])
    data.loc[rows] = [1, 2, "合計\u3000"]
    cli("pca", written("a.csv", data)).fails(1, "totals row")


def test_an_array_is_not_searched_for_totals():
    data = noise(30, 3) + 5
    data.loc[30] = data.sum()
    assert dimred.pca(data.to_numpy(), k=1).summary["n"] == 31
    with pytest.raises(dimred.DataError, match="totals row"):
        dimred.pca(data, k=1)
