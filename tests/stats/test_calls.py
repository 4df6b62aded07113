"""Draws, unfrozen calls, transforms, float widths and bad input."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from tests.distributions.families import run
from vernal import stats
from vernal.distributions import kl_divergence


def shape_of(function):
    return jax.eval_shape(function).shape


@pytest.mark.parametrize(
    ("loc", "size"),
    [(0, None), (0, 3), ([0, 1], None), ([0, 1], (4, 2)), ([[0], [1]], (2, 3)), ([[0, 1]], 2)],
)
def test_size_is_the_whole_shape(loc, size, key):
    expected = np.shape(scipy.stats.norm.rvs(loc, 2, size))
    assert shape_of(lambda: stats.norm.rvs(loc, 2, size, random_state=key)) == expected


def test_size_leaves_out_the_axis_of_a_vector(key):
    assert shape_of(lambda: stats.multivariate_normal.rvs([0, 1], 2, (4, 1), key)) == (4, 1, 2)
    assert shape_of(lambda: stats.multinomial.rvs([3, 4, 5], [0.5, 0.5], None, key)) == (3, 2)


def test_draws_are_independent_along_an_axis_that_size_widens(key):
    draws = run(lambda d: d.rvs((2, 2000), key), stats.expon([[0.0], [10.0]], 2.0))
    for row, loc in zip(draws, (0, 10), strict=True):
        assert scipy.stats.kstest(row, scipy.stats.expon(loc, 2).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(draws)[0, 1]) < 0.1


def test_unfrozen_discrete_calls_name_their_argument_k_and_frozen_tails_x():
    assert shape_of(lambda: stats.bernoulli.cdf(k=[0, 1], p=0.5)) == (2,)
    assert shape_of(lambda: stats.bernoulli(p=0.5).cdf(x=[0, 1])) == (2,)


def test_an_unfrozen_method_is_one_function_so_that_jit_compiles_it_once():
    assert stats.norm.logpdf is stats.norm.logpdf


def test_a_frozen_method_can_be_jitted():
    assert jax.jit(stats.norm([0, 1]).logpdf).eval_shape(0.0).shape == (2,)


def test_an_axis_that_vmap_adds_is_a_batch_axis():
    loc, scale = np.array([0.0, 1.0]), np.array([1.0, 2.0, 3.0])
    means = run(lambda s: jax.vmap(lambda one: stats.expon(loc, one))(s).mean(), scale)
    np.testing.assert_allclose(means, scipy.stats.expon.mean(loc, scale[:, None]))
    vectors = jax.eval_shape(jax.vmap(lambda s: stats.multivariate_normal(loc, s)), scale)
    assert (vectors.batch_shape, vectors.cov.shape) == ((3,), (3, 2, 2))


def test_gradients_are_in_scipys_parameters():
    # log p = -(x - loc) / scale - log(scale).
    gradient = run(jax.grad(lambda d: d.logpdf(7.0)), stats.expon(1.0, 2.0))
    np.testing.assert_allclose([gradient.loc, gradient.scale], [1 / 2, 6 / 4 - 1 / 2], rtol=1e-6)


@pytest.mark.exhaustive
def test_an_invalid_traced_parameter_gives_nan_in_its_own_element(key):
    def results(scale, p):
        d = stats.uniform(0.0, scale)  # The affine map behind it would take a negative scale.
        labels = stats.categorical(p)  # And the family would normalise p.
        return d.pdf(0.5), d.support()[1], d.rvs(random_state=key), labels.mean()

    for result in run(results, np.array([1.0, -1.0]), np.array([[0.5, 0.5], [0.5, 0.25]])):
        assert np.isnan(result).tolist() == [False, True]
    assert np.isnan(run(stats.norm.interval, np.array([-0.5, 1.5]))).all()


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float32])
def test_a_float_array_keeps_its_width(dtype, x64, key):
    def results(value):
        d, vectors = stats.expon(1, value), stats.multivariate_normal(jnp.stack([value] * 2), 2)
        return [
            *(d.pdf(2), d.rvs(2, key), d.interval([0.5]), d.support(), stats.expon.cdf(value)),
            *(stats.bernoulli(value, 1).mean(), vectors.entropy()),
        ]

    leaves = jax.tree.leaves(jax.eval_shape(results, jnp.asarray(0.5, dtype)))
    assert {leaf.dtype for leaf in leaves} == {np.dtype(dtype)}


def test_repr_is_short_and_pickling_keeps_it():
    d = stats.gamma(2.0, scale=np.ones(3, np.float32))
    assert repr(pickle.loads(pickle.dumps(d))) == "gamma(a=float32[1], scale=float32[3])"
    assert repr(stats.binom(4, 0.5, loc=1)) == "binom(n=4, p=0.5, loc=1)"


@pytest.mark.parametrize(
    ("state", "seed"),
    [(None, 0), (42, 42), (np.random.default_rng(0), 0), (np.random.RandomState(0), 0)],
)
def test_anything_but_a_key_is_refused_with_the_fix(state, seed):
    with pytest.raises(TypeError, match=rf"norm.rvs .* random_state=jax.random.key\({seed}\)"):
        stats.norm.rvs(size=3, random_state=state)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.gamma(-1), "gamma: a must be finite and above 0"),
        (lambda: stats.expon.pdf(1, scale=0), "expon: scale must be"),
        (lambda: stats.truncnorm(2, 1), "truncnorm: b must be finite and above a"),
        (lambda: stats.randint(2, 2), "randint: high must be a whole number and above low"),
        (lambda: stats.wishart(0.5, [1, 1]), "wishart: df must be finite and above 1"),
        (lambda: stats.wishart.pdf(np.ones((5, 2, 2)), 3, [1, 1]), "first two axes .*moveaxis"),
        (lambda: stats.nbinom(2, 0), "nbinom: p must be"),
        (lambda: stats.poisson(2, loc=0.5), "poisson: loc must be a whole number"),
        (lambda: stats.multinomial(3, [0.2, 0.2]), "multinomial: p must be .* sum of 1"),
        (lambda: stats.dirichlet([1]), "dirichlet: alpha has shape"),
        (lambda: stats.dirichlet.pdf(np.ones((5, 3)) / 3, [1, 2, 3]), "first axis .*moveaxis"),
        (lambda: stats.multivariate_normal([0, 0], -1), "multivariate_normal: cov must be"),
        (lambda: stats.multivariate_normal([0, 0], [1, 1, 1]), "mean has 2 .* cov is 3 by 3"),
        (lambda: stats.beta([1, 2], [1, 2, 3]), r"beta: .* a \(2,\), b \(3,\)"),
        (lambda: stats.poisson.pmf([1, 2, 3], [1, 2]), "poisson: k has shape"),
        (lambda: stats.norm.interval(95), "norm: confidence must be from 0 to 1"),
        (lambda: stats.norm([0, 1]).rvs(3, jax.random.key(0)), r"pass size=\(3, 2\)"),
    ],
)
def test_concrete_mistakes_are_named_as_the_user_wrote_them_even_under_jit(call, message):
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(call)


def test_a_wrong_unfrozen_call_shows_the_signature():
    with pytest.raises(TypeError, match=r"'scale'.* poisson.cdf\(k, mu, loc=None\)"):
        stats.poisson.cdf(1, 2, scale=3)


def test_counts_with_one_loc_have_a_divergence():
    p, q, k = stats.geom(0.3).distribution, stats.geom(0.5).distribution, np.arange(1, 200)
    masses = (scipy.stats.geom.pmf(k, chance) for chance in (0.3, 0.5))
    np.testing.assert_allclose(kl_divergence(p, q), scipy.stats.entropy(*masses), rtol=1e-5)
    with pytest.raises(NotImplementedError, match="different values of loc"):
        kl_divergence(p, stats.geom(0.5, loc=1).distribution)


@pytest.mark.exhaustive
def test_a_count_past_int32_is_refused_also_where_minus_1_is_a_value(key):
    for frozen in (stats.poisson(3e9), stats.geom(1e-20, loc=-5)):
        with pytest.raises(ValueError, match="past 2,147,483,647"):
            frozen.rvs(random_state=key)
    assert stats.geom(1.0, loc=-2).rvs(random_state=key) == -1
