"""Modes, and the entropies that have no closed form."""

import numpy as np
from numpy import nan
from numpy.testing import assert_allclose
from scipy import special, stats

from tests.distributions.families import run
from vernal import distributions as dist


def test_a_mode_has_the_highest_density_on_a_grid():
    line, counts = np.linspace(-4, 12, 1601, dtype=np.float32), np.arange(30)
    continuous = [
        *(family(1.5, 2.0) for family in (dist.Cauchy, dist.Laplace, dist.Logistic, dist.Gumbel)),
        *(family(3.0, 2.0) for family in (dist.Gamma, dist.InverseGamma, dist.Weibull, dist.Beta)),
        *(f(2.0) for f in (dist.Exponential, dist.HalfNormal, dist.HalfCauchy, dist.Chi2)),
        dist.LogNormal(1.0, 0.5),
        dist.TruncatedNormal(5.0, 1.0, 0.0, 2.0),
    ]
    discrete = [
        dist.Bernoulli(probs=0.6),
        dist.Binomial(9, probs=0.68),
        dist.Poisson(4.7),
        dist.Geometric(probs=0.1),
        dist.NegativeBinomial(3.5, probs=0.7),
    ]
    grids = [line] * len(continuous) + [counts] * len(discrete)
    pairs = list(zip(continuous + discrete, grids, strict=True))
    found = run(lambda: [(d.mode(), d.log_prob(grid).argmax()) for d, grid in pairs])
    for (d, grid), (mode, highest) in zip(pairs, found, strict=True):
        assert abs(mode - grid[highest]) <= 0.011, d


def test_modes_on_a_boundary_or_without_a_single_value():
    beta = dist.Beta([0.5, 1, 1, 0.5, 0.5, 3], [0.5, 1, 0.5, 1, 3, 1])
    assert_allclose(beta.mode(), [nan, nan, 1, 0, 0, 1])
    assert_allclose(dist.Dirichlet([[2, 1, 4], [0.5, 2, 2]]).mode(), [[0.25, 0, 0.75], [nan] * 3])


def test_entropies_of_counts_match_the_full_sum_at_every_width():
    rates = np.float32([0, 1e-6, 0.3, 63, 65, 5000, 9999, 10001, 3e5])
    trials, chances = (
        np.int32([0, 5, 5, 300, 10**5, 10**5]),
        np.float32([0.3, 0, 1, 0.5, 1e-5, 0.4]),
    )
    found = run(
        lambda: [dist.Poisson(rates).entropy(), dist.Binomial(trials, probs=chances).entropy()]
    )
    k = np.arange(400_000)[:, None]
    masses = [
        stats.poisson.pmf(k, rates.astype(float)),
        stats.binom.pmf(k, trials, chances.astype(float)),
    ]
    for entropy, mass in zip(found, masses, strict=True):
        assert_allclose(entropy, special.entr(mass).sum(0), rtol=1e-5)
