"""Each fit by itself: a summary and settings in, a frozen value out."""

import pickle
from dataclasses import FrozenInstanceError

import pytest
from route import dataset_of, options_of
from support import *

from dimred_cli.methods.fa import fit_fa
from dimred_cli.methods.lda import fit_lda
from dimred_cli.methods.pca import fit_pca
from dimred_cli.methods.select_k import fit_select_k


def test_one_summary_serves_every_fit():
    matrix = dataset_of(sample("holzinger"), standardize=True).matrix
    close(fit_pca(matrix, options_of(k=2)).spectrum.values, np.linalg.eigvalsh(sample("holzinger").corr())[::-1])
    fa = fit_fa(matrix, options_of("fa", k=3))
    close(fa.factors.uniquenesses, R["factanal"]["holzinger"]["uniquenesses"], 1e-5)
    assert fit_select_k(matrix, options_of("select-k", rule="kaiser")).k == 3


def test_a_fit_returns_its_notices_and_prints_nothing(capsys):
    fit = fit_pca(dataset_of(sample("wine")).matrix, options_of(k=2))
    assert [warning.code for warning in fit.warnings] == ["scale-dominates"] and capsys.readouterr() == ("", "")


def test_a_fit_is_frozen_and_pickles():
    data = dataset_of(read(IRIS), "lda", target="species")
    fit = fit_lda(data, data.options)
    close(pickle.loads(pickle.dumps(fit)).discriminant.eigenvalues, [32.1919, 0.2854], 1e-4)
    with pytest.raises(FrozenInstanceError):
        fit.model = None


def test_a_failure_of_the_mathematics_gets_its_remedy():
    cli("fa --k 3 --score-method mean --cutoff 0.8", HOLZINGER).fails(1, "no mean score", "--cutoff")
    cli("pca --k all", written("a.csv", sample("iris") * [1e30, 1e30, 1, 1])).fails(1, "rounding", "--standardize")
