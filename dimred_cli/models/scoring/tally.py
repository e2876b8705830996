"""What a pass over scored rows adds up, besides writing them."""

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.models.pca import PcaModel
from dimred_cli.models.scoring.associations import Associations
from dimred_cli.models.scoring.classifier import Classified
from dimred_cli.models.scoring.sample import Sample
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.passes import merged_if_present
from dimred_cli.sources.blocks import Block
from dimred_cli.stats.moments.profile import Profile
from dimred_cli.stats.spectrum.drift import Watched


@frozen
class Flagged:
    count: int
    # The first outlier, in the variable that adds most to its distance.
    first: Cell | None

    @classmethod
    def of(cls, model: PcaModel, block: Block, values: Array, scores: Array) -> "Flagged":
        found = model.distances(values, scores)
        if not found.flagged.any():
            return cls(0, None)
        row = int(found.flagged.argmax())
        return cls(int(found.flagged.sum()), Cell(block.place, row, model.variables[found.contributors[row]]))

    def __add__(self, other: "Flagged") -> "Flagged":
        return Flagged(self.count + other.count, self.first or other.first)


@frozen
class Tally:
    rows: int
    scored: int
    # The gaps in each variable.
    missing: Array
    # Those of the first block that had any.
    notices: tuple[Notice, ...]
    # Each of these is there only if it was asked for.
    outliers: Flagged | None
    classified: Classified | None
    sample: Sample | None
    profile: Profile | None
    associations: Associations | None = None
    watched: Watched | None = None
    # The rows that --where dropped, which only the whole pass knows.
    filtered_out: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.scored + other.scored,
            self.missing + other.missing,
            self.notices or other.notices,
            merged_if_present(self.outliers, other.outliers),
            merged_if_present(self.classified, other.classified),
            merged_if_present(self.sample, other.sample),
            merged_if_present(self.profile, other.profile),
            merged_if_present(self.associations, other.associations),
            merged_if_present(self.watched, other.watched),
        )
