"""Inputs that other JAX libraries get wrong."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from tests.distributions.families import Exponential, Geometric, run
from vernal import distributions as dist
from vernal.distributions import Categorical, Mixture, Normal, StudentT


def test_mapped_members_do_not_share_noise(key):
    assert len(set(jax.vmap(lambda m: Normal(m, 1.0))(np.zeros(3)).sample(key).tolist())) == 3


def test_a_mapped_event_keeps_its_axes_and_its_members_draw_their_own_noise(key):
    d = jax.vmap(lambda m: Normal(m, jnp.ones_like(m)).to_event(2))(np.zeros((3, 8, 1)))
    assert (d.batch_shape, d.event_shape) == ((3,), (8, 1))
    draws = np.asarray(d.sample(key, 2000))
    assert draws.shape == (2000, 3, 8, 1)
    assert_allclose(np.corrcoef(draws.reshape(2000, 24).T), np.eye(24), atol=0.1)


def test_parameters_of_unequal_rank_line_up_under_vmap():
    d = jax.vmap(lambda s: Normal(np.zeros(2), s))(np.array([1.0, 3.0]))
    assert_allclose(d.log_prob(np.zeros((2, 2))), [[-0.918939] * 2, [-2.017551] * 2], atol=1e-6)


def test_entropy_does_not_reduce_over_the_member_axis():
    d = jax.vmap(lambda s: Normal(np.zeros(2), s).to_event(1))(np.array([[1.0, 1], [2, 2]]))
    assert_allclose(d.entropy(), [2.837877, 4.224171], atol=1e-6)


def test_placeholder_leaves_are_harmless():
    assert "Normal(loc=<object" in repr(jax.tree.map(lambda _: object(), Normal(np.zeros(2), 1)))


def test_a_traced_index_selects_a_member():
    assert_allclose(
        run(lambda i: Normal(np.arange(3.0), 1)[i].log_prob(0), 2), -2.918939, atol=1e-6
    )


def test_a_mixture_weight_of_zero_has_its_true_gradient():
    def log_prob(p):
        return Mixture(Categorical(probs=p), Normal([0.0, 1.0], 1.0)).log_prob(0.0)

    assert_allclose(run(jax.grad(log_prob), np.array([1.0, 0])), [0, -0.393469], atol=1e-6)


def test_a_logit_of_zero_is_no_kink():
    assert run(jax.grad(lambda t: Categorical(logits=[0.0, t]).log_prob(1)), 0.0) == 0.5


def test_masked_logits_have_an_entropy_and_its_gradient():
    entropy = jax.value_and_grad(lambda logits: Categorical(logits=logits).entropy())
    value, gradient = run(entropy, np.array([0, 1, -inf]))
    assert_allclose(value, 0.582203, atol=1e-6)
    assert_allclose(gradient, [0.196612, -0.196612, 0], atol=1e-6)


def test_a_probability_on_its_boundary_has_a_gradient():
    log_prob = jax.value_and_grad(lambda p: Categorical(probs=p).log_prob(0))
    value, gradient = run(log_prob, np.array([1.0, 0]))
    assert (value, gradient.tolist()) == (0, [0, -1])


def test_the_gradient_of_a_cdf_at_the_centre_is_the_density():
    assert_allclose(run(jax.grad(StudentT(4.0).cdf), 0.0), 0.375, atol=1e-6)


def test_outside_the_support_is_impossible_and_its_edge_is_not():
    assert_allclose(Exponential(2.0).log_prob([-1, inf, 0]), [-inf, -inf, 0.693147], atol=1e-6)
    assert Exponential(2.0).cdf(-1.0) == 0
    assert Geometric(0.5).log_prob(2.5) == -inf
    assert_array_equal(Categorical(probs=[0.2, 0.8]).log_prob([-1, 2, 0.5]), -inf)


def test_certain_outcomes_have_log_prob_zero_or_minus_infinity():
    assert_array_equal(Categorical(probs=[1, 0]).log_prob([1, 0, 0]), [-inf, 0, 0])
    assert_array_equal(Categorical(logits=[0, inf]).log_prob([1, 0]), [0, -inf])


def test_large_degrees_of_freedom_do_not_cancel():
    assert_allclose(StudentT(1e7, 0.0, 1.0).log_prob(1.0), -1.418939, atol=1e-6)


def test_far_tails_are_not_found_by_subtraction():
    assert_allclose(Normal(0.0, 1.0).log_sf(30.0), -454.32124, rtol=2e-7)
    assert_allclose(run(StudentT(1.0).log_cdf, -1e9), -21.867996, rtol=2e-7)


def test_mixing_logits_are_normalised():
    d = Mixture(Categorical(logits=[3.0, 3.0]), Normal([-1.0, 1.0], 1.0))
    assert_allclose(d.log_prob(0.0), -1.418939, atol=1e-6)


def test_a_very_rare_label_is_not_drawn(key):
    assert not np.any(Categorical(probs=[1.0, 1e-12]).sample(key, 2**18))


def test_half_precision_logits_draw_their_noise_in_float32(key):
    d = Categorical(logits=np.array([0, -7], jnp.bfloat16))
    share = np.asarray(d.sample(key, 400_000)).mean()
    assert_allclose(share, 0.00091, atol=4 * (0.00091 / 400_000) ** 0.5)


def test_x64_keeps_the_dtype_of_arrays(x64, key):
    assert_allclose(Normal(0.0, 1.0).log_prob(np.float64(0.1)), -0.9239385332046727, rtol=3e-16)
    assert Normal(np.float32(0), 1.0).sample(key).dtype == np.float32


def test_there_is_no_kink_at_logit_0():
    assert jax.grad(lambda logit: dist.Bernoulli(logits=logit).log_prob(1))(0.0) == 0.5


@pytest.mark.exhaustive
def test_gradients_on_a_boundary_are_those_from_inside():
    def slopes(zero):
        return [
            jax.value_and_grad(lambda r: dist.Poisson(r).log_prob(0))(zero),
            jax.value_and_grad(lambda p: dist.Binomial(5, probs=p).log_prob(0))(zero),
            jax.value_and_grad(lambda x: dist.Gamma(1.0, 1.0).log_prob(x))(zero),
            jax.value_and_grad(lambda x: dist.Laplace(x, 0.5).log_prob(0.0))(zero),
        ]

    assert_allclose(run(slopes, 0.0), [[0, -1], [0, -5], [0, -1], [0, 0]], atol=1e-6)


def test_zero_log_zero_is_zero():
    found = run(lambda x: [dist.Beta(1.0, 3.0).log_prob(x), dist.Gamma(1.0, 2.0).log_prob(x)], 0.0)
    assert_allclose(found, [1.098612, 0.693147], atol=1e-6)


def test_outside_the_support_of_a_gamma_or_a_poisson():
    gamma = dist.Gamma(2.0, 1.0)
    found = run(lambda: [*gamma.log_prob([-1, inf]), gamma.cdf(-1), dist.Poisson(3).log_prob(2.5)])
    assert found == [-inf, -inf, 0, -inf]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dist.Gamma(-0.5, 1.0), "Gamma: concentration must be .* but it is -0.5"),
        (lambda: dist.Bernoulli(probs=1.5), "Bernoulli: probs must be .* at most 1"),
        (lambda: dist.Bernoulli(probs=0.5, logits=0.0), "exactly one of logits, probs"),
        (lambda: dist.Binomial(2.5, probs=0.5), "total_count must be a whole number"),
        (lambda: dist.Geometric(probs=0), "Geometric: probs must be .* above 0"),
        (lambda: dist.Uniform(1, 1), "high must be finite and above low"),
        (lambda: dist.TruncatedNormal(0, 1, inf, inf), "low must be finite, or -inf"),
        (lambda: dist.Dirichlet([1.0]), "at least two concentrations"),
        (lambda: dist.Dirichlet([1, 2]).log_prob([0.2, 0.3, 0.5]), r"not the event_shape \(2,\)"),
    ],
)
def test_invalid_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_certain_outcomes():
    assert dist.Bernoulli(probs=0.0).log_prob(1) == -inf
    assert dist.Bernoulli(logits=inf).log_prob([1, 0]).tolist() == [0, -inf]


@pytest.mark.exhaustive
def test_far_truncation(key):
    d = dist.TruncatedNormal(0.0, 1.0, 15.0, 16.0)
    log_prob, draws = run(lambda: (d.log_prob(15.1), d.sample(key, 4000)))
    assert_allclose(log_prob, 1.207446, atol=1e-5)
    assert_allclose(draws.mean(), 15.0661, atol=0.005)


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_draws_at_a_tiny_concentration_have_a_finite_density(dtype, key):
    def draw(concentration):
        shares, gamma = dist.Dirichlet(concentration), dist.Gamma(concentration[0])
        x, y = shares.sample(key, 20_000), gamma.sample(key, 20_000)
        return x.max(1).astype(float), shares.log_prob(x), gamma.log_prob(y)

    largest, *log_probs = run(draw, jnp.full(3, 1e-3, dtype))
    assert all(np.isfinite(values.astype(float)).all() for values in log_probs)
    assert_allclose((largest > 0.99).mean(), 0.991, atol=0.003)


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        (dist.Bernoulli, [0.2]),
        (dist.Geometric, [0.2]),
        (dist.Categorical, [[0.2, 0.8]]),
        (dist.Binomial, [3, 0.2]),
        (dist.NegativeBinomial, [3, 0.2]),
        (dist.Multinomial, [3, [0.2, 0.8]]),
        (dist.MultivariateNormal, [[0.0], [[1.0]]]),
    ],
)
def test_an_alternative_given_by_position_is_told_the_keywords(family, arguments):
    with pytest.raises(TypeError, match=f"{family.__name__} .* as (probs|covariance_matrix)= or"):
        family(*arguments)


def test_the_repr_is_one_line_with_both_shapes():
    d = dist.Normal(np.zeros((500, 3), np.float32), 2.0)
    inner = "loc=float32[500, 3], scale=float32[1, 1]"
    assert repr(d) == f"Normal({inner}, batch_shape=(500, 3), event_shape=())"
    assert str(d.to_event(1)).endswith(f"{inner}), n=1, batch_shape=(500,), event_shape=(3,))")


def test_second_derivatives_in_a_shape_hold_on_the_edge_of_the_support():
    def densities(a):
        shares = dist.Dirichlet(jnp.stack([2.0, a, 0.4])).log_prob([0.5, 0.0, 0.5])
        return jnp.stack([dist.Gamma(a, 0.5).log_prob(0.0), dist.Beta(2, a).log_prob(1.0), shares])

    expected = np.append(0, special.polygamma(1, [3, 3.4])) - special.polygamma(1, 1)
    np.testing.assert_allclose(jax.jit(jax.jacfwd(jax.jacfwd(densities)))(1.0), expected, 1e-5)
