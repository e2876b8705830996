"""The drawing of figures."""

from itertools import combinations
from pathlib import Path
from warnings import catch_warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure as Canvas
from matplotlib.path import Path as Line
from support import (
    BFI,
    IRIS,
    cli,
    close,
    close_in_ratio,
    factor_data,
    noise,
    piped,
    sample,
    small_chunks,
    values,
    words_of,
    written,
)

import dimred_cli as dimred
from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.core.figures import Points
from dimred_cli.writers import figures as drawing
from dimred_cli.writers.scatter_plots import draw_points

NAMES = ["<script>", "$x$", "=1+1", "_hidden", r"$\frac{$"]
LINES = {"pca": "--target y --k 2", "fa": "--target y --k 2 --method pc", "lda": "--target y", "select-k": "--for fa"}


def texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def every_figure(command, flags, extension="svg"):
    kinds = COMMANDS[command].catalogue.figures
    cli(f"{command} a.csv {flags}" + "".join(f" --plot {kind}={kind}.{extension}" for kind in kinds)).ok()
    return {kind: Path(f"{kind}.{extension}") for kind in kinds}


@pytest.mark.parametrize("command", LINES)
def test_every_figure_keeps_names_as_text(command):
    written("a.csv", noise(60, 5).set_axis(NAMES, axis=1).assign(y=NAMES * 12))
    figures = every_figure(command, LINES[command])
    assert any("igenvalue" in text for text in texts(figures["scree"]))
    for kind in {"scores", "loadings"} & set(figures):
        assert set(NAMES) <= set(texts(figures[kind]))


@pytest.mark.parametrize(
    ("command", "flags", "shape", "classes"),
    [
        ("pca", "--k 1", (30, 2), 3),
        ("pca", "--k 20", (40, 3_000), 2),
        ("lda", "", (20, 1), 2),
        ("lda", "", (240, 4), 60),
    ],
)
def test_extreme_shapes(command, flags, shape, classes):
    written("a.csv", noise(*shape).assign(y=[f"c{row % classes}" for row in range(shape[0])]))
    figures = every_figure(command, f"--target y {flags}")
    assert "c1" in texts(figures["scores"]) and len(texts(figures["biplot"])) < 130


def test_another_process_draws_the_same_bytes():
    starts = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml", "html": b"<!doctype"}

    def line(name):
        plots = " ".join(f"--plot biplot={name}.{extension}" for extension in ("png", "pdf", "svg"))
        return f"pca {IRIS} --standardize --target species {plots} --html {name}.html"

    cli(line("a")).ok()
    piped(*words_of(line("b")))
    for extension, start in starts.items():
        first, second = (Path(f"{name}.{extension}").read_bytes() for name in "ab")
        assert first.startswith(start) and first == second, extension


def test_many_rows_are_sampled_evenly_and_the_figure_says_so():
    data = noise(30_000, 3).assign(y=np.repeat(["early", "late"], 15_000))
    with small_chunks(100_000):
        cli("pca --k 2 --target y --plot scores=s.svg", written("a.csv", data)).ok()
    assert "A random sample of 5,000 of 30,000 rows." in texts("s.svg")
    close_in_ratio(Path("s.svg").read_text("utf-8").count("fill: #0072b2"), 2_500, 0.05)


def test_korean_labels_are_drawn_or_one_warning_says_what_to_install(monkeypatch):
    line = "pca --k 1 --plot loadings=l.png --plot biplot=b.pdf " + written(
        "a.csv", noise(9, 2).set_axis(["키", "나이"], axis=1)
    )
    if drawing.cjk_fonts():
        assert cli(line).ok().err == ""
    monkeypatch.setattr(drawing, "cjk_fonts", tuple)
    assert cli(line).warns("missing-font", "fonts-noto-cjk").err.count("warning") == 1


def test_point_labels_do_not_collide_and_are_counted():
    canvas = Canvas(layout="constrained")
    names = [f"sample {at}" for at in range(90)]
    draw_points(canvas, Points(noise(90, 2).to_numpy(), ["x", "y"], ["x", "y"], names=names), str)
    boxes = [text.get_window_extent() for text in canvas.axes[0].texts if text.get_text()]
    assert len(boxes) > 30 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert f"{len(boxes)} of 90 points" in canvas.get_supxlabel()


ITEMS = ["아침에 일찍 일어난다", "계획을 세워 공부한다", "처음 보는 사람과 쉽게 이야기한다", "혼자 있는 편이 좋다(역)"]


@pytest.mark.parametrize("names", [None, [f"{item} {number}" for item in ITEMS for number in (1, 2)]])
def test_each_arrow_has_a_label_that_covers_no_arrow_and_no_label(names):
    data = sample("wine") if names is None else factor_data(np.kron(np.eye(2), np.full((4, 1), 0.8)), 200)
    result = dimred.pca(data.set_axis(names or data.columns, axis=1), k=2, standardize=True)
    correlations = result.tables["correlations"].set_index("variable")
    arrows = {name: own.to_numpy() for name, own in correlations.iterrows()}
    with (
        rc_context({"font.family": ["DejaVu Sans", *drawing.cjk_fonts()], "font.size": 9}),
        catch_warnings(action="ignore"),
    ):
        canvas = Canvas(figsize=(6.4, 4.6), layout="constrained")
        draw_points(canvas, Points(values(result, "scores"), ["x", "y"], ["x", "y"], arrows=arrows), str)
        axes = canvas.axes[0]
        labels = {" ".join(text.get_text().split()): text for text in axes.texts if text.get_text()}
        boxes = [text.get_window_extent() for text in labels.values()]

    assert set(labels) == set(arrows)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    shafts = [Line(axes.transData.transform([(0, 0), text.xy])) for text in labels.values()]
    assert not any(shaft.intersects_bbox(box) for shaft in shafts for box in boxes)
    # Each tip is at the variable's correlations on axes that end at 1.
    top, right = axes.child_axes
    for name, text in labels.items():
        close(text.xy[0] / axes.get_xbound()[1] * top.get_xbound()[1], arrows[name][0])
    assert list(top.get_xticks()) == list(right.get_yticks()) == [-1, -0.5, 0, 0.5, 1]


@pytest.mark.parametrize("line", ["fa --columns A1:O5", "pca --columns A1:O5", "pca --columns A1:O5 --standardize"])
def test_the_scree_plot_is_the_same_however_k_was_chosen(line):
    def drawn(k):
        cli(f"{line} --missing drop --k {k} --plot scree=s.svg", BFI).ok()
        return Path("s.svg").read_bytes()

    for rule in ("auto", "parallel", "map"):
        assert drawn(rule) == drawn(cli(f"{line} --k {rule} --json", BFI).json()["summary"]["k"])


def test_point_labels_stay_text():
    cli("pca --point-labels y --plot scores=s.svg", written("a.csv", noise(3, 2).assign(y=["<b>", "$x$", ""]))).ok()
    assert {"<b>", "$x$"} <= {element.text for element in ElementTree.parse("s.svg").iter()}
