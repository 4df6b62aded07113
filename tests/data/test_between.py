import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn
from vernal.data import Between
from vernal.data.targets import read_targets

INF, KEY = np.inf, jax.random.key(0)


@jax.jit
def log_probabilities(d, low, high):
    return jax.vmap(lambda a, b: -metrics.nll(d, Between(a[None], b[None])))(low, high)


def ends(pairs):
    return np.array(pairs, np.float32).T


def test_a_normal_is_accurate_far_in_both_tails_and_on_narrow_intervals():
    pairs = [(-1, 2), (0.5, 0.5), (-INF, INF), (40, INF), (-INF, -40), (30, 31), (-31, -30)]
    pairs += [(30, 30.001), (-100.0001, -100), (0, 1e-6), (1, 1.004), (2, 2.02), (-8, 9), (-8, INF)]
    low, high = ends(pairs)

    def exact(a, b, loc=0):
        a, b = mpmath.mpf(float(a)) - loc, mpmath.mpf(float(b)) - loc
        a, b = (-b, -a) if a > 0 else (a, b)
        return mpmath.log(mpmath.npdf(a) if a == b else mpmath.ncdf(b) - mpmath.ncdf(a))

    with mpmath.workdps(40):
        expected = [float(exact(*pair)) for pair in zip(low, high, strict=True)]
        slopes = [
            float(mpmath.diff(lambda loc, pair=pair: exact(*pair, loc), 0))
            for pair in zip(low, high, strict=True)
        ]
    of_loc = lambda loc: log_probabilities(dist.Normal(loc, 1.0), low, high)  # noqa: E731
    assert_allclose(of_loc(0.0), expected, rtol=2e-6, atol=1e-7)
    assert_allclose(jax.jit(jax.jacrev(of_loc))(0.0), slopes, rtol=1e-4, atol=1e-6)


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize(
    ("d", "reference"),
    [
        (dist.Poisson(3.0), stats.poisson(3.0)),
        (dist.Weibull(2.0, 1.5), stats.weibull_min(1.5, scale=2.0)),
        (dist.Gamma(2.5, 0.5), stats.gamma(2.5, scale=2.0)),
        (dist.StudentT(4.0, 1.0, 2.0), stats.t(4.0, 1.0, 2.0)),
        (dist.LogNormal(0.5, 1.0), stats.lognorm(1.0, scale=np.exp(0.5))),
        (dist.Laplace(1.0, 2.0), stats.laplace(1.0, 2.0)),
        (dist.Geometric(probs=0.25), stats.geom(0.25, loc=-1)),
    ],
    ids=lambda d: type(d).__name__,
)
def test_families_match_scipy_with_the_ends_included(d, reference):
    pairs = [(1, 1), (1, 2), (1, 3), (2, 7), (0, 4), (-INF, 2), (3, INF), (-3, 5), (0.5, 3.5)]
    low, high = ends([*pairs, (40, INF), (40, 50), (0.99, 1.01)])
    is_count = hasattr(reference.dist, "pmf")
    start = np.ceil(low) - 1 if is_count else low.astype(float)
    expected = np.log(np.maximum(reference.sf(start) - reference.sf(high.astype(float)), 1e-300))
    expected[0] = (reference.logpmf if is_count else reference.logpdf)(1)
    assert_allclose(log_probabilities(d, low, high), expected, rtol=2e-5, atol=1e-6)


