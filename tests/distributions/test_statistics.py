"""Modes, results that algebra gives, and the entropies that have no closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose
from scipy import special, stats

from tests.distributions.families import run
from tests.families.catalog import KINDS, SPECS
from tests.families.tiers import tiered
from vernal import bijectors, constraints
from vernal import distributions as dist


@pytest.mark.parametrize(
    "name", [tiered("mode" in spec.quick, name) for name, spec in SPECS.items() if spec.mode_at]
)
def test_a_mode_has_the_highest_density_on_a_grid(name):
    d = SPECS[name].family(**SPECS[name].mode_at)
    grid = np.arange(30) if d.support.is_discrete else np.linspace(-4, 12, 1601, dtype=np.float32)
    mode, highest = run(lambda: (d.mode(), d.log_prob(grid).argmax()))
    assert abs(mode - grid[highest]) <= 0.011


@pytest.mark.parametrize(
    ("family", "known"),
    [
        tiered("known" in spec.quick, spec.family, known, id=f"{name}-{known.method}")
        for name, spec in SPECS.items()
        for known in spec.known
    ],
)
def test_a_result_is_what_algebra_gives(family, known):
    found = getattr(family(**known.params), known.method)(*known.args)
    assert_allclose(found, known.value, rtol=known.rtol)


@pytest.mark.exhaustive
def test_entropies_of_counts_match_the_full_sum_at_every_spread():
    rates = np.float32([0, 1e-6, 0.3, 63, 65, 5000, 9999, 10001, 3e5])
    trials, probs = (
        np.int32([0, 5, 5, 300, 10**5, 10**5]),
        np.float32([0.3, 0, 1, 0.5, 1e-5, 0.4]),
    )
    found = run(
        lambda: [dist.Poisson(rates).entropy(), dist.Binomial(trials, probs=probs).entropy()]
    )
    k = np.arange(400_000)[:, None]
    masses = [
        stats.poisson.pmf(k, rates.astype(float)),
        stats.binom.pmf(k, trials, probs.astype(float)),
    ]
    for entropy, mass in zip(found, masses, strict=True):
        assert_allclose(entropy, special.entr(mass).sum(0), rtol=1e-5)


def test_skewness_and_kurtosis_in_closed_form_match_scipy():
    """Those that come from the quadrature are tested with the compounds."""
    cases = {
        spec.name: spec.main_case
        for kind in ("continuous", "discrete")
        for spec in KINDS[kind]
        if spec.stats
        and spec.family._skewness_and_kurtosis is not dist.Distribution._skewness_and_kurtosis
        and spec.main_case.reference(1.25, 1).shape
    }

    def results(t):
        return {
            name: [(d := case.make(t)).skewness()[1], d.kurtosis()[1]]
            for name, case in cases.items()
        }

    assert len(cases) > 30
    for name, found in run(results, np.float32(1.25)).items():
        assert_allclose(found, cases[name].reference(1.25, 1).shape(), 1e-4, 1e-5, err_msg=name)


@pytest.mark.exhaustive
def test_moments_of_extreme_values_are_smooth_through_a_shape_of_zero():
    shapes = np.float32([-2, -0.16, -0.14, -1e-3, -1e-6, 0, 1e-6, 1e-3, 0.14, 0.16, 0.24])

    def results(shape):
        d = dist.GeneralizedExtremeValue(0.0, 1.0, shape)
        return jnp.stack([d.mean(), d.variance(), d.skewness(), d.kurtosis() + 3])

    def exact(shape):
        with mp.workdps(200):
            shape = mp.mpf(float(shape)) or mp.mpf(1e-30)
            a, b, c, d = (mp.gamma(1 - k * shape) for k in range(1, 5))
            second, third = b - a * a, c - 3 * a * b + 2 * a**3
            fourth = d - 4 * a * c + 6 * a * a * b - 3 * a**4
            found = (a - 1) / shape, second / shape**2, mp.sign(shape) * third / second**1.5
            return np.array([*found, fourth / second**2], float)

    found, slopes = run(lambda x: jax.jvp(results, (x,), (jnp.ones_like(x),)), shapes)
    assert_allclose(found.T, list(map(exact, shapes)), rtol=2e-4)
    assert_allclose(slopes[:, 5], (exact(1e-6) - exact(-1e-6)) / 2e-6, rtol=1e-4)


@pytest.mark.exhaustive
def test_compounds_and_vectors_have_skewness_and_kurtosis():
    def results(rate):
        halves, gamma = dist.Categorical(probs=[1, 1]), dist.Gamma(2.0, rate)
        each = [
            dist.ZeroInflated(gamma, gate=0.5),
            dist.Mixture(halves, [dist.Delta(0.0), gamma]),
            dist.Transformed(gamma, bijectors.Affine(1.0, -2.0)),
            dist.Censored(dist.LogNormal(0.0, rate / 2)),
            dist.Dirichlet(rate * jnp.array([2.0, 5.0])),
        ]
        return [[d.skewness().ravel()[0], d.kurtosis().ravel()[0]] for d in each]

    a, b, c, d = (stats.gamma(2).moment(n) / 2 for n in range(1, 5))
    third, fourth = c - 3 * a * b + 2 * a**3, d - 4 * a * c + 6 * a * a * b - 3 * a**4
    half = third / (b - a * a) ** 1.5, fourth / (b - a * a) ** 2 - 3
    others = [(-(2**0.5), 3), stats.lognorm(0.5).stats("sk"), stats.beta(2, 5).stats("sk")]
    assert_allclose(run(results, np.float32(1)), [half, half, *others], rtol=1e-4)


def test_a_family_of_ones_own_may_have_a_parameter_named_skewness():
    class Leaning(dist.Distribution):
        skewness: jax.Array = dist.parameter(constraints.real)
        support = constraints.real

        def _log_prob(self, x):
            return dist.SkewNormal(skewness=self.skewness).log_prob(x)

    assert Leaning(2.0).skewness == 2
    assert_allclose(Leaning(2.0).log_prob(1.0), stats.skewnorm.logpdf(1, 2), rtol=1e-6)
