"""What each figure shows, apart from how it is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dimred_cli.core.arrays import Array


@dataclass(frozen=True)
class Scree:
    values: Array
    k: int
    noise: Array | None = None
    noise_label: str = ""
    label: str = "Eigenvalue"
    unit: str = "Component"


@dataclass(frozen=True)
class Points:
    """Rows on the first two axes, or on the only one."""

    coordinates: Array
    axis_labels: Sequence[str]
    # Says so when the points are a sample.
    note: str = ""
    target: str = ""
    class_names: Sequence[str] = ()
    # Positions in `class_names`, with -1 for no class.
    classes: Array | None = None
    # A target that is a quantity.
    shades: Array | None = None
    centroids: Mapping[str, Array] = field(default_factory=dict)
    # A biplot's variables.
    arrows: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class HeatMap:
    values: Array
    rows: Sequence[str]
    columns: Sequence[str]
    label: str
    note: str = ""


@dataclass(frozen=True)
class OutlierMap:
    t2: Array
    q: Array
    t2_limit: float
    q_limit: float
    names: Sequence[str]
    note: str = ""


@dataclass(frozen=True)
class Projection:
    """The plane of two variables."""

    points: Array
    rebuilt: Array
    centre: Array
    # What each variable was divided by.
    scale: Array
    # One standard deviation along each principal axis.
    axes: Mapping[str, Array]
    axis_labels: Sequence[str]
    rebuilt_label: str
    note: str = ""


@dataclass(frozen=True)
class Curve:
    title: str
    # Each line's values at k = 1, 2...
    lines: Mapping[str, Array]
    chosen: int | None
    # The rule that chose.
    rule: str


Figure = Scree | Points | HeatMap | OutlierMap | Projection | Sequence[Curve]
