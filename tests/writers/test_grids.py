from dimred_cli.core.document import Grid, Styled
from dimred_cli.writers.terminal import TerminalStyle
from dimred_cli.writers.text import grid_lines


def lines_of(grid, room):
    return [line.rstrip() for line in grid_lines(grid, 2, TerminalStyle(unicode=False), room)]


def test_columns_that_do_not_fit_continue_below():
    grid = Grid(["name", "a", "b"], [["x", 0.5, Styled(0.25, "percent")]])
    assert lines_of(grid, 12) == [
        "name     a",
        "----  ----",
        "x     0.50",
        "",
        "name      b",
        "----  -----",
        "x     25.0%",
    ]


def test_prose_wraps_within_its_column():
    grid = Grid(["k", "why"], [[3, "one two three"]], prose=True)
    assert lines_of(grid, 10) == ["k  why", "-  -------", "3  one two", "   three"]
