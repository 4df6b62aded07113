import itertools

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from tests.distributions.families import MATRIX, Exponential, run
from tests.families.catalog import CASES, SPECS
from tests.families.tiers import tiered
from vernal import distributions as dist
from vernal.bijectors import Tanh
from vernal.distributions import kl_divergence, kl_monte_carlo

FIRST, SECOND = 1.0, 1.375  # The second has the wider support, where that depends on it.


def cases_with_kl(of_vectors):
    return [
        tiered("kl" in spec.quick and case is spec.main_case, name)
        for spec in SPECS.values()
        for name, case in spec.cases.items()
        if case.kl and bool(case.event_shape) == of_vectors
    ]


def by_definition(case, t):
    """The mean log ratio, by summing or by integrating over the quantiles."""
    p, q = case.reference(t, 1), case.reference(SECOND, 1)
    if case.is_discrete:
        k = np.arange(300)
        k = k[np.isfinite(p.log_prob(k))]
        return np.exp(p.log_prob(k)) @ (p.log_prob(k) - q.log_prob(k))

    def log_ratio(level):
        x = p.icdf(level)
        return p.log_prob(x) - q.log_prob(x)

    # A density may have a kink at its median.
    cuts = np.unique([1e-13, 0.5, p.cdf(q.icdf(0.5)).round(12), 1 - 1e-13])
    return integrate.tanhsinh(log_ratio, cuts[:-1], cuts[1:], rtol=1e-10).integral.sum()


