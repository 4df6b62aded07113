"""Second derivatives of the scores, in both modes, against differences of SciPy's values."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.distributions.families import run
from tests.metrics.crps_cases import by_quadrature, pair
from vernal import bijectors, constraints, metrics
from vernal import distributions as dist
from vernal.data import Between


def in_both_modes(score, point):
    def hessians(point):
        gradient = jax.grad(lambda point: score(*point))
        return jax.jacfwd(gradient)(point), jax.jacrev(gradient)(point)

    return run(hessians, np.float32(point))


def by_differences(score, point, step=1e-3):
    steps, signs = step * np.eye(len(point)), list(itertools.product([1, -1], repeat=2))
    sums = [
        [sum(i * j * score(*(point + i * a + j * b)) for i, j in signs) for a in steps]
        for b in steps
    ]
    return np.array(sums) / (2 * step) ** 2


def test_crps_of_a_logistic_has_both_mixed_terms():
    for hessian in in_both_modes(lambda m, y: metrics.crps(dist.Logistic(m, 2.0), y), [0, 1]):
        assert_allclose(hessian, 0.235004 * np.array([[1, -1], [-1, 1]]), rtol=1e-5)


class Power(dist.Distribution):
    power: jax.Array = dist.parameter(constraints.positive)
    support = constraints.unit_interval

    def _log_prob(self, x):
        return jnp.log(self.power * x ** (self.power - 1))

    def _cdf(self, x):
        return x**self.power


def crps_of(d, y, clip=(-np.inf, np.inf)):
    return by_quadrature([(1, d)], y, clip)


def pinball(error, level):
    return max(level * error, (level - 1) * error)


# The score, the same from SciPy, and where to compare them.
CASES = {
    "crps of normals": (
        lambda w, m, y: metrics.crps(pair(w, dist.Normal([m, 0], [2 * w, 1])), y),
        lambda w, m, y: by_quadrature([(w, stats.norm(m, 2 * w)), (1 - w, stats.norm())], y),
        [0.5, 0, 0],
    ),
    "crps with point masses that move": (
        lambda m, high, y: metrics.crps(dist.Censored(dist.Logistic(m, 1.0), -high, high), y),
        lambda m, high, y: crps_of(stats.logistic(m), y, (-high, high)),
        [0.5, 2, 1.25],
    ),
    "crps across an infinite density that moves": (
        lambda m, y: metrics.crps(dist.Transformed(Power(0.25), bijectors.Affine(m, 2.0)), y),
        lambda m, y: crps_of(stats.powerlaw(0.25, m, 2), y),
        [1, 1.5],
    ),
    "crps of counts": (
        lambda p, y: metrics.crps(dist.Geometric(probs=p), y),
        lambda p, y: crps_of(stats.geom(p, -1), y),
        [0.375, 1.25],
    ),
    "disagreement of members that agree": (
        lambda a, b: metrics.decompose_entropy(pair(0.5, dist.Bernoulli(probs=[a, b])))[1],
        lambda a, b: stats.bernoulli.entropy((a + b) / 2) - stats.bernoulli.entropy([a, b]).mean(),
        [0.25, 0.25],
    ),
    "censored nll": (
        lambda m, s, a: metrics.nll(
            dist.Logistic(m, s), Between(jnp.array([a, a, -jnp.inf]), jnp.array([a, 3, a]))
        ),
        lambda m, s, a: (
            -np.log([(d := stats.logistic(m, s)).pdf(a), d.cdf(3) - d.cdf(a), d.cdf(a)]).mean()
        ),
        [0.5, 2, 1],
    ),
    "scores of quantiles and of the mean": (
        lambda m, s, q: (
            metrics.pinball_loss(d := dist.LogNormal(m, s), 3.0, q)
            + metrics.interval_score(d, 9.0, q)
            + metrics.rmse(d, [1.0, 4.0])
        ),
        lambda m, s, q: (
            pinball(3 - (d := stats.lognorm(s, 0, np.exp(m))).ppf(q), q)
            + (pinball(9 - d.ppf((1 - q) / 2), (1 - q) / 2) * 2 / (1 - q))
            + (pinball(9 - d.ppf((1 + q) / 2), (1 + q) / 2) * 2 / (1 - q))
            + np.hypot(d.mean() - 1, d.mean() - 4) / 2**0.5
        ),
        [0.25, 0.5, 0.375],
    ),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", CASES)
def test_hessians_match_scipy(name):
    score, reference, point = CASES[name]
    expected = by_differences(reference, point)
    for hessian in in_both_modes(score, point):
        assert_allclose(hessian, expected, atol=1e-3 * abs(expected).max())


@pytest.mark.exhaustive
def test_the_energy_score_has_the_hessian_of_its_own_estimate(key, x64):
    def score(m, s, y):
        pred = dist.Normal(jnp.stack([m, m * m]), s).to_event()
        return metrics.energy_score(pred, jnp.stack([y, 2 * y]), key=key, samples=16)

    point, whole = np.array([1, 2, 0.25]), lambda point: score(*point)
    expected = by_differences(jax.jit(score), point, 1e-4)
    for hessian in run(lambda p: (jax.hessian(whole)(p), jax.jacrev(jax.grad(whole))(p)), point):
        assert_allclose(hessian, expected, atol=1e-5)


@pytest.mark.exhaustive
def test_a_function_of_crps_inside_a_scan_has_the_right_hessian():
    """JAX 0.10 forgets custom rules there when it takes the first gradient."""

    def total(point):
        pred = dist.Uniform(point[0], 2.0)
        return jax.lax.map(lambda k: metrics.crps(pred, k * point[1]) ** 2, jnp.arange(2.0)).sum()

    def reference(low, y):
        return sum(crps_of(stats.uniform(low, 2 - low), k * y) ** 2 for k in range(2))

    point = np.float32([-1, 0.25])
    assert_allclose(run(jax.hessian(total), point), by_differences(reference, point), atol=1e-4)


@pytest.mark.exhaustive
def test_a_third_derivative_of_the_integral_is_refused():
    third = jax.jacfwd(jax.hessian(lambda y: metrics.crps(dist.Uniform(0.0, 2.0), y)))
    with pytest.raises(NotImplementedError, match="third derivatives"):
        jax.eval_shape(third, 1.0)
