"""What a user's family gets from the few hooks that it writes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.distributions.families import Binomial, Exponential, Geometric, Uniform, run
from vernal import constraints
from vernal import distributions as dist


def test_one_log_tail_gives_accurate_quantiles_in_both_tails():
    levels = np.array([1e-30, 1e-6, 0.5, 0.99])
    icdf, isf = run(lambda q: (Exponential(2.0).icdf(q), Exponential(2.0).isf(q)), levels)
    # A search in log odds is as accurate as the log of the level.
    assert_allclose(icdf, stats.expon(scale=0.5).ppf(levels), rtol=70 * 4 * 1.2e-7)
    assert_allclose(isf, stats.expon(scale=0.5).isf(levels), rtol=1e-5)


def test_a_plain_cdf_gives_the_other_tails_with_their_limits():
    x, d, reference = np.array([-1, 1, 1.5, 3, np.inf]), Uniform(1, 3), stats.uniform(1, 2)
    found = run(lambda x: (d.log_cdf(x), d.sf(x), d.log_sf(x)), x)
    assert_allclose(found, [reference.logcdf(x), reference.sf(x), reference.logsf(x)], rtol=1e-6)


def test_discrete_tails_are_steps_and_their_quantiles_whole_numbers():
    d, reference = Geometric(0.001), stats.geom(0.001, loc=-1)
    x, q = np.array([-0.5, 0, 2.7]), np.array([1e-20, 0.3, 0.9])
    cdf, isf = run(lambda x, q: (d.cdf(x), d.isf(q)), x, q)
    assert_allclose(cdf, reference.cdf(x), rtol=1e-6)
    assert_array_equal(isf, np.ceil(np.log(q) / np.log1p(-0.001)) - 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: d.sample(jax.random.key(0)),
        lambda d: d.cdf(1),
        lambda d: d.median(),
        lambda d: d.mean(),
        lambda d: d.stddev(),
        lambda d: d.mode(),
        lambda d: d.entropy(),
        lambda d: d._scaled(2),
    ],
)
def test_a_missing_formula_names_the_family_and_a_way_out(call):
    with pytest.raises(NotImplementedError, match=r"Binomial has no formula for its .*\. \w+"):
        call(Binomial(3, 0.5))


def test_a_sampler_that_shares_noise_is_rejected(key):
    class Shared(Exponential):
        def _sample(self, key, shape):
            return jax.random.exponential(key) / self.rate

    with pytest.raises(ValueError, match="no two elements share it"):
        Shared([1, 2]).sample(key, 3)


def test_a_sampler_never_sees_an_invalid_parameter(key):
    class Countdown(Exponential):
        def _sample(self, key, shape):
            return jax.lax.while_loop(lambda x: x > 1, lambda x: x - self.rate, jnp.float32(3))

    assert np.isnan(run(lambda rate: Countdown(rate).sample(key), 0.0))


def test_a_wrong_declaration_is_explained():
    with pytest.raises(TypeError, match="takes a constraint first"):
        dist.parameter(1.0)

    class Backwards(Exponential):
        cap: jax.Array = dist.parameter(constraints.greater_than("rat"))

    with pytest.raises(TypeError, match="'rat', which is not an earlier parameter"):
        Backwards(1.0, 2.0)


def test_a_change_of_units_moves_loc_and_scale_only():
    d = dist.StudentT(5.0, [1.0, 2.0], 3.0)._scaled(jnp.array([2.0, 4]))
    d = d._shifted(jnp.array([10.0, 20]))
    assert (d.df.tolist(), d.loc.tolist(), d.scale.tolist()) == ([5], [12, 28], [6, 12])
