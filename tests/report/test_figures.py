"""What goes into each figure."""

import numpy as np
import pytest
from support import IRIS, cli, close, noise, sample, written

from dimred_cli.core.figures import Lines
from dimred_cli.report.figures import loadings_figure
from dimred_cli.writers import figures as drawing


def figure_of(line, path, monkeypatch, kind="scores"):
    figures = []
    monkeypatch.setattr(drawing, "draw_figure", lambda figure, *rest: figures.append(figure) or b"drawn")
    cli(f"{line} --plot {kind}=f.png", path).ok()
    return figures[0]


@pytest.mark.parametrize(("flags", "axes"), [("--k 1", [0, 1]), ("--k 2 --axes 4,2", [3, 1])])
def test_components_that_were_not_kept_can_be_shown(flags, axes, monkeypatch):
    figure = figure_of(f"pca {flags}", IRIS, monkeypatch, "biplot")
    data = sample("iris")
    left, singular, _ = np.linalg.svd(data - data.mean(), full_matrices=False)
    close(np.abs(figure.coordinates), np.abs(left * singular)[:, axes])
    close(figure.arrows[data.columns[0]], np.corrcoef(data.iloc[:, 0], figure.coordinates.T)[0, 1:])
    assert ["not kept" in str(label) for label in figure.axis_labels] == [axis == max(axes) for axis in axes]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--axes 1,5 --plot scores=-", "among 1 to 4"),
        ("--axes 2,2 --plot scores=-", "two different"),
        ("--axes 1,2", "Add --plot"),
        ("--point-labels specis --plot scores=s.svg", "Did you mean"),
    ],
)
def test_faulty_axes_and_point_labels_are_refused(flags, words):
    outcome = cli(f"pca {flags}", IRIS)
    assert outcome.code == 2 and words in outcome.err


def test_a_numeric_target_is_a_scale_unless_it_is_categorical(monkeypatch):
    path = written("a.csv", noise(40, 3).assign(y=np.arange(40) % 20 * 3))
    close(figure_of("pca --target y", path, monkeypatch).target_values, np.arange(40) % 20 * 3)
    assert len(figure_of("pca --target y --categorical y", path, monkeypatch).class_names) == 20


@pytest.mark.parametrize(
    ("names", "is_spectrum"),
    [
        ([f"{at} nm" for at in range(900, 930, 2)], True),
        ([str(at) for at in range(1552, 1100, -2)], True),
        ([str(at) for at in range(1, 121)], False),
        ([str(at) for at in range(101, 121)], False),
        ([*(f"{at} nm" for at in range(900, 930, 2)), "octane"], False),
    ],
)
def test_only_wavelengths_are_drawn_as_lines(names, is_spectrum):
    figure = loadings_figure(noise(len(names), 1).to_numpy(), names, ["PC1"], "Loading")
    assert isinstance(figure, Lines) == is_spectrum


def test_a_projection_nests_its_transforms(monkeypatch):
    line = "pca --k 1 --columns sepal* --transform cpm,log1p"
    labels = figure_of(line, IRIS, monkeypatch, "projection").axis_labels
    assert sorted(labels) == ["log1p(cpm(sepal_length))", "log1p(cpm(sepal_width))"]


@pytest.mark.parametrize(
    ("names", "are_ratings", "is_drawn_as_lines"),
    [
        ([f"x_{at:03}" for at in range(1, 21)], False, True),
        ([f"V{at}" for at in range(2, 122, 2) if at != 40], False, True),
        ([f"q{at}" for at in range(1, 121)], True, False),
        ([f"q{at:02}" for at in range(1, 41)], False, False),
        ([f"gene{at**2}" for at in range(100)], False, False),
    ],
)
def test_evenly_numbered_channels_are_drawn_as_lines(names, are_ratings, is_drawn_as_lines):
    figure = loadings_figure(noise(len(names), 2).to_numpy(), names, ["a", "b"], "", are_ratings)
    assert isinstance(figure, Lines) == is_drawn_as_lines
