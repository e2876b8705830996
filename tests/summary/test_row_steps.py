import numpy as np
import pandas as pd
import pytest
from support import BFI, cli, close, read, sample, values, written

import dimred_cli as dimred
from dimred_cli.estimators import PCA

ITEMS = sample("bfi")[:500]
NEGATIVE = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]


def by_hand(table, names=NEGATIVE, total=7):
    return table.assign(**{name: total - table[name] for name in names})


@pytest.mark.parametrize("options", [{}, {"range": "1:6"}, {"transform": "log"}, {"missing": "half-min"}])
def test_reversing_comes_before_anything_else(options):
    items = read(BFI).loc[:499, "A1":"O5"]
    found = dimred.fa(items, k=5, reverse=NEGATIVE, **options)
    expected = dimred.fa(by_hand(items), k=5, **options)
    for table in ("loadings", "scores", "descriptives"):
        close(values(found, table), values(expected, table), 1e-6)
    found.model.save("m.json")
    close(values(dimred.load("m.json").apply(items[:3]), "scores"), values(found, "scores")[:3])


def test_no_other_item_is_then_reversed():
    agreeable = ITEMS.loc[:, "A1":"A5"]
    result = dimred.fa(agreeable, k=1, reverse="A2", score_method="mean")
    answers = by_hand(agreeable, ["A2"])
    assert not result.tables["groups"]["reversed"].any() and (values(result, "score-weights") > 0).all()
    close(values(result, "scale-scores")[:, 0], answers.mean(axis=1))
    assert "Opposed to the rest of its scale" in str(result)


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ([(2, 4), (1, 5), (1, 5), (1, 5), (18, 80)], (1, 5)),
        ([(1, 4), (1, 4), (1, 4), (1, 5), (1, 5), (1, 5), (1, 5)], (1, 5)),
        ([(1, 5)] * 3 + [(1, 7)] * 6, (1, 5)),
        ([(1, 5)] * 4 + [(1, 6), (0, 10)], (1, 5)),
        ([(0, 1), (1, 5), (1, 5), (1, 5)], (0, 1)),
        ([(18, 80), (1, 5), (1, 5)], (18, 80)),
    ],
)
def test_the_range_is_that_of_the_items_scale(ranges, expected):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {f"q{at}": random.permutation(np.resize(np.arange(a, b + 1), 80)) for at, (a, b) in enumerate(ranges)}
    )
    result = dimred.pca(table, k=1, reverse="q0")
    close(result.tables["descriptives"]["mean"][0], sum(expected) - table["q0"].mean())
    assert f"for answers from {expected[0]} to {expected[1]}: q0" in " ".join(str(result).split())


def test_levels_give_the_range_and_a_reconstruction_is_of_the_files_values():
    words = np.array(["", "never", "seldom", "often", "always", "unused"])
    answers = ITEMS.iloc[:, :3].clip(upper=4).astype(int)
    result = dimred.pca(answers.map(words.__getitem__), levels=",".join(words[1:]), reverse="A1", k=3)
    close(result.tables["descriptives"]["mean"][0], 6 - answers["A1"].mean())
    close(values(result, "reconstruction"), answers)


def test_a_range_is_checked_on_the_reversed_items_and_a_code_is_named_as_written():
    table = ITEMS.assign(age=np.resize(np.arange(20, 70), 500))
    cli("pca --reverse A1 --range 1:6", written("a.csv", table)).ok()
    table.iloc[5, 0] = 99
    cli("pca --reverse A1 --range 1:6", written("a.csv", table)).fails(1, "line 7", "99 is outside")
    assert "--na 99" in cli("pca --reverse A1 --exclude age a.csv").err


def test_summaries_must_agree_on_the_range():
    low = ITEMS[:250].clip(upper=4)
    cli("summarize --reverse A1 --save low.dimred", written("low.csv", low)).ok()
    cli("summarize --reverse A1 --save all.dimred", written("all.csv", ITEMS[250:])).ok()
    cli("pca low.dimred all.dimred").fails(1, "from 1 to 4", "--range")
    cli("pca all.dimred --reverse A2").fails(2, "dimred summarize")
    cli("summarize low.csv --reverse A1 --range 1:6 --save low.dimred").ok()
    expected = by_hand(pd.concat([low, ITEMS[250:]]), ["A1"]).cov()
    for inputs in ("low.dimred all.dimred", "all.dimred low.csv"):
        close(cli(f"pca {inputs} --table covariance").table().iloc[:, 1:], expected)


def test_batches_need_the_range():
    with pytest.raises(ValueError, match="range="):
        PCA(2, reverse="A1").partial_fit(ITEMS)
    batched = PCA(2, reverse=[0], range=(1, 6)).partial_fit(ITEMS[:2]).partial_fit(ITEMS[2:])
    close(batched.transform(ITEMS), PCA(2).fit_transform(by_hand(ITEMS, ["A1"])))


def test_an_item_cannot_be_reversed_twice():
    keys = written("keys.csv", "variable,factor,reversed\nA1,A,true\nA2,A,false\nA3,A,false\n")
    cli(f"fa {BFI} --columns A1:A5 --k 1 --reverse A1 --scales {keys}").fails(2, "'A1'", "Leave out --reverse")


def test_a_declared_range_holds_for_later_rows():
    cli("pca --reverse A1 --range 1:6 --k 1 --save m.json", written("a.csv", ITEMS)).ok()
    cli("summarize a.csv --reverse A1 --range 1:6 --save s.dimred").ok()
    written("new.csv", ITEMS[:9].assign(A1=9))
    for line in ("apply m.json new.csv", "pca s.dimred new.csv"):
        cli(line).fails(1, "9 is outside --range 1:6")


def test_a_reversed_column_may_be_empty_in_one_summary():
    parts = [ITEMS[:200].assign(A1=np.nan), ITEMS[200:]]
    for number, part in enumerate(parts):
        cli(f"summarize --reverse A1 --missing mean --save {number}.dimred", written("a.csv", part)).ok()
    cli("pca 0.dimred 1.dimred --k 1 --save m.json").ok()
    expected = dimred.pca(by_hand(pd.concat(parts), ["A1"]), missing="mean", k=1)
    close(values(dimred.load("m.json").apply(pd.concat(parts)), "scores"), values(expected, "scores"))
