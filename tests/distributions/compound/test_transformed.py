import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.distributions.families import MATRIX, ROOT, TABLE, TRIPLE, run
from vernal import distributions as dist
from vernal.bijectors import (
    Affine,
    Chain,
    Exp,
    Inverse,
    Sigmoid,
    StickBreaking,
    Tanh,
    TriangularAffine,
)
from vernal.distributions import Normal, Transformed, kl_divergence


def test_a_decreasing_bijector_swaps_cdf_and_sf():
    x, levels = np.float32([[-2], [0.5], [7]]), np.float32([[0], [0.1], [1]])

    def compute(scale):
        d = Transformed(dist.Exponential(), Affine(1.0, scale))
        return d.log_prob(x), d.cdf(x), d.log_sf(x), d.icdf(levels), d.stddev(), d.entropy()

    log_prob, cdf, log_sf, icdf, stddev, entropy = run(compute, np.float32([2, -3]))
    up, down, x, levels = stats.expon(1, 2), stats.expon(-1, 3), x[:, 0], levels[:, 0]
    assert_allclose(log_prob.T, [up.logpdf(x), down.logpdf(-x)], rtol=1e-6)
    assert_allclose(cdf.T, [up.cdf(x), down.sf(-x)], rtol=1e-6)
    assert_allclose(log_sf.T, [up.logsf(x), down.logcdf(-x)], rtol=1e-6)
    assert_allclose(icdf.T, [up.ppf(levels), -down.isf(levels)], rtol=1e-6)
    assert_allclose([stddev, entropy], [[2, 3], [up.entropy(), down.entropy()]], rtol=1e-6)


def test_a_map_of_vectors_joins_the_last_batch_axis_and_gives_the_moments():
    def compute(loc):
        d = Transformed(Normal(loc, 2.0), TriangularAffine(TRIPLE, ROOT))
        assert (d.batch_shape, d.event_shape) == ((2,), (3,))
        return d.log_prob(TRIPLE), d.mean(), d.covariance(), d.variance(), d.entropy()

    for i, found in enumerate(zip(*run(compute, TABLE), strict=True)):
        r = stats.multivariate_normal(TRIPLE + ROOT @ TABLE[i], 4 * MATRIX)
        wanted = r.logpdf(TRIPLE), r.mean, r.cov, np.diag(r.cov), r.entropy()
        for ours, theirs in zip(found, wanted, strict=True):
            assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.exhaustive
def test_one_scale_for_a_whole_event_counts_once_for_each_coordinate(key):
    def compute(scales):
        d = jax.vmap(lambda s: Transformed(Normal(np.zeros(3)).to_event(), Affine(0, s)))(scales)
        return d.log_prob(TRIPLE), d.cdf(TRIPLE), d.icdf(0.25), *d.sample_and_log_prob(key)

    scales = np.float32([1, 2, 3])
    log_prob, cdf, icdf, draws, own = run(compute, scales)
    each = stats.norm(0, scales[:, None])
    assert_allclose([log_prob, own], [each.logpdf(x).sum(1) for x in (TRIPLE, draws)], rtol=1e-5)
    assert_allclose(cdf, each.cdf(TRIPLE).prod(1), rtol=1e-5)
    assert_allclose(icdf, each.ppf(np.full(3, 0.25)), rtol=1e-5)
    assert len(np.unique(draws / scales[:, None])) == 9


def test_a_dirichlet_in_free_coordinates_is_a_product_of_logit_betas():
    free = Transformed(dist.Dirichlet([2.0, 3.0, 4.0]), Inverse(StickBreaking()))
    parts = 1 / (1 + np.exp([np.log(2) - 0.5, 1.0]))
    wanted = stats.beta.logpdf(parts, [2, 3], [7, 4]) + np.log(parts * (1 - parts))
    assert free.event_shape == (2,)
    assert_allclose(run(free.log_prob, np.float32([0.5, -1])), wanted.sum(), rtol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    "make",
    [
        lambda t: Transformed(Normal(12 * t, 1.0), Tanh()),
        lambda t: Transformed(Normal(-12 * t, 30.0), Chain([Affine(0.1, -0.3), Sigmoid()])),
        lambda t: Transformed(Normal(0.0, 100 * t), Exp()),
        lambda t: Transformed(dist.Weibull(1.0, 0.01 * t), Affine(0.0, 1e3)),
        lambda t: Transformed(Normal(np.zeros(2), 100 * t), StickBreaking()),
    ],
)
def test_a_saturated_draw_has_a_finite_density_and_gradient(make, key):
    def total(t):
        draws, unrounded = make(t).sample_and_log_prob(key, 500)
        return unrounded.mean(), (unrounded, make(t).log_prob(draws))

    slope, log_probs = run(jax.grad(total, has_aux=True), 1.0)
    assert np.isfinite(log_probs).all()
    assert np.isfinite(slope)


