"""Simulated questionnaires whose number of factors is known."""

from dataclasses import dataclass
from itertools import product

import numpy as np

WEAK, STRONG = (0.35, 0.60), (0.55, 0.80)
SIZES = (150, 400, 2_000)


@dataclass(frozen=True)
class Design:
    factors: int
    variables_each: int
    loadings: tuple[float, float]
    correlation: float
    n: int
    # How many minor factors share 10% of the unique variance.
    minor: int
    cross_loadings: bool = False
    reversed_items: bool = False
    # Every variable loads on every factor.
    dense: bool = False

    def sample(self, seed):
        random = np.random.default_rng(
            [seed, *(round(100 * number) for number in np.hstack(list(vars(self).values())))]
        )
        k = max(self.factors, 1)
        p, rows = k * self.variables_each, np.arange(k * self.variables_each)
        pattern = np.zeros((p, k))
        pattern[rows, rows // self.variables_each] = random.uniform(*self.loadings, p) * bool(self.factors)
        if self.cross_loadings:
            firsts = rows[:: self.variables_each]
            pattern[firsts, (np.arange(k) + 1) % k] = 0.3
        if self.reversed_items:
            pattern *= random.choice([-1, 1], (p, 1), p=[0.35, 0.65])
        if self.dense:
            directions = random.standard_normal((p, k))
            pattern = directions * (pattern.sum(axis=1) / np.linalg.norm(directions, axis=1))[:, None]
        common = pattern @ (self.correlation + (1 - self.correlation) * np.eye(k)) @ pattern.T
        if self.minor:
            # After Tucker, Koopman and Linn (1969): each minor factor is weaker than the last.
            minor = random.standard_normal((p, self.minor)) * 0.8 ** np.arange(self.minor)
            minor *= np.sqrt(0.1 * (1 - np.diag(common)).clip(0) / (minor**2).sum(axis=1))[:, None]
            common += minor @ minor.T
        np.fill_diagonal(common, np.maximum(1, np.diag(common) + 0.02))
        return random.standard_normal((self.n, p)) @ np.linalg.cholesky(common).T


@dataclass(frozen=True)
class Instrument:
    """Domains of items that misfit as real ones do. The true k is the number of domains."""

    factors: int
    variables_each: int
    correlation: float
    n: int
    flaw: str

    def sample(self, seed):
        design = (self.factors, self.variables_each, round(100 * self.correlation), self.n)
        random = np.random.default_rng([seed, *design, list(FLAWS).index(self.flaw)])
        k = self.factors
        p = k * self.variables_each
        pattern = np.eye(k)[np.arange(p) // self.variables_each] * random.uniform(0.45, 0.75, (p, 1))
        nuisance = FLAWS[self.flaw](random, p, self.variables_each)
        common = pattern @ (self.correlation + (1 - self.correlation) * np.eye(k)) @ pattern.T + nuisance @ nuisance.T
        np.fill_diagonal(common, 1)
        values = random.standard_normal((self.n, p)) @ np.linalg.cholesky(common).T
        return _skewed_categories(random, values) if self.flaw == "skewed" else values


def _near_duplicates(random, p, each):
    """Return nuisance loadings by which the first two items of each domain ask nearly the same question."""
    return np.eye(p // each)[np.arange(p) // each] * (np.arange(p) % each < 2)[:, None] * random.uniform(0.45, 0.6)


def _facets(random, p, each):
    """Return nuisance loadings by which every four items share a narrow factor."""
    return np.eye(p // 4)[np.arange(p) // 4] * random.uniform(0.2, 0.45, (p, 1))


def _wording(random, p, each):
    """Return the loadings of a method factor that the negatively worded items, every third one, share."""
    return (np.arange(p) % 3 == 0)[:, None] * random.uniform(0.2, 0.4, (p, 1))


def _nothing_shared(random, p, each):
    return np.zeros((p, 0))


def _skewed_categories(random, values):
    """Return the values cut into five categories, with some items near their floor and others near their ceiling."""
    cuts = np.array([-1.2, -0.4, 0.4, 1.2]) + random.uniform(-1.5, 1.5, (values.shape[1], 1))
    return (values[:, :, None] > cuts).sum(axis=2).astype(float)


FLAWS = {"near-duplicates": _near_duplicates, "facets": _facets, "wording": _wording, "skewed": _nothing_shared}


def _flawed(flaw):
    return [Instrument(*values, flaw) for values in product((1, 3, 5), (8, 12), (0.2, 0.5), (300, 2_000))]


def _grid(factors, each, correlations=(0, 0.3, 0.6), minor=(0, 20), **more):
    return [Design(*values, **more) for values in product(factors, each, (WEAK, STRONG), correlations, SIZES, minor)]


GRIDS = {
    "main": _grid((1, 3, 5), (4, 8)),
    "3 a factor": _grid((2, 4), (3,)),
    "cross-loadings": _grid((3, 5), (5,), (0, 0.3), cross_loadings=True),
    "reversed": _grid((2, 6), (6,), (0, 0.5), minor=(0, 3), reversed_items=True),
    "dense": _grid((2, 3, 5), (4, 8), (0,), dense=True),
    "noise": _grid((0,), (6, 12, 24, 40), (0,), minor=(0,)),
    **{flaw: _flawed(flaw) for flaw in FLAWS},
}
