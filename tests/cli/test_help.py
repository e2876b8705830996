import re

import pytest
from support import ROOT, cli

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


@pytest.mark.parametrize("name", COMMANDS)
def test_short_help_has_the_flags_that_the_guides_use(name):
    guides = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md")).replace("\\\n", "")
    examples = re.findall(rf"^\t?dimred {name} (.*)", guides, re.MULTILINE)
    used = set(re.findall(r"--[a-z-]+", " ".join(examples)))
    assert examples and used <= set(re.findall(r"--[a-z-]+", cli(f"{name} -h").ok().out))


@pytest.mark.parametrize(("name", "flag"), [("fa", "--transpose"), ("lda", "--levels"), ("pca", "--scheduler")])
def test_long_help_ends_with_the_flags_that_are_seldom_needed(name, flag):
    seldom = listed(cli(f"{name} --help").ok().out.split("\n\n")[-1])
    assert flag in seldom
    assert not any(f"{own} " in cli(f"{name} -h").out for own in seldom)
