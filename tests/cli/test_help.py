import re

import pytest
from support import cli

from dimred_cli.cli.outputs import flags_of
from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.core.flags import flag_name


def listed(text):
    return re.findall(r"^  (--[\w/-]+)", text, re.MULTILINE)


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_short_help_fits_a_screen_and_points_to_the_rest(name):
    lines = cli(f"{name} -h").ok().out.splitlines()
    # The prompt takes the last of the 24 lines.
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert "Examples:" in lines and "--help" in lines[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_long_help_lists_every_flag_once(name):
    text = cli(f"{name} --help").ok().out
    flags = [declared.flag.spelling or flag_name(declared.field) for declared in flags_of(COMMANDS[name])]
    assert sorted(listed(text)) == sorted([*flags, "--table", *(["--plot"] if "--plot" in flags else [])])
    assert max(map(len, text.splitlines())) <= 80


def test_an_unknown_flag_points_to_the_help_that_lists_them_all():
    cli("pca --nonsense").fails(2, "--help")