@pytest.mark.exhaustive
def test_the_ends_of_the_support_have_the_base_s_density_there_and_finite_gradients():
    def total(t):
        squashed = Transformed(Normal(t), Tanh()).log_prob([-1, 1, 2])
        flat = Transformed(dist.Uniform(0.3, 0.7), Affine(0.1, 0.3 * t))
        found = jnp.concatenate([squashed, flat.log_prob(flat.icdf([0, 1]))])
        return jnp.where(jnp.isfinite(found), found, 0).sum(), found

    slope, found = run(jax.grad(total, has_aux=True), 1.0)
    assert_allclose(found, [-inf] * 3 + [-np.log(0.12)] * 2, rtol=1e-6)
    assert_allclose(slope, -2, rtol=1e-6)


def test_a_traced_support_outside_the_domain_gives_nan():
    found = run(
        lambda low: Transformed(dist.Uniform(low, 2.0), Inverse(Exp())).log_prob(0.0),
        np.float32([0, -1]),
    )
    assert_allclose(found, [-np.log(2), np.nan])


def test_a_divergence_through_a_bijector_keeps_the_batch_axes():
    p, q = (Transformed(Normal(np.full((4, 2), m), 1.0).to_event(1), Exp()) for m in (0.0, 1.0))
    assert_array_equal(run(kl_divergence, p, q), [1] * 4)


@pytest.mark.exhaustive
def test_a_divergence_sees_through_nesting_and_takes_affine_maps_into_a_normal():
    def compute(scale):
        stretched = Transformed(Normal(), Chain([Tanh(), Affine(1.0, scale)]))
        gamma = [Transformed(dist.Exponential(rate), Affine(1.0, scale)) for rate in (1.0, 2.0)]
        full = Transformed(Normal(np.zeros(3)), TriangularAffine(TRIPLE, ROOT))
        each = Transformed(Normal(), Affine(TRIPLE, scale)).to_event()
        return [
            kl_divergence(stretched, Transformed(Transformed(Normal(), Affine()), Tanh())),
            kl_divergence(*gamma),
            kl_divergence(full, each),
            kl_divergence(gamma[0], gamma[1].replace(bijector=Affine(1.0, 2 * scale))),
        ]

    full = (np.trace(MATRIX) / 4 - 3 - np.linalg.slogdet(MATRIX / 4)[1]) / 2
    assert_allclose(run(compute, -2.0), [2 - np.log(2), 1 - np.log(2), full, np.nan], rtol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Transformed(dist.Poisson(1), Exp()), "has point masses"),
        (lambda: Transformed(Normal(), [Exp()]), "bijectors.Chain"),
        (lambda: Transformed(Normal(), Inverse(Exp())), "outside the domain"),
        (lambda: Transformed(Normal(), StickBreaking()), r"base\.expand"),
        (lambda: Transformed(dist.Dirichlet([1, 1]), Exp()), "with a sum of 1"),
        (
            lambda: Transformed(Normal([0]).to_event(), Affine(TRIPLE)),
            r"\(3,\), which does not broadcast to the event axes",
        ),
        (lambda: Transformed(Normal(), Exp()).mean(), "no formula for its mean"),
        (
            lambda: kl_divergence(*(Transformed(dist.Gumbel(), Affine(m)) for m in (0, 1))),
            "through different bijectors",
        ),
    ],
)
def test_what_cannot_be_done_is_named(make, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        make()


@pytest.mark.exhaustive
@pytest.mark.parametrize("shift", [0.0, -1.0, 1000.0])
def test_a_chain_with_a_map_of_vectors_rules_out_what_its_inner_maps_cannot_reach(shift, key):
    root = np.array([[1.0, 0], [0.5, 2]])
    shares = np.array([[0.25, 0.75], [1.25, 0.5], [0.5, -0.25]])

    def evaluate(x):
        chain = Chain([TriangularAffine(np.full(2, shift), root), Sigmoid()])
        d = Transformed(Normal(np.zeros(2), 30.0), chain)
        return d.log_prob(x), d.log_prob(d.sample(key, 2000))

    given, drawn = run(evaluate, np.float32(shift + shares @ root.T))
    inside = stats.norm.logpdf(np.log([1 / 3, 3]), 0, 30).sum() - np.log((3 / 16) ** 2 * 2)
    assert_allclose(given, [inside, -inf, -inf], rtol=1e-5)
    assert np.isfinite(drawn).all()  # Most have rounded onto a bound, and some past it.