@pytest.mark.parametrize("name", cases_with_kl(of_vectors=False))
def test_value_and_gradient_match_the_definition_and_vanish_between_equals(name):
    case = CASES[name]

    def divergence(t):
        return kl_divergence(case.make(t), case.make(jnp.float32(SECOND)))[1]

    values, slopes = run(jax.vmap(jax.value_and_grad(divergence)), np.float32([FIRST, SECOND]))
    before, after = (by_definition(case, FIRST + step) for step in (-1e-4, 1e-4))
    assert_allclose(values, [by_definition(case, FIRST), 0], rtol=1e-5, atol=1e-6)
    assert_allclose(slopes[0], (after - before) / 2e-4, rtol=1e-4, atol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", cases_with_kl(of_vectors=True))
def test_vector_families_match_a_monte_carlo_estimate(name, key):
    def both(t):
        p, q = CASES[name].make(t), CASES[name].make(t + 0.5)
        return kl_divergence(p, q), kl_monte_carlo(p.expand((20, 2)), q, key, 8000)

    exact, estimates = run(both, np.float32(1))
    assert (abs(estimates.mean(0) - exact) < 5 * estimates.std(0) / 20**0.5).all()
    assert (estimates.std(0) < exact / 4).all()


def test_multivariate_normals_match_the_textbook_formula_for_all_pairs():
    locs, other = np.float32([[0, 1, 2], [3, -1, 0]]), np.diag([1.0, 2, 3]) + 0.5
    p = dist.MultivariateNormal(locs[:, None], covariance_matrix=MATRIX)
    found = run(lambda: kl_divergence(p, dist.MultivariateNormal(locs, precision_matrix=other)))
    for i, j in itertools.product(range(2), repeat=2):
        gap, product = locs[i] - locs[j], other @ MATRIX
        wanted = np.trace(product) + gap @ other @ gap - 3 - np.linalg.slogdet(product)[1]
        assert_allclose(found[i, j], wanted / 2, rtol=1e-5)


def test_nearly_equal_or_very_concentrated_pairs_keep_their_digits():
    a, b, scale = mpmath.mpf(2**20), mpmath.mpf(2**20 + 2**10), 1 + mpmath.mpf(2) ** -12
    with mpmath.workdps(40):
        gamma = (a - b) * mpmath.digamma(a) - mpmath.loggamma(a) + mpmath.loggamma(b)
        wanted = [float(gamma), float((scale**2 - 1) / 2 - mpmath.log(scale))]
    pairs = [
        (dist.Gamma(float(a)), dist.Gamma(float(b))),
        (dist.Normal(0, float(scale)), dist.Normal()),
    ]
    assert_allclose(run(lambda: [kl_divergence(*pair) for pair in pairs]), wanted, rtol=3e-4)


@pytest.mark.exhaustive
def test_outcomes_that_one_side_rules_out():
    def divergences(logits):
        masked, even = dist.Categorical(logits=logits), dist.Categorical(probs=[1, 1, 1])
        pairs = [
            (masked, even),
            (even, masked),
            (dist.Uniform(0, 2), dist.Uniform(0, 1)),
            (dist.Poisson(0), dist.Poisson(3)),
            (dist.Binomial(5, probs=0.5), dist.Binomial(4, probs=0.5)),
            (dist.Binomial(4, probs=0.5), dist.Binomial(6, probs=0.25)),
        ]
        values = [kl_divergence(*pair) for pair in pairs]
        return values[0], values

    slopes, values = run(jax.grad(divergences, has_aux=True), np.float32([0, 0, -inf]))
    k = np.arange(5)
    unequal = stats.binom.pmf(k, 4, 0.5) @ np.log(
        stats.binom.pmf(k, 4, 0.5) / stats.binom.pmf(k, 6, 0.25)
    )
    assert_allclose(values, [np.log(1.5), inf, inf, 3, inf, unequal], rtol=1e-5)
    assert_allclose(slopes, 0, atol=1e-6)


def test_event_axes_are_summed_however_they_were_nested_and_batch_axes_are_kept():
    p = dist.Normal(jnp.zeros((4, 2, 3)), 1.0).to_event(1).to_event(1)
    assert kl_divergence(p, dist.Normal(jnp.ones((2, 3)), 1.0).to_event(2)).tolist() == [3] * 4


def test_an_invalid_traced_parameter_gives_nan_and_half_precision_is_kept():
    found = run(
        lambda scale: kl_divergence(dist.Normal(0, 1), dist.Normal(1, scale)),
        jnp.array([1, -1], jnp.bfloat16),
    )
    assert found.dtype == jnp.bfloat16
    assert_allclose(found.astype(float), [0.5, np.nan])


def test_a_users_pair_can_be_registered():
    class Waiting(Exponential):
        pass

    p, q = Waiting(jnp.array([1.0, 2.0])), dist.Exponential(2.0)
    with pytest.raises(NotImplementedError, match=r"KL\(Waiting \|\| Exponential\).*monte_carlo"):
        kl_divergence(p, q)
    dist.register_kl(Waiting, dist.Exponential)(
        lambda p, q: jnp.log(p.rate / q.rate) + q.rate / p.rate - 1
    )
    assert_allclose(kl_divergence(p, q), [1 - np.log(2), 0], atol=1e-7)


@pytest.mark.parametrize(
    ("p", "q", "message"),
    [
        (dist.Normal([0, 0]).to_event(), dist.Normal([0, 0]), r"event_shape \(2,\) but q has \(\)"),
        (dist.Normal([0, 0]), dist.Normal([0, 0, 0]), r"\(2,\) and \(3,\), do not broadcast"),
        (dist.Poisson(1), dist.Normal(), "one has a mass and the other a density"),
        (dist.Categorical(probs=[1]), dist.Categorical(probs=[1, 1]), "1 labels but q has 2"),
    ],
)
def test_pairs_that_do_not_match_are_rejected(p, q, message):
    with pytest.raises(ValueError, match=message):
        kl_divergence(p, q)


@pytest.mark.exhaustive
def test_the_estimate_holds_where_draws_round_onto_a_bound(key):
    def estimates():
        p, q = (dist.Transformed(dist.Normal(loc, 20.0), Tanh()) for loc in (0.0, 20.0))
        gamma = dist.Gamma(0.01, 1.0)
        return kl_monte_carlo(p, q, key, 4000), kl_monte_carlo(gamma, gamma, key, 100)

    assert_allclose(run(estimates), [0.5, 0], atol=0.05)


def test_nearly_equal_shapes_give_half_the_fisher_information_and_never_less_than_zero():
    shapes = np.float32([2.0002, 2.00002, 1.9998, 2])

    def divergences(a):
        makers = (
            lambda a: dist.Gamma(a, 3.0),
            lambda a: dist.Gumbel(0.0, a),
            lambda a: dist.Beta(a, 3.0),
        )
        return [kl_divergence(make(a), make(2.0)) for make in makers]

    trigamma = special.polygamma(1, [2, 5])
    information = [trigamma[0], (np.pi**2 / 6 + (1 - np.euler_gamma) ** 2) / 4, trigamma @ [1, -1]]
    wanted = np.outer(information, (shapes.astype(float) - 2) ** 2 / 2)
    assert_allclose(run(divergences, shapes), wanted, rtol=1e-2, atol=1e-13)


@pytest.mark.exhaustive
def test_families_of_whole_parameters_match_the_sum():
    pairs = [(dist.Hypergeometric(30, 9, 12), dist.Hypergeometric(40, 20, 12))]
    pairs += [pairs[0][::-1], (dist.DiscreteUniform(0, 3), dist.DiscreteUniform(-1, 6))]
    masses = (stats.hypergeom.pmf(range(13), *counts, 12) for counts in ((30, 9), (40, 20)))
    found = run(lambda pairs: [kl_divergence(*pair) for pair in pairs], pairs)
    assert_allclose(found, [stats.entropy(*masses), inf, np.log(2)], rtol=1e-5)
