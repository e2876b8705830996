"""One table, saved in the ways that people save it."""

import unicodedata

import numpy as np
import pandas as pd
from support import noise

ROWS = 18
TABLE = pd.DataFrame(
    {
        "id": [f"{7 * row:03}" for row in range(1, ROWS + 1)],
        **(noise(ROWS, 3) * [9, 12, 9_000] + [170, 70, 45_000])
        .round(2)
        .set_axis(["height", "weight", "income"], axis=1),
        "region": ["north", "south", "côte"] * (ROWS // 3),
    }
)
CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()
EIGENVALUES = np.linalg.eigvalsh(TABLE.iloc[:, 1:4].cov())[::-1]


def joined(*lines):
    return "\n".join(lines) + "\n"


def with_line(number, text):
    return joined(HEADER, *LINES[: number - 2], text, *LINES[number - 1 :])


def summary(label, rows, statistic="sum"):
    return "{},{:.2f},{:.2f},{:.2f},".format(label, *rows.iloc[:, 1:4].agg(statistic))


def grouped(separator, marks):
    income = TABLE["income"].map(lambda value: f"{value:,.2f}".translate(str.maketrans(",.", marks)))
    return TABLE.assign(income=income).to_csv(index=False, sep=separator, decimal=marks[1])


SAME = {
    "semicolons and decimal commas": "\ufeff" + TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "a sep= line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "aligned with spaces": TABLE.to_string(index=False),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "everything quoted": TABLE.to_csv(index=False, quoting=1),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": joined(HEADER, *LINES[:5], "", ",,,,", *LINES[5:], ",,,,", ""),
    "a pandas index": TABLE.to_csv(),
    "R's row names": joined(
        HEADER.replace(",", " "), *(f'"{at}" {line.replace(",", " ")}' for at, line in enumerate(LINES, 1))
    ),
    "a title": joined("Health survey 2024,,,,", "", HEADER, *LINES),
    "comments": joined("# exported, by hand", "# second wave", HEADER, *LINES),
    "units": joined(HEADER, ",cm,kg,EUR,", *LINES),
    "units with a heading": joined(HEADER, "단위,cm,kg,원,", *LINES),
    "a survey's questions": joined(
        HEADER, "Response ID,1. How tall are you?,2. Your weight?,3. Your pay?,Where?", *LINES
    ),
    "spaces and decimal commas": TABLE.to_csv(index=False, sep=" ", decimal=","),
    "thousands": grouped(",", ",."),
    "European thousands": grouped(";", ".,"),
    "thousands by spaces": grouped(";", "\u00a0,"),
    "label spellings": joined(HEADER, LINES[0] + " ", LINES[1], unicodedata.normalize("NFD", LINES[2]), *LINES[3:]),
}
