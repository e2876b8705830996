"""What each figure shows, apart from how it is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dimred_cli.core.arrays import Array


@dataclass(frozen=True)
class Scree:
    """Eigenvalues in order, of which the first `k` are kept."""

    values: Array
    k: int
    noise: Array | None = None
    noise_label: str = ""
    label: str = "Eigenvalue"
    unit: str = "Component"


@dataclass(frozen=True)
class Points:
    """Rows on two axes, or on the only one."""

    coordinates: Array
    axis_labels: Sequence[str]
    # It says so when the points are a sample.
    note: str = ""
    target: str = ""
    class_names: Sequence[str] = ()
    # Each row's class is a position in `class_names`, or -1 for no class.
    classes: Array | None = None
    # A target that is a quantity shades the rows instead.
    shades: Array | None = None
    centroids: Mapping[str, Array] = field(default_factory=dict)
    # A biplot has an arrow for each variable.
    arrows: Mapping[str, Array] = field(default_factory=dict)
    # The text beside each row's point, if any was asked for.
    names: Sequence[str] = ()


@dataclass(frozen=True)
class HeatMap:
    """A matrix with named rows and columns. The label names its values."""

    values: Array
    rows: Sequence[str]
    columns: Sequence[str]
    label: str
    note: str = ""
    # What each row's variable means. It is empty if no row has any.
    variable_labels: Sequence[str] = ()
    # Shares run from 0 to 1, and may be NaN. Other values have a sign.
    are_shares: bool = False


@dataclass(frozen=True)
class Lines:
    """Loadings along a spectrum. Each line has a value for each of the ascending `places`."""

    places: Array
    lines: Mapping[str, Array]
    place_label: str
    label: str
    note: str = ""


@dataclass(frozen=True)
class OutlierMap:
    """Each row's distance within the model (`t2`) and from it (`q`)."""

    t2: Array
    q: Array
    t2_limit: float
    q_limit: float
    names: Sequence[str]
    note: str = ""


@dataclass(frozen=True)
class Projection:
    """Rows and their reconstructions in the plane of two variables."""

    points: Array
    rebuilt: Array
    centre: Array
    # Each variable was divided by this.
    scale: Array
    # Each principal axis is one standard deviation long.
    axes: Mapping[str, Array]
    axis_labels: Sequence[str]
    rebuilt_label: str
    note: str = ""


@dataclass(frozen=True)
class Curve:
    """One panel, which shows what a rule looked at."""

    title: str
    # Each line has its values at k = 1, 2...
    lines: Mapping[str, Array]
    # This is the k that `rule` chose.
    chosen: int | None
    rule: str
    # The first line may rise so steeply with k that the axis must be cut for its minimum to show.
    soars: bool = False


@dataclass(frozen=True)
class Curves:
    panels: Sequence[Curve]


Figure = Scree | Points | HeatMap | Lines | OutlierMap | Projection | Curves
