"""`Truncated`, `Censored`, `Quantized` and `Hurdle`: far tails, any base, and bad input."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from tests.distributions.families import run
from vernal import distributions as dist

EVEN = dist.Categorical(probs=[1, 1])


def moments(d):
    return jnp.stack([d.mean(), d.variance(), d.skewness(), d.kurtosis()], -1)


def standardized(average):
    """The same four, from a function that averages another."""
    mean = average(lambda x: x)
    second, third, fourth = (average(lambda x, n=n: (x - mean) ** n) for n in (2, 3, 4))
    return [mean, second, third / second**1.5, fourth / second**2 - 3]


def integral(density, *cuts):
    return lambda f: integrate.tanhsinh(
        lambda x: f(x) * density(x), cuts[:-1], cuts[1:]
    ).integral.sum()


def test_a_window_whose_probability_underflows_has_its_density_quantiles_and_draws(key):
    low, high = np.float32([30, -41, 0, 5]), np.float32([inf, -40, 1e-4, 5.001])
    levels = np.float32([[1e-6], [0.3], [0.999]])

    def results(low, high):
        d = dist.Truncated(dist.Normal(), low, high)
        return d.icdf(levels), d.log_prob(jnp.maximum(low, -40)), d.sample(key, 2000)

    quantiles, log_probs, draws = run(results, low, high)
    exact = stats.truncnorm(low.astype(float), high.astype(float))
    assert_allclose(quantiles, exact.ppf(levels.astype(float)), rtol=2e-6)
    assert_allclose(log_probs, exact.logpdf(np.maximum(low, -40)), atol=1e-4)
    assert (stats.kstest(exact.cdf(draws), "uniform").pvalue > 1e-3).all()


@pytest.mark.exhaustive
def test_moments_over_a_base_with_no_formula_far_out_too():
    low, high = np.float32([0.5, 300, 0]), np.float32([4, inf, 1])
    found = run(lambda low: moments(dist.Truncated(dist.Gamma(0.7, 1.0), low, high)), low)
    for row, start, end in zip(found, low.astype(float), high, strict=True):
        raw = integral(lambda x, start=start: x**-0.3 * np.exp(start - x), start, min(end, 400.0))
        assert_allclose(row, standardized(lambda f, raw=raw: raw(f) / raw(np.ones_like)), rtol=3e-4)


@pytest.mark.exhaustive
def test_a_moment_that_diverges_is_not_a_number_like_any_other():
    low, high = np.float32([0, -inf, -inf, 0]), np.float32([inf, 0, inf, 1e6])

    def results(low, high):
        d = dist.Truncated(dist.Cauchy(), low, high)
        return d.mean(), d.variance()

    mean, variance = run(results, low, high)
    bounded = np.log1p(1e12) / 2 / np.arctan(1e6)
    assert_allclose(mean, [inf, -inf, np.nan, bounded], rtol=1e-5)
    assert_allclose(variance, [inf, inf, inf, 1e6 / np.arctan(1e6) - 1 - bounded**2], rtol=1e-5)


@pytest.mark.exhaustive
def test_censored_moments_over_distant_modes_and_over_point_masses():
    def results(high):
        apart = dist.Mixture(EVEN, dist.Logistic([-50.0, 50.0], 1.0))
        rain = dist.ZeroInflated(dist.Exponential(), gate=0.25)
        return moments(dist.Censored(apart, high=50 * high)), moments(
            dist.Censored(rain, 0.0, high)
        )

    modes = integral(
        lambda x: stats.logistic.pdf(x[..., None], [-50, 50]).mean(-1), -90, -50, 0, 50
    )
    wet = integral(stats.expon.pdf, 0, 1)
    wanted = [
        standardized(lambda f: modes(f) + f(50) / 4),
        standardized(lambda f: f(0) / 4 + 0.75 * (wet(f) + f(1) / np.e)),
    ]
    assert_allclose(run(results, np.float32(1)), wanted, rtol=1e-4, atol=1e-5)


def test_censored_weibull_has_the_restricted_mean_and_its_gradient():
    def mean(high):
        return dist.Censored(dist.Weibull(2.0, 1.5), high=high).mean()

    survival = stats.weibull_min(1.5, 0, 2).sf
    wanted = integrate.quad(survival, 0, 3)[0], survival(3)
    assert_allclose(run(jax.value_and_grad(mean), np.float32(3)), wanted, rtol=1e-5)


@pytest.mark.exhaustive
def test_counts_far_out_have_their_moments_and_draws(key):
    rate, low = np.float32([1e-3, 3, 3, 5e4]), np.float32([1, 1, 200, 5e4])

    def results(rate):
        d = dist.Truncated(dist.Poisson(rate), low)
        return d.mean(), d.variance(), d.entropy(), d.sample(key, 4000)

    *found, draws = run(results, rate)
    k = low + np.arange(3000.0)[:, None]
    masses = special.softmax(stats.poisson.logpmf(k, rate.astype(float)), 0)
    mean = (masses * k).sum(0)
    variance = (masses * (k - mean) ** 2).sum(0)
    assert_allclose(found, [mean, variance, special.entr(masses).sum(0)], rtol=2e-4, atol=1e-4)
    assert (draws >= low).all()
    assert (abs(draws.mean(0) - mean) < 5 * np.sqrt(variance / 4000)).all()


@pytest.mark.exhaustive
def test_quantized_values_may_be_negative_and_unbounded(key):
    def results(scale):
        d = dist.Quantized(dist.Logistic(-3.25, scale))
        return moments(d), d.log_prob(-200), d.sample(key, 2000), d.icdf(d.cdf(-2))

    scale = np.float32([0.3, 40])
    found, log_prob, draws, same = run(results, scale)
    for i, base in enumerate(stats.logistic(-3.25, float(s)) for s in scale):
        k = np.arange(-2000.0, 2000)
        masses = np.where(k < 0, base.cdf(k) - base.cdf(k - 1), base.sf(k - 1) - base.sf(k))
        assert_allclose(found[i], standardized(lambda f, k=k, m=masses: m @ f(k)), 1e-4, 1e-5)
        assert_allclose(log_prob[i], np.log(masses[k == -200][0]), rtol=1e-5)
        assert abs(draws[:, i].mean() - found[i, 0]) < 5 * np.sqrt(found[i, 1] / 2000)
    assert same.tolist() == [-2, -2]


def test_a_point_mass_on_a_whole_number_is_quantized_to_that_number():
    d = dist.Quantized(dist.ZeroInflated(dist.Exponential(), gate=0.25))
    assert_allclose(run(d.prob, np.arange(2.0)), [0.25, 0.75 * (1 - 1 / np.e)], rtol=1e-6)


def test_a_hurdle_replaces_the_mass_of_its_base_at_zero_and_leaves_a_density_alone():
    def results(x):
        censored = dist.Hurdle(dist.Censored(dist.Normal(), low=0.0), gate=0.1)
        return censored.prob(x), dist.Hurdle(dist.Normal(), gate=0.1).prob(x)

    height = 0.9 * stats.norm.pdf(1)
    assert_allclose(run(results, np.float32([0, 1])), [[0.1, 2 * height], [0.1, height]], rtol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dist.Truncated(dist.Gamma(2.0), high=-1.0), "no probability between low and high"),
        (lambda: dist.Truncated(dist.Poisson(2.0), low=0.5), "low must be a whole number"),
        (lambda: dist.Truncated(dist.Normal(), 2.0, 1.0), "high must be finite and above low"),
        (lambda: dist.Truncated(dist.Dirichlet([1, 1])), "takes a scalar distribution"),
        (lambda: dist.Quantized(dist.Normal(), high=2.5), "high must be a whole number"),
        (lambda: dist.Hurdle(dist.DiscreteUniform(-2, 2), gate=0.5), "must be at least 0"),
    ],
)
def test_what_makes_no_distribution_is_rejected(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_traced_window_outside_the_support_gives_nan():
    found = run(
        lambda high: dist.Truncated(dist.Exponential(), high=high).prob(0.0), np.float32([-1, inf])
    )
    assert_allclose(found, [np.nan, 1])


def test_the_mode_of_a_window_may_be_at_an_end_and_is_not_guessed_among_point_masses():
    d = dist.Truncated(dist.Beta([0.5, 9.0, 3.0], [0.5, 2.0, 3.0]), 0.125, 0.625)
    assert run(d.mode).tolist() == [0.125, 0.625, 0.5]
    with pytest.raises(NotImplementedError, match="mode"):
        dist.Truncated(dist.Empirical([1.0, 1, 3]), low=2.0).mode()


@pytest.mark.parametrize(
    ("base", "oracle", "windows"),
    [
        (dist.Poisson(713.0), stats.poisson(713), [(1, 10), (3000, inf), (1000, 1003)]),
        (dist.Binomial(4000, probs=0.25), stats.binom(4000, 0.25), [(-inf, 9), (3990, inf)]),
        (
            dist.NegativeBinomial(900.0, probs=0.5),
            stats.nbinom(900, 0.5),
            [(0, 20), (4000, inf)],
        ),
        (dist.Geometric(probs=0.25), stats.geom(0.25, -1), [(90_000, inf), (1, 20)]),
    ],
    ids=["poisson", "binomial", "negative_binomial", "geometric"],
)
@pytest.mark.exhaustive
def test_truncated_counts_keep_their_digits_however_far_out(base, oracle, windows):
    low, high = np.array(windows).T
    counts = np.maximum(low, 0) + np.arange(200)[:, None]
    logs = np.where(counts <= high, oracle.logpmf(counts), -np.inf)
    logs -= np.logaddexp.reduce(logs)
    d = dist.Truncated(base, low, high)
    assert_allclose(d.log_prob(counts), logs, rtol=2e-6, atol=2e-6)
    assert_allclose(d.log_cdf(counts), np.logaddexp.accumulate(logs), rtol=2e-6, atol=2e-6)
