"""Samplers of counts, through the families, from rare events to the end of int32."""

import jax
import numpy as np
import pytest
from scipy import stats

from vernal import distributions as dist
from vernal.random import counts

DRAWS = 20_000
RATES = np.float32([1e-3, 0.5, 1, 1.7, 6, 40, 1e3, 1e7, 1e9])
TRIALS = np.int32([1, 2, 5, 30, 30, 1000, 10**7, 10**7, 2 * 10**9])
CHANCES = np.float32([0.3, 0.5, 0.9, 0.02, 0.5, 0.999, 1e-7, 0.3, 0.75])


def assert_fits(draws, reference):
    """Spread over its step of the cdf, each draw is uniform."""
    jitter = np.random.default_rng(0).random(draws.shape)
    levels = reference.cdf(draws - 1) + jitter * reference.pmf(draws)
    assert stats.kstest(levels, "uniform", axis=0).pvalue.min() > 1e-4


def test_poisson_draws_fit_at_every_rate(key):
    draws = np.asarray(dist.Poisson(RATES).sample(key, DRAWS))
    assert_fits(draws, stats.poisson(RATES.astype(float)))
    np.testing.assert_allclose(draws[:, -2:].var(0) / RATES[-2:], 1, atol=0.04)
    assert 0.48 < (draws[:, -1] % 2).mean() < 0.52


def test_binomial_draws_fit_at_every_size(key):
    draws = np.asarray(dist.Binomial(TRIALS, probs=CHANCES).sample(key, DRAWS))
    assert_fits(draws, stats.binom(TRIALS, CHANCES.astype(float)))


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_hat_of_the_rejection_sampler_covers_the_mass(family):
    """A point (u, v) under the mass has |v| <= width; both ends of each step must meet that."""
    means, k = np.geomspace(1e-6, 400, 300)[:, None], np.arange(600)
    for n in [np.inf] if family == "poisson" else [1, 2, 3, 5, 10, 30, 800]:
        mean = np.minimum(means, n / 2)
        mass = stats.poisson.pmf(k, mean) if n == np.inf else stats.binom.pmf(k, n, mean / n)
        reach = (abs(k - mean) + 0.5) * np.sqrt(mass / mass.max(1, keepdims=True))
        assert (reach <= counts.hat_width(mean * (1 - mean / n)) * (1 + 1e-6)).all()


def test_certain_and_impossible_counts(key):
    assert dist.Poisson([0, 3e9]).sample(key).tolist() == [0, -1]
    assert dist.Binomial([0, 9, 9], probs=[0.5, 0, 1]).sample(key).tolist() == [0, 0, 9]
    draws = dist.Multinomial(9, logits=[0, -np.inf, 1, -np.inf]).sample(key, 200)
    assert (draws.sum(1) == 9).all()
    assert (draws[:, 1::2] == 0).all()


def test_an_invalid_traced_count_returns_at_once(key):
    assert jax.jit(lambda n: dist.Binomial(n, probs=0.5).sample(key))(np.nan) == -1


def test_a_rare_outcome_of_either_kind_does_not_happen(key):
    """With 23 random bits, each would come up about four times."""
    draws = jax.jit(lambda: dist.Bernoulli(logits=[-28.0, 28.0]).sample(key, 2**25).sum(0))()
    assert draws.tolist() == [0, 2**25]
