"""The data of each kind of figure. report/figures.py builds them, and writers/figures.py draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dimred_cli.core.arrays import Array
from dimred_cli.core.phrases import Text


@dataclass(frozen=True)
class Scree:
    """A scree plot: eigenvalues in descending order, of which the first `k` are kept."""

    values: Array
    k: int
    # The label of the horizontal axis.
    unit: Text
    # The eigenvalues that noise alone would give.
    noise: Array | None = None
    noise_label: Text = ""


@dataclass(frozen=True)
class Points:
    """A scatter plot of rows on two axes, or on the only one. With arrows it is a biplot."""

    coordinates: Array
    axis_names: Sequence[str]
    axis_labels: Sequence[Text]
    # A footnote, which says for example that the points are a sample.
    note: Text = ""
    target: str = ""
    class_names: Sequence[str] = ()
    # Each row's class is a position in `class_names`, or -1 for no class.
    classes: Array | None = None
    # Each row's value of a continuous target, which is shown on a colour scale in place of classes.
    target_values: Array | None = None
    centroids: Mapping[str, Array] = field(default_factory=dict)
    # The mean position of the rows in each category of a categorical variable, by the name of its indicator.
    categories: Mapping[str, Array] = field(default_factory=dict)
    # Each variable's correlations with the axes, which a biplot draws as an arrow, by the variable's name.
    arrows: Mapping[str, Array] = field(default_factory=dict)
    # The text beside each row's point, if any was asked for.
    names: Sequence[str] = ()
    # The text that a page shows when the pointer rests on a row's point.
    tooltips: Sequence[Text] = ()


@dataclass(frozen=True)
class HeatMap:
    """A heat map of a matrix with named rows and columns. The label names its values."""

    values: Array
    rows: Sequence[str]
    columns: Sequence[str]
    label: Text
    note: Text = ""
    # The label of each row's variable, or "" if it has none. The whole is empty if the data has no labels.
    variable_labels: Sequence[str] = ()
    # Shares run from 0 to 1, and may be NaN. Other values have a sign.
    are_shares: bool = False


@dataclass(frozen=True)
class Lines:
    """A plot of loadings along a spectrum. Each line has a value at each of the ascending positions `x`."""

    x: Array
    lines: Mapping[str, Array]
    x_label: Text
    label: Text
    note: Text = ""


@dataclass(frozen=True)
class OutlierMap:
    """A plot of each row's distance within a PCA model (`t2`) against its distance from the model (`q`)."""

    t2: Array
    q: Array
    t2_limit: float
    q_limit: float
    names: Sequence[Text]
    note: Text = ""


@dataclass(frozen=True)
class Projection:
    """A plot of rows, their reconstructions and the principal axes, in the plane of two variables."""

    points: Array
    reconstructions: Array
    centre: Array
    # The analysis divided each of the two variables by this.
    scale: Array
    # Each principal axis is one standard deviation long.
    axes: Mapping[str, Array]
    axis_labels: Sequence[Text]
    reconstruction_label: Text
    note: Text = ""


@dataclass(frozen=True)
class Curve:
    """One panel of `Curves`, which shows a rule's criterion at each k."""

    title: Text
    # Each line has its values at k = 1, 2...
    lines: Mapping[Text, Array]
    # This is the k that the rule chose.
    chosen: int | None
    # The first line may rise so steeply with k that the axis must be cut for its minimum to show.
    rises_steeply: bool = False


@dataclass(frozen=True)
class Curves:
    """The criteria of the rules for k, side by side."""

    panels: Sequence[Curve]


Figure = Scree | Points | HeatMap | Lines | OutlierMap | Projection | Curves
