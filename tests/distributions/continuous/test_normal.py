import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.distributions.families import run
from vernal.distributions import Normal


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tails_and_quantiles_match_scipy_far_out(dtype, x64):
    x = np.array([-1e4, -30, -9, -1, 0, 0.5, 3, 9], dtype) * 2 + 1
    q = np.array([1e-30, 1e-5, 0.25, 0.875], dtype)

    def methods(x, q):
        d = Normal(dtype(1), 2)
        return d.log_cdf(x), d.log_sf(x), d.cdf(x[2:]), d.sf(x), d.icdf(q), d.isf(q), d.mode()

    r, x64, q64 = stats.norm(1, 2), x.astype(float), q.astype(float)
    wanted = r.logcdf(x64), r.logsf(x64), r.cdf(x64[2:]), r.sf(x64), r.ppf(q64), r.isf(q64), 1
    for found, value in zip(run(methods, x, q), wanted, strict=True):
        # At z = 9, one rounding of z moves a tail by 81 of its own.
        assert_allclose(found, np.asarray(value, dtype), rtol=200 * np.finfo(dtype).eps)


def test_a_shared_scale_near_the_largest_float_still_divides():
    found = run(lambda scale, x: Normal(0.0, scale).cdf(x), 2e38, np.array([1e38, -2e38]))
    assert_allclose(found, stats.norm.cdf([0.5, -1]), rtol=1e-6)


def test_gradients_survive_a_tiny_scale_and_a_far_tail():
    def gradients(tiny, far):
        by_scale = jax.grad(lambda s: Normal(0.0, s).log_prob(2e-30))(tiny)
        return by_scale, jax.grad(Normal().log_cdf)(far), jax.grad(Normal().log_cdf)(-far)

    hazard = np.exp(stats.norm.logpdf(-100) - stats.norm.logcdf(-100))
    assert_allclose(run(gradients, 1e-30, -100.0), [3e30, hazard, 0], rtol=1e-5)


def test_sample_and_log_prob_gives_the_density_of_the_unrounded_draw(key):
    draws, log_prob = run(lambda: Normal(1e6, 1e-4).sample_and_log_prob(key, 2000))
    assert (draws == 1e6).all()
    assert_allclose(-log_prob.mean(), stats.norm(0, 1e-4).entropy(), atol=0.07)
