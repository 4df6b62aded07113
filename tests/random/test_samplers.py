"""What the samplers must do besides following their distributions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import vernal as vn
from tests.distributions.families import run
from vernal import distributions as dist
from vernal import random
from vernal.special.gamma_transport import log_quantile_slope
from vernal.special.logs import Positive

SHAPES = np.geomspace(0.3, 30, 40, dtype=np.float32)


def rejection_samplers(key, t):
    return dist.Gamma(t).sample(key), dist.Poisson(6 * t).sample(key)


@pytest.mark.exhaustive
def test_a_map_over_keys_equals_a_loop_whatever_else_is_mapped(key):
    keys, shapes = jax.random.split(key, 3), np.stack([SHAPES, 2 * SHAPES])
    over_shapes = jax.vmap(rejection_samplers, (None, 0))
    mapped = run(jax.vmap(over_shapes, (0, None)), keys, shapes)
    one = jax.jit(rejection_samplers)
    for i, j in np.ndindex(3, 2):
        for found, wanted in zip(mapped, one(keys[i], shapes[j]), strict=True):
            assert_allclose(found[i, j], wanted, rtol=1e-5)


@pytest.mark.exhaustive
def test_neither_elements_nor_split_keys_are_correlated(key):
    def draw(keys):
        return jax.vmap(lambda key: rejection_samplers(key, jnp.ones(64)))(keys)

    for draws in run(draw, jax.random.split(key, 4000)):
        levels = stats.zscore(stats.rankdata(draws, axis=None).reshape(draws.shape), None)
        assert_allclose(np.corrcoef(levels.T), np.eye(64), atol=5 / 4000**0.5)
        assert abs(np.mean(levels[1:] * levels[:-1])) < 4 / levels.size**0.5


@pytest.mark.parametrize("implementation", ["rbg", "legacy"])
def test_any_kind_of_key_serves(implementation):
    key = jax.random.PRNGKey(0) if implementation == "legacy" else jax.random.key(0, impl="rbg")
    assert stats.kstest(dist.Normal().sample(key, 2000), "norm").pvalue > 1e-3


@pytest.mark.exhaustive
def test_invalid_parameters_end_at_once(key):
    def draw(bad):
        families = dist.Gamma(bad), dist.Poisson(bad), dist.Binomial(bad, probs=0.5)
        unguarded = random.gamma(key, bad, bad.shape), random.poisson(key, bad, bad.shape)
        return [d.sample(key) for d in families], unguarded

    guarded, (_, counts) = run(draw, np.float32([nan, inf, -inf, -3]))
    assert_array_equal([*guarded, counts], [[nan] * 4] + [[-1] * 4] * 3)


@pytest.mark.exhaustive
def test_certain_counts_and_labels_that_are_ruled_out(key):
    def draw(zero):
        logits = jnp.array([-inf, 0, -inf, 1, -inf]) + zero
        return [
            dist.Binomial([0, 9, 2**31 - 1], probs=jnp.array([0.5, zero, 1])).sample(key),
            dist.Multinomial(9, logits=logits).sample(key, 200),
            dist.Categorical(logits=logits).sample(key, 5000),
        ]

    certain, tallies, labels = run(draw, 0.0)
    assert certain.tolist() == [0, 0, 2**31 - 1]
    assert (tallies[:, 1] + tallies[:, 3] == 9).all()
    assert (tallies[:, ::2] == 0).all()
    assert set(labels) == {1, 3}


@pytest.mark.exhaustive
def test_large_counts_have_their_variance_and_their_last_digits(key):
    rates = np.float32([1e7, 2e9])
    draws = np.asarray(dist.Poisson(rates).sample(key, 20_000))
    assert_allclose(draws.var(0) / rates, 1, atol=0.04)
    assert stats.chisquare(np.bincount(draws[:, 1] % 256)).pvalue > 1e-3


@pytest.mark.exhaustive
def test_a_count_past_int32_is_refused(key):
    censored = dist.Censored(dist.Poisson(3e9), low=2)
    with pytest.raises(ValueError, match="Censored: a count is past 2,147,483,647"):
        censored.sample(key)
    with vn.checks(), pytest.raises(Exception, match="Binomial: a count is past"):
        run(lambda n: dist.Binomial(n, probs=0.5).sample(key), 3e9)
    assert run(lambda d: d.sample(key), censored) == -1


@pytest.mark.exhaustive
def test_a_rare_outcome_of_either_kind_does_not_happen(key):
    """With 23 random bits, each would come up about a dozen times."""
    d = dist.Bernoulli(logits=[-27.6, 27.6])

    def successes(keys):
        return jax.lax.map(lambda key: d.sample(key, 10**6).sum(0), keys).sum(0)

    optimised = jax.jit(successes, compiler_options={"xla_backend_optimization_level": 2})
    assert optimised(jax.random.split(key, 100)).tolist() == [0, 10**8]


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 4e-6), (np.float64, 1e-7)])
def test_the_gamma_gradient_is_the_slope_of_the_quantile(dtype, tolerance):
    a = np.append(np.geomspace(0.05, 1e6, 60), [1, 1.4, 5.999, 6]).astype(np.float32).astype(float)
    tails = np.geomspace(1e-10, 0.5, 30)[:, None]
    x = np.vstack([special.gammaincinv(a, tails), special.gammainccinv(a, tails)])

    def log_quantile(a):
        return np.log([*special.gammaincinv(a, tails), *special.gammainccinv(a, tails)])

    changes = [log_quantile(a * (1 + h)) - log_quantile(a * (1 - h)) for h in (1e-3, 2e-3)]
    wanted = (8 * changes[0] - changes[1]) / (12e-3 * a)
    with jax.enable_x64(dtype is np.float64):
        found = run(log_quantile_slope, dtype(a), Positive(dtype(x), dtype(np.log(x))))
    assert_allclose(found, wanted, rtol=tolerance)


@pytest.mark.exhaustive
def test_gradients_of_draws_estimate_that_of_the_mean_under_scan_and_nested_vmap(key):
    def statistics(key, t):
        return jnp.stack(
            [
                dist.Gamma(t, 2.0).sample(key),
                dist.Beta(t, 2.0).sample(key),
                dist.Dirichlet([t, 1.5, 0.5]).sample(key)[0],
                dist.StudentT(10 + t).sample(key) ** 2,
            ]
        )

    def scanned(t, keys):
        mapped = jax.vmap(jax.vmap(statistics, (None, 0)), (0, None))
        return jax.lax.scan(lambda t, keys: (t, mapped(keys, t).mean(0)), t, keys)[1]

    def both_modes(t, keys):
        values, linear = jax.linearize(lambda t: scanned(t, keys), t)
        return linear(jnp.ones_like(t)), jax.linear_transpose(linear, t)(jnp.ones_like(values))[0]

    t = np.float32([0.2, 3, 20])
    forward, reverse = run(both_modes, t, jax.random.split(key, (30, 300)))
    wanted = np.stack([0.5 + 0 * t, 2 / (t + 2) ** 2, 2 / (t + 2) ** 2, -2 / (t + 8) ** 2], 1)
    assert (abs(forward.mean(0) - wanted) < 4.5 * forward.std(0) / 30**0.5).all()
    assert_allclose(reverse, forward.sum((0, 2)), rtol=1e-4)