@pytest.mark.exhaustive
def test_compounds_count_their_point_masses_and_the_valley_between_their_modes():
    normal = stats.norm()
    inflated = dist.ZeroInflated(dist.Normal(0.0, 1.0), gate=0.25)
    smooth = 0.75 * (normal.cdf(1) - 0.5)
    found = log_probabilities(inflated, *ends([(0, 1), (-1, 0), (0, 0), (1, 1), (1, INF)]))
    expected = [smooth + 0.25, smooth + 0.25, 0.25, 0.75 * normal.pdf(1), 0.75 * normal.sf(1)]
    assert_allclose(np.exp(found), expected, rtol=1e-5)
    censored = dist.Censored(dist.Normal(0.0, 1.0), high=1.0)
    assert_allclose(log_probabilities(censored, *ends([(1, INF)])), normal.logsf(1), rtol=1e-5)
    halves = dist.Categorical(probs=[1, 1])
    for parts in (dist.Normal([-20.0, 20.0], 1.0), [dist.Normal(-20, 1), dist.Normal(20, 1)]):
        found = log_probabilities(dist.Mixture(halves, parts), *ends([(-1, 1)]))
        assert_allclose(found, special.log_ndtr(-19.0), rtol=1e-5)


def test_each_coordinate_of_a_vector_is_censored_by_itself():
    y = Between([[0.0, 1.0], [-INF, 2.0]], [[0.0, INF], [1.0, 3.0]])
    n = stats.norm()
    expected = n.logpdf(0) + n.logsf(1) + n.logcdf(1) + np.log(n.cdf(3) - n.cdf(2))
    pred = dist.Normal(jnp.zeros(2), 1.0).to_event()
    assert metrics.evaluate(pred, y) == {"nll": pytest.approx(-expected / 2, rel=1e-5)}
    with pytest.raises(NotImplementedError, match="independent coordinates"):
        metrics.nll(dist.MultivariateNormal(jnp.zeros(2), scale_tril=jnp.eye(2)), y)


@pytest.mark.exhaustive
def test_an_overflow_in_a_tail_that_is_not_used_leaves_the_gradient_finite():
    y = Between([995.0, 800.0, 1001.0], [INF, INF, 1001.0])
    slope = jax.grad(lambda loc: 3 * metrics.nll(dist.Gumbel(loc, 1.0), y))(1000.0)
    assert_allclose(slope, np.exp(-1) - 1, rtol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("start", "family", "fixed", "read"),
    [
        (dist.Normal(1.0, 1.0), stats.norm, {}, lambda d: (d.loc, d.scale)),
        (
            dist.Weibull(1.0, 1.0),
            stats.weibull_min,
            {"floc": 0},
            lambda d: (d.concentration, 0, d.scale),
        ),
        (
            dist.Gamma(1.5, 1.0),
            stats.gamma,
            {"floc": 0},
            lambda d: (d.concentration, 0, 1 / d.rate),
        ),
    ],
    ids=["normal", "weibull", "gamma"],
)
def test_a_censored_fit_matches_scipys(start, family, fixed, read):
    y = 2 * np.random.default_rng(0).weibull(1.7, 200)
    kind = np.arange(200) % 4
    low = np.select(
        [kind == 1, (kind == 2) & (y < 1), (kind == 3) & (y > 2)], [np.floor(y), -INF, 2], y
    )
    high = np.select(
        [kind == 1, (kind == 2) & (y < 1), (kind == 3) & (y > 2)], [np.ceil(y), 1, INF], y
    )
    expected = family.fit(stats.CensoredData.interval_censored(low, high), **fixed)
    options = {"batch_size": 200, "validation": None, "steps": 400, "progress": False}
    adam = optax.adam(optax.cosine_decay_schedule(0.1, 400))
    run = vn.fit(nn.Learnable(start), Between(low, high), key=KEY, optimizer=adam, **options)
    assert_allclose(read(run.model()), expected, rtol=1e-3)


@pytest.mark.exhaustive
def test_an_ensemble_of_regressors_sees_past_right_censoring():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 1500)
    time = 100 * np.exp(x) * rng.weibull(2.0, 1500)
    y = Between(pd.Series(np.minimum(time, 150)), np.where(time < 150, time, INF))
    make = lambda k: nn.Regressor(x, y, family=dist.Weibull, bins=0, width=16, key=k)  # noqa: E731
    run = vn.fit(vn.Ensemble(make, 2, key=KEY), (x, y), key=KEY, steps=600, progress=False)
    at = np.array([0.2, 0.8])
    assert_allclose(
        vn.predict(run.model, at).median(), 100 * np.exp(at) * np.log(2) ** 0.5, rtol=0.08
    )
    assert np.isfinite(metrics.nll(vn.predict(run.model, x[:50]), y[:50]))


