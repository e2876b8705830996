"""select-k: every rule's answer for one data set."""

import numpy as np
import pytest
from route import dataset_of, options_of
from support import EXACT, HOLZINGER, WINE, R, cli, close, read, sample, written

from dimred_cli.core.options import FA_RULES, PCA_RULES
from dimred_cli.methods.fa import fit_fa
from dimred_cli.methods.pca import fit_pca
from dimred_cli.methods.select_k import fit_select_k


@pytest.mark.parametrize(("command", "rules"), [("pca", PCA_RULES), ("fa", FA_RULES)])
def test_a_rule_gives_the_same_k_everywhere(command, rules):
    flags = "--standardize --target school"
    table = cli(f"select-k --for {command} {flags} --table rules", HOLZINGER).table().set_index("rule")
    for rule in rules:
        k = table["k"][rule]
        assert cli(f"select-k --for {command} {flags} --rule {rule}", HOLZINGER).ok().out == f"{k}\n"
        assert cli(f"{command} {flags} --k {rule} --json", HOLZINGER).json()["summary"]["k"] == max(k, 1)


def test_rules_that_cannot_apply_give_reasons_while_the_rest_answer():
    path = written("a.csv", read(EXACT).eval("twin = v1"))
    table = cli("select-k --for fa --table rules", path).table().set_index("rule")
    assert np.isnan(table["k"]["bic"]) and "singular" in table["reason"]["bic"] and table["k"]["parallel"] == 2
    cli("select-k --for fa --rule bic", path).fails(1, "singular")
    assert "rules disagree" in cli("select-k --standardize", WINE).ok().out


def test_one_summary_serves_every_fit():
    matrix = dataset_of(sample("holzinger"), standardize=True).matrix
    close(fit_pca(matrix, options_of(k=2)).spectrum.values, np.linalg.eigvalsh(sample("holzinger").corr())[::-1])
    fa = fit_fa(matrix, options_of("fa", k=3))
    close(fa.factors.uniquenesses, R["factanal"]["holzinger"]["uniquenesses"], 1e-5)
    assert fit_select_k(matrix, options_of("select-k", rule="kaiser")).k == 3
