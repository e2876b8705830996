"""How often the rows are read, and when a pipe must be copied."""

from support import noise, shell, written


def test_a_pipe_whose_variables_all_vary_needs_no_room_for_a_copy():
    written("a.csv", noise(ROWS, 8).round(3))
    assert shell("ulimit -f 100; cat a.csv | dimred pca --k 1 --json").json()["summary"]["n"] == ROWS