@pytest.mark.parametrize(
    ("low", "high", "message"),
    [
        (3.0, 2.0, "from 3.0 to 2.0 in row 1 .*low > high"),
        (np.nan, 2.0, "row 1 .*missing end"),
        (INF, INF, "row 1 .*no finite number"),
    ],
)
def test_an_interval_that_is_none_is_refused_with_its_row_unless_it_is_masked(low, high, message):
    y, model = Between([1.0, low], [INF, high]), nn.Learnable(dist.Exponential(1.0))
    with pytest.raises(ValueError, match=message):
        vn.fit(model, y, key=KEY, validation=None)
    with pytest.raises(ValueError, match=message):
        metrics.nll(dist.Exponential(1.0), y)
    assert metrics.nll(dist.Exponential(1.0), y, weights=[1, 0]) == pytest.approx(1)


def test_misuse_is_explained():
    assert np.isnan(log_probabilities(dist.Normal(0.0, 1.0), *ends([(3, 2)])))
    assert Between([1, 2], INF).high.tolist() == [INF, INF]
    with pytest.raises(ValueError, match=r"shape \(2,\) but high has shape \(2, 1\)"):
        Between([1, 2], [[1], [2]])
    with pytest.raises(TypeError, match="rmse needs exact targets"):
        metrics.rmse(dist.Normal(0.0, 1.0), Between([1.0], [2.0]))
    with pytest.raises(ValueError, match=r"row 1 of data is between -inf and -1\.0"):
        vn.fit(nn.Learnable(dist.Exponential(1.0)), Between([1, -INF], [2.0, -1.0]), key=KEY)


@pytest.mark.exhaustive
def test_second_derivatives_are_right_for_standard_errors():
    # For a unit normal it is the variance given the interval, less 1.
    low, high = ends([(-1, 2), (3, INF), (-INF, 0), (1, 1.001)])
    curvature = jax.hessian(lambda loc: log_probabilities(dist.Normal(loc, 1.0), low, high))(0.0)
    assert_allclose(curvature, np.r_[stats.truncnorm(low[:3], high[:3]).var(), 0] - 1, atol=1e-4)


@pytest.mark.exhaustive
def test_counts_are_summed_where_their_tails_cancel():
    inflated = dist.ZeroInflated(dist.Poisson(30.0), gate=0.3)
    found = log_probabilities(inflated, *ends([(1, 3), (1, 5), (0, 5), (0, 0)]))
    masses = 0.7 * stats.poisson(30).pmf(np.arange(6)) + 0.3 * (np.arange(6) == 0)
    expected = np.log([masses[1:4].sum(), masses[1:].sum(), masses.sum(), masses[0]])
    assert_allclose(found, expected, rtol=1e-5)
    valley = dist.Categorical(logits=[0, -18, -18, -18, -18, 0])
    assert_allclose(log_probabilities(valley, *ends([(1, 4)])), np.log(2) - 18, rtol=1e-6)
    widths = np.array([0, 1, 2, 3, 4, 7, 100, 4000, 100_000])
    found = log_probabilities(dist.Geometric(probs=1e-6), *ends([(1e6, 1e6 + n) for n in widths]))
    rate = np.log1p(-1e-6)
    assert_allclose(found, 1e6 * rate + np.log(-np.expm1((widths + 1) * rate)), rtol=2e-6)


def test_an_interval_that_float32_closes_is_reported():
    with pytest.warns(UserWarning, match="row 0 of y is too narrow"):
        read_targets(Between([1.7e9], [1.7e9 + 60]), "y")
