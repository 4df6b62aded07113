"""`stats`, `moment` and `expect`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from tests.distributions.families import run
from vernal import stats

NORMAL = scipy.stats.norm(1, 2)


def test_stats_come_in_scipys_order_and_moments_are_about_0():
    def summary(module):
        frozen = module.expon(-1.0, 2.0)
        chosen = module.expon.stats(-1.0, 2.0, "km"), frozen.stats(), frozen.stats("s")
        return chosen, [module.expon.moment(order, -1.0, 2.0) for order in range(5)]

    found, wanted = run(lambda: summary(stats)), summary(scipy.stats)
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    assert_allclose(jax.tree.leaves(found), jax.tree.leaves(wanted), rtol=1e-5)


@pytest.mark.exhaustive
def test_high_moments_and_those_that_do_not_exist():
    def moments():
        heavy = stats.pareto([2.5, 9.0])
        return heavy.moment(3), heavy.moment(5), stats.bernoulli([0, 0.25], 1).moment(6)

    third, fifth, sixth = run(moments)
    assert not np.isfinite([third[0], fifth[0]]).any()
    assert_allclose([third[1], fifth[1], *sixth], [9 / 6, 9 / 4, 1, 16.75], rtol=1e-5)


def test_an_integral_finds_jumps_kinks_and_far_tails():
    d = stats.norm(1.0, 2.0)
    pairs = [
        (d.expect(), 1),
        (d.expect(lambda x: x > 2.3), NORMAL.sf(2.3)),
        (d.expect(lambda x: x > 15), NORMAL.sf(15)),
        (d.expect(lambda x: (x > 1.25) & (x < 1.26)), NORMAL.cdf(1.26) - NORMAL.cdf(1.25)),
        (d.expect(lambda x: abs(x - 1)), (8 / np.pi) ** 0.5),
        (d.expect(lambda x: 1, 2, 2 + 2**-12), NORMAL.cdf(2 + 2**-12) - NORMAL.cdf(2)),
        (d.expect(lb=81.0, conditional=True), scipy.stats.truncnorm.mean(40, np.inf, 1, 2)),
        (stats.norm.expect(jnp.exp, (), 1.0, 2.0, None, 3.0), NORMAL.expect(np.exp, ub=3)),
    ]
    assert_allclose(*zip(*pairs, strict=True), rtol=2e-4)
    with pytest.warns(RuntimeWarning, match="norm.expect did not converge"):
        assert np.isnan(d.expect(lambda x: jnp.floor(1e3 * x) % 2))


def test_a_sum_takes_whole_numbers_alone():
    assert_allclose(stats.geom(0.25).expect(lambda k: k % 2), 1 / 1.75, rtol=1e-5)
    arguments = (lambda k: k * k, (0.25,), None, 4, 7, True)
    wanted = scipy.stats.geom(0.25).expect(lambda k: k * k, 4, 7, True)
    assert_allclose(stats.geom.expect(*arguments), wanted, rtol=1e-5)
    with pytest.warns(RuntimeWarning, match="geom.expect did not converge"):
        assert np.isnan(stats.geom(0.25).expect(lambda k: 1.5**k, maxcount=4096))


@pytest.mark.exhaustive
def test_a_long_sum_grows_outside_a_trace_and_needs_maxcount_inside():
    def mean(p, **options):
        return stats.geom(p, loc=-3).expect(**options)

    assert_allclose(mean(1e-3), 997, rtol=1e-5)
    short, long = run(lambda p: (mean(p), jax.grad(mean)(p, maxcount=50_000)), np.float32(1e-3))
    assert np.isnan(short)
    assert_allclose(long, -1e6, rtol=1e-4)


@pytest.mark.exhaustive
def test_poles_heavy_tails_and_batches():
    d = stats.weibull_min([0.25, 3.0])
    assert_allclose(d.expect(jnp.log), -np.euler_gamma / np.array([0.25, 3]), rtol=1e-5)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        assert_allclose(stats.pareto([1.0, 2.5]).expect(), [np.nan, 2.5 / 1.5], rtol=1e-5)


@pytest.mark.exhaustive
def test_derivatives_see_a_jump_and_ends_that_move(x64):
    def average(point):
        loc, scale, ub = point
        return stats.uniform(loc, scale).expect(lambda x: jnp.where(x > 2, x, 0), ub=ub)

    def exact(point):
        loc, scale, ub = point
        return (jnp.minimum(ub, loc + scale) ** 2 - 4) / 2 / scale

    def derivatives(function):
        return jax.vmap(jax.jacfwd(lambda p: (jax.grad(function)(p),) * 2, has_aux=True))

    points = np.array([[1, 3, 3.5], [1, 3, 9]])
    pairs = zip(run(derivatives(average), points), run(derivatives(exact), points), strict=True)
    for found, wanted in pairs:
        assert_allclose(found, wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: stats.norm.stats(moments="mx"), ValueError, "letters of 'mvsk'"),
        (lambda: stats.norm.moment(-1), ValueError, "order must be at least 0"),
        (lambda: stats.norm.moment(1.5), TypeError, "order must be an integer"),
        (lambda: stats.norm.expect(lb=2, ub=1), ValueError, "lb must be at most ub"),
        (lambda: stats.norm(1.0, 2.0).expect(lambda x: x[0]), ValueError, "for each element"),
        (lambda: stats.gamma.expect(), TypeError, r"1 shape parameters.*\(func=None, args=\(\)"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
