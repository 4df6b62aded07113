import jax
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from tests.distributions.families import Uniform, run
from vernal.distributions import Categorical, Mixture, Normal, StudentT

EVEN = Categorical(probs=[1, 1])


def test_wrong_parts_are_rejected():
    with pytest.raises(TypeError, match="must be a Categorical"):
        Mixture([0.5, 0.5], Normal([0, 1]))
    with pytest.raises(TypeError, match="takes a distribution"):
        Mixture(EVEN, [Normal(), 1.0])
    for components in (Normal(), Normal(np.zeros((2, 3)))):
        with pytest.raises(ValueError, match="on the last batch axis"):
            Mixture(EVEN, components)


def test_one_component_is_shared_by_all_the_weights():
    d = Mixture(Categorical(probs=[1, 2, 3]), Normal([4.0]))
    assert d.expand(2).components.batch_shape == (2, 3)
    assert_allclose(d.log_prob(4.0), stats.norm.logpdf(0), rtol=1e-6)


@pytest.mark.exhaustive
def test_far_tails_and_quantiles_of_separated_components():
    d, q = Mixture(EVEN, Normal([-100, 100])), np.array([1e-30, 0.25, 0.625])
    log_cdf, isf = run(lambda q: (d.log_cdf([-130, 108]), d.isf(q)), q)
    assert_allclose(log_cdf, [stats.norm.logsf(30) - np.log(2), -stats.norm.sf(8) / 2], rtol=2e-5)
    wanted = np.array([-100, -100, 100]) + stats.norm.ppf([2e-30, 0.5, 0.25])
    assert_allclose(-isf, wanted, rtol=1e-6)


@pytest.mark.exhaustive
def test_quantiles_of_heavy_tailed_components_invert_scipys_cdf():
    df, loc, scale = [0.7, 3, 50], [0, 1e3, -5], [1, 1e-1, 20]
    d = Mixture(Categorical(probs=[1, 1, 1]), StudentT(df, loc, scale))
    q = np.array([1e-12, 0.05, 0.5, 0.8, 0.999])
    x = run(d.icdf, q).astype(float)[:, None]
    below, above = (stats.t.cdf(x + h * abs(x), df, loc, scale).mean(1) for h in (-1e-4, 1e-4))
    assert np.all((below < q) & (q < above))


@pytest.mark.exhaustive
def test_a_quantile_in_a_gap_of_the_support_is_its_left_end():
    d = Mixture(Categorical(probs=[1, 3]), Uniform([0, 2], [1, 3]))
    quantiles, log_prob = run(lambda q: (d.icdf(q), d.log_prob(1.5)), [0, 0.125, 0.25, 0.625, 1])
    assert_allclose(quantiles, [0, 0.5, 1, 2.5, 3], rtol=1e-6)
    assert log_prob == -inf


def test_moments_neither_cancel_nor_leave_the_float_range():
    def moments(loc, scale):
        d = Mixture(EVEN, Normal(loc, scale))
        return d.variance()[0], d.stddev()

    loc, scale = (
        np.array([[1e6, 1e6 + 1], [0, 2e20], [0, 2e-25]]),
        np.array([[0.5], [1e20], [1e-25]]),
    )
    variance, stddev = run(moments, loc, scale)
    assert variance == 0.5
    assert_allclose(stddev, 2**0.5 * scale[:, 0], rtol=1e-6)


def test_an_undefined_moment_counts_unless_its_weight_is_exactly_zero():
    def spread(logit, df):
        d = Mixture(Categorical(logits=[0, logit]), StudentT([3.0, df], [0.0, 1.0]))
        return d.variance(), d.stddev() ** 2

    logits, dfs = np.array([-inf, -inf, -200, 0]), np.array([0.5, 1.5, 1.5, 0.5])
    assert_allclose(run(jax.vmap(spread), logits, dfs), [[3, 3, inf, nan]] * 2, rtol=1e-6)


def test_a_component_of_weight_zero_does_not_spoil_gradients():
    def variance(loc, scale):
        return Mixture(Categorical(probs=[1, 0]), StudentT([3, 0.5], loc, scale)).variance()

    found = run(jax.grad(variance, (0, 1)), np.array([0.0, 1]), np.ones(2))
    assert_allclose(found, [[0, 0], [6, 0]], rtol=1e-6)


def test_sample_and_log_prob_gives_the_density_of_the_unrounded_draw(key):
    d = Mixture(EVEN, Normal([-1e6, 1e6], 1e-4))
    _, log_prob = run(lambda: d.sample_and_log_prob(key, 2000))
    assert_allclose(-log_prob.mean(), stats.norm(0, 1e-4).entropy() + np.log(2), atol=0.07)


def test_a_mixture_of_categoricals_is_a_categorical():
    table = np.array([[[0.1, 0.6, 0.3], [0.5, 0.1, 0.4]], [[1, 0, 0], [0.4, 0.6, 0]]])
    d, wanted = Mixture(Categorical(probs=[1, 3]), Categorical(probs=table)), [0.25, 0.75] @ table
    probs, mode, entropy = run(lambda: (d.probs, d.mode(), d.entropy()))
    assert_allclose(probs, wanted, rtol=1e-6)
    assert_array_equal(mode, [0, 0])
    assert_allclose(entropy, special.entr(wanted).sum(1), rtol=1e-6)


def test_other_mixtures_have_no_probs_mode_or_entropy():
    d = Mixture(EVEN, Normal([0, 1]))
    assert not hasattr(d, "probs")
    for method in (d.mode, d.entropy):
        with pytest.raises(NotImplementedError, match="Mixture has no formula"):
            method()


def test_a_draw_from_many_components_takes_memory_for_one(key):
    count = 4096
    d = Mixture(Categorical(logits=np.zeros(count)), Normal(np.arange(count), 0.01))
    program = jax.jit(lambda d: d.sample(key, count)).lower(d).compile()
    assert program.memory_analysis().temp_size_in_bytes < count**2 / 4
    x = np.asarray(program(d))
    assert stats.kstest(x, stats.uniform(0, count).cdf).pvalue > 1e-3
    assert stats.kstest(x - x.round(), stats.norm(0, 0.01).cdf).pvalue > 1e-3
