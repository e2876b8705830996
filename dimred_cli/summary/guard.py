"""The moments at which summarising asks whether it may go on."""


class Guard:
    """This one allows everything. The plan's budget raises where a limit or the memory would be passed."""

    def must_forgo_products(self, variables: int, rows: int) -> bool:
        """Whether to keep only variances, since there is no room for more and the fit can do without."""
        return False

    def gains_without_products(self, variables: int, rows: int) -> bool:
        """Whether to keep only variances, since that is the quicker way to all that is wanted."""
        return False

    def room_for_rows(self, variables: int) -> float:
        """How many values may then be held, to spare reading them again."""
        return 0

    def before_reading(self, variables: int, expected_rows: int) -> None:
        """`expected_rows` errs on the low side, and is 0 for a pipe."""

    def while_reading(self, variables: int, rows: int, fitted_rows: int) -> None:
        """After each run of pieces in the first pass."""

    def while_keeping_patterns(self, values: int) -> None:
        """Likewise, with the count of numbers that the patterns of gaps hold so far."""

    def while_grouping(self, groups: int, variables: int, rows: int) -> None:
        """Before a block's groups are summed, which may be on a worker, and after each run."""

    def before_later_passes(self, variables: int, rows: int) -> None:
        """Once the variables are settled."""

    def before_crosstabs(self, side: int) -> None:
        """`side` is that of the square matrix of all the items' categories."""
