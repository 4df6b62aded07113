"""Conversion, dtypes, and what invalid input gives."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.distributions.families import Binomial, Exponential, Uniform, run
from vernal import distributions as dist
from vernal.distributions import Categorical, Mixture, MultivariateNormal, Normal, StudentT


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Normal(0, -1), "Normal: scale must be finite and above 0, but it is -1.0"),
        (lambda: Normal(0, [1, 0]), r"scale .* is 0.0 at index \(1,\)"),
        (lambda: Normal(nan), "Normal: loc must be finite, but it is nan"),
        (lambda: Normal(1e39), "loc .* is inf as float32"),
        (lambda: Normal(0, 1e-40), "scale .* is 0.0 as float32"),
        (lambda: Normal(np.float16(0), 1e-9), "scale .* is 0.0"),
        (lambda: StudentT(0), "StudentT: df"),
        (lambda: Categorical(probs=[0, 0]), "Categorical: probs"),
        (lambda: Categorical(probs=[2, -1]), "Categorical: probs"),
        (lambda: Categorical(logits=[-inf, -inf]), "Categorical: logits"),
        (lambda: Categorical(logits=[inf, inf]), "Categorical: logits"),
        (lambda: Categorical(logits=[]), "Categorical: logits"),
        (lambda: Categorical(), "exactly one of logits, probs, but got none"),
        (lambda: Categorical(probs=[1], logits=[1]), "more than one"),
        (lambda: Uniform([0, 2], 1), r"high must be finite and above low, .* index \(1,\)"),
        (lambda: Binomial(2.5, 0.5), "total_count must be a whole number"),
        (lambda: Binomial(np.int64(2**40), 0.5), "does not fit in int32"),
        (lambda: Binomial(2**70, 0.5), "does not fit in int32"),
        (lambda: Normal([[1, 2], [3]]), "Normal: loc is not rectangular"),
        (lambda: Normal().replace(scale=-2), "scale .* is -2.0"),
    ],
)
def test_an_invalid_concrete_parameter_is_named_with_its_value(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_concrete_array_is_checked_inside_jit_too():
    scale = jnp.asarray(-1.0)
    with pytest.raises(ValueError, match="scale must be"):
        jax.eval_shape(lambda loc: Normal(loc, scale), np.zeros(2))


@pytest.mark.parametrize("value", ["1", None, 1j, [1, "a"], Normal()])
def test_what_is_not_real_numbers_is_rejected(value):
    with pytest.raises(TypeError, match="must be real numbers"):
        Normal(value)
    with pytest.raises(TypeError, match="must be real numbers"):
        Normal().log_prob(value)


def test_an_invalid_traced_parameter_spoils_its_own_results_only(key):
    def results(scale):
        d = Normal(0.0, scale)
        at_edges = d.log_prob(inf), d.cdf(inf), d.icdf(0.0)
        return d.log_prob(1), d.sample(key), d.mean(), d.mode(), d.entropy(), *at_edges

    for found in run(results, np.array([1, -1, 0, nan, inf])):
        assert_array_equal(np.isnan(found), [False, True, True, True, True])


def test_invalid_traced_weights_give_minus_one_for_labels(key):
    def results(probs):
        d = Categorical(probs=probs)
        return d.sample(key), d.mode(), d.probs

    draw, mode, probs = run(results, np.array([[0.0, 1], [0, 0], [-1, 2]]))
    assert draw.tolist() == mode.tolist() == [1, -1, -1]
    assert np.isnan(probs[1:]).all()


def test_an_invalid_part_spoils_the_whole_compound_even_at_weight_zero():
    def results(scale):
        parts = Normal(0.0, scale)
        return Mixture(Categorical(probs=[1, 0]), parts).mean(), parts.to_event(1).mean()

    assert all(np.isnan(found).all() for found in run(results, np.array([1.0, -1])))


def test_an_invalid_parameter_spoils_the_gradient_of_log_prob():
    assert np.isnan(run(jax.grad(lambda s: Normal(0.0, s).log_prob(1.0)), -1.0))


def test_checks_raise_under_jit_even_if_it_was_compiled_without_them():
    mean = eqx.filter_jit(lambda s: Normal(1.0, s).mean())
    bad, good = np.array(-1.0), np.array(2.0)
    assert np.isnan(mean(bad))
    with vn.checks():
        assert mean(good) == 1
        with pytest.raises(eqx.EquinoxRuntimeError, match="Normal: scale must be finite"):
            mean(bad)
    assert np.isnan(mean(bad))


def test_checks_catch_a_value_that_was_made_invalid_outside_them():
    d = jax.tree.map(lambda leaf: -np.asarray(leaf), Normal(1.0, 2.0))
    with vn.checks(), pytest.raises(eqx.EquinoxRuntimeError, match="scale must be"):
        eqx.filter_jit(lambda d: d.log_prob(0.0))(d)


def test_a_nan_argument_gives_nan_and_no_gradient_to_the_parameters():
    def masked_total(loc):
        d = Normal(loc)
        values = jnp.stack([d.log_prob(nan), d.prob(nan), d.cdf(nan), d.log_sf(nan), d.icdf(nan)])
        return jnp.where(jnp.isnan(values), 0, values).sum(), values

    gradient, values = run(jax.grad(masked_total, has_aux=True), 0.0)
    assert np.isnan(values).all()
    assert gradient == 0


def test_levels_at_and_beyond_the_ends():
    levels = [0, 1, -0.1, 1.1]
    icdf, isf, ends = run(
        lambda q: (Normal().icdf(q), Normal().isf(q), Normal().interval(q)), levels
    )
    assert_array_equal(icdf, [-inf, inf, nan, nan])
    assert_array_equal(isf, [inf, -inf, nan, nan])
    assert_array_equal(ends, [[0, -inf, nan, nan], [0, inf, nan, nan]])
    with pytest.raises(ValueError, match=r"For 90%, pass 0\.9"):
        Normal().interval(90)


def test_a_mass_too_near_one_for_float32_still_has_its_interval():
    assert_allclose(Normal().interval(1 - 1e-9), stats.norm.interval(1 - 1e-9), rtol=1e-6)


@pytest.mark.exhaustive_after(4)
@pytest.mark.parametrize(
    ("loc", "scale", "narrow", "wide"),
    [
        (0, 1, "float32", "float64"),
        ([0, 1], True, "float32", "float64"),
        (np.arange(2), 1.0, "float32", "float64"),
        (np.zeros(2), 1.0, "float32", "float64"),
        (np.float32(0), 1.0, "float32", "float32"),
        (np.float32(0), [1.0, 2.0], "float32", "float32"),
        (np.float32(0), np.arange(1, 3), "float32", "float32"),
        (np.float32(0), np.float64(1), "float32", "float64"),
        (np.float16(0), 1.0, "float16", "float16"),
        (np.zeros((), jnp.bfloat16), 1, "bfloat16", "bfloat16"),
    ],
)
def test_float_arrays_keep_their_dtype_and_all_else_follows(loc, scale, narrow, wide, key):
    def results():
        d = Normal(loc, scale)
        return d.sample(key), d.log_prob(1), d.interval(np.ones((), int))

    for enabled, dtype in [(False, narrow), (True, wide)]:
        with jax.enable_x64(enabled):
            assert {str(a.dtype) for a in jax.tree.leaves(jax.eval_shape(results))} == {dtype}


def test_a_more_precise_argument_upcasts_the_result(x64):
    assert jax.eval_shape(Normal(np.float32(0)).log_prob, np.float64(1)).dtype == np.float64


def test_counts_stay_integers_and_whole_floats_are_accepted():
    assert Binomial(2**24 + 1, 0.5).total_count == 2**24 + 1
    assert Binomial(True, 0.5).total_count.dtype == np.int32
    assert_allclose(Binomial(3.0, 0.5).log_prob(1), np.log(3 / 8), rtol=1e-6)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_half_precision_computes_in_float32_and_rounds_once(dtype, key):
    def results(loc):
        label = Categorical(logits=jnp.full(1000, loc)).log_prob(999)
        vector = MultivariateNormal(loc[None], covariance_matrix=[[4]]).log_prob([1])
        return Normal(loc, 2).sample(key, 50), StudentT(300, loc).log_prob(1), label, vector

    draws, *log_probs = run(results, np.zeros((), dtype))
    assert_array_equal(draws, np.asarray(Normal(0.0, 2.0).sample(key, 50)).astype(dtype))
    wanted = [stats.t.logpdf(1, 300), -np.log(1000), stats.norm.logpdf(1, 0, 2)]
    assert_array_equal(log_probs, np.array(wanted).astype(dtype))


def test_a_draw_that_overflows_or_rounds_onto_a_bound_moves_inside(key):
    def results():
        wide, narrow = Normal(np.float16(0), 6e4), Exponential(np.float16(6e4))
        coarse = Uniform(np.float16(1000), 1002)
        return [d.sample(key, 200) for d in (wide, narrow, coarse)]

    wide, narrow, coarse = run(results)
    assert abs(wide).max() == np.finfo(np.float16).max
    assert narrow.min() == np.finfo(np.float16).tiny
    assert set(coarse.tolist()) == {1000.5, 1001, 1001.5}


@pytest.mark.exhaustive
def test_many_shares_that_were_moved_inside_still_sum_to_one(key):
    d = dist.Dirichlet(np.full(50, 0.05, np.float16))
    assert np.isfinite(run(lambda: d.log_prob(d.sample(key, 20)))).all()


@pytest.mark.exhaustive
def test_a_draw_that_was_moved_inside_follows_its_bound(key):
    assert run(jax.grad(lambda low: dist.Uniform(low, low + 0.25).sample(key)), 2.0**20) == 1
    slope = jax.grad(lambda low, scale: dist.TruncatedNormal(0.0, scale, low).sample(key))
    assert_allclose(run(jax.vmap(slope), np.ones(3), np.array([1e-4, 1e-6, 1e-9])), 1, rtol=1e-6)


def test_typed_and_legacy_keys_give_the_same_draws():
    assert_array_equal(
        *(Normal().sample(make(3), 4) for make in (jax.random.PRNGKey, jax.random.key))
    )
    d = Mixture(Categorical(probs=[1, 1]), StudentT([3, 5]))
    assert jax.eval_shape(lambda key: d.sample(key, 4), jax.random.PRNGKey(3)).shape == (4,)


def test_a_wrong_key_shape_or_argument_is_explained(key):
    d = Normal(np.zeros((2, 3)))
    with pytest.raises(TypeError, match="single JAX random key"):
        d.sample(0)
    with pytest.raises(ValueError, match="negative size"):
        d.sample(key, -1)
    with pytest.raises(TypeError, match="shape"):
        d.sample(key, 2.5)
    with pytest.raises(ValueError, match=r"does not broadcast against batch_shape \(2, 3\)"):
        d.log_prob(np.zeros(2))
    with pytest.raises(ValueError, match="shape ends with the event_shape"):
        d.to_event(1).log_prob(np.zeros(1))


def test_a_level_exactly_on_a_step_belongs_to_it():
    trials = np.arange(1, 200, 2)

    def medians(p):
        fair, waiting = dist.Binomial(trials, probs=p), dist.NegativeBinomial(trials, probs=p)
        return fair.median(), fair.isf(0.5), waiting.median()

    assert_array_equal(run(medians, np.float32(0.5)), [trials // 2, trials // 2, trials - 1])


def test_a_part_of_weight_zero_sets_no_extreme_quantile():
    def ends(probs):
        parts = dist.Uniform([0.0, 5.0], [1.0, 6.0])
        mixtures = [Mixture(Categorical(probs=probs), each) for each in (parts, list(parts))]
        return [d.interval(1.0) for d in (*mixtures, dist.ZeroInflated(parts[1], gate=probs[1]))]

    assert_array_equal(run(ends, np.float32([1, 0])), [[0, 1], [0, 1], [5, 6]])


def test_a_tail_that_has_rounded_to_its_limit_has_gradient_zero():
    def total(scale):
        each = [
            dist.HalfNormal(scale),
            Normal(0.0, scale),
            dist.Rayleigh(scale),
            dist.LogNormal(0.0, scale),
        ]
        return [d.log_cdf(1e30) for d in each]

    assert_array_equal(run(jax.jacrev(total), np.float32(1e-8)), 0)
