import jax
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from tests.distributions.families import run
from vernal.distributions import Categorical


def test_probs_and_logits_are_normalised_whichever_was_given():
    def both(weights, logits):
        pair = Categorical(probs=weights), Categorical(logits=logits)
        return [(d.probs, d.logits, d.mode()) for d in pair]

    for probs, logits, mode in run(
        both, np.array([1e38, 3e38, 0]), np.log([1, 3, 1]) - [0, 0, inf]
    ):
        assert_allclose(probs, [0.25, 0.75, 0], rtol=1e-6)
        assert_allclose(logits, [np.log(0.25), np.log(0.75), -inf], rtol=1e-6)
        assert mode == 1


def test_replace_switches_between_probs_and_logits():
    assert Categorical(logits=[0, 1]).replace(probs=[1, 3]).probs.tolist() == [0.25, 0.75]


def test_a_nearly_certain_label_keeps_its_small_log_prob_and_entropy():
    def results(logits, probs):
        d = Categorical(logits=logits)
        return d.log_prob(0), d.entropy(), d.log_cdf(0), d.sf(0), Categorical(probs=probs).logits

    *found, logits = run(results, np.array([0.0, -20]), np.array([[1, 1e-9], [1e30, 1e-30]]))
    small = np.exp(-20)
    assert_allclose(found, [-small, 21 * small, -small, small], rtol=1e-6)
    assert_allclose(logits, [[-1e-9, np.log(1e-9)], [0, np.log(1e-60)]], rtol=1e-6, atol=1e-38)


def test_a_label_whose_mass_underflows_keeps_its_logs():
    d = Categorical(logits=[0, -200])
    assert run(lambda: (d.log_prob(1), d.log_sf(0))) == (-200, -200)


def test_quantiles_at_ties_and_beside_impossible_labels():
    def quantiles(tenths, levels):
        return Categorical(probs=[0.1] * 10).icdf(tenths), Categorical(probs=[0, 1, 0, 1]).icdf(
            levels
        )

    tied, gapped = run(quantiles, np.arange(1, 10) / 10, np.array([1e-9, 0.5, 0.51]))
    assert_array_equal(tied, np.arange(9))
    assert_array_equal(gapped, [1, 1, 3])


def test_gradients_are_true_at_a_mass_of_zero():
    def gradients(probs, logits):
        mass = jax.grad(lambda p: Categorical(probs=p).prob(1))(probs)
        return mass, jax.grad(lambda t: Categorical(logits=t).stddev())(logits)

    assert_array_equal(run(gradients, np.array([1.0, 0]), np.array([0, -inf])), [[0, 1], [0, 0]])


def test_curvature_at_tied_logits_is_that_of_log_softmax():
    hessian = run(jax.hessian(lambda t: Categorical(logits=t).log_prob(0)), np.zeros(3))
    assert_allclose(hessian, 1 / 9 - np.eye(3) / 3, rtol=1e-6)


def test_masked_labels_are_never_drawn(key):
    counts = np.bincount(Categorical(logits=[0, -inf, np.log(3), -inf]).sample(key, 4000), None, 4)
    assert counts[1] == counts[3] == 0
    assert stats.binomtest(counts[0], 4000, 0.25).pvalue > 1e-4


@pytest.mark.parametrize("method", ["log_prob", "cdf", "log_sf", "icdf"])
def test_many_labels_at_many_points_plan_no_array_of_both(method):
    def total(logits, x):
        return getattr(Categorical(logits=logits), method)(x).sum()

    shapes = (jax.ShapeDtypeStruct(shape, np.float32) for shape in [(2, 10_000), (50_000, 1)])
    program = jax.jit(jax.value_and_grad(total)).lower(*shapes).compile()
    assert program.memory_analysis().temp_size_in_bytes < 2**25


def test_tails_of_many_labels_match_sums_and_skip_impossible_labels():
    rng = np.random.default_rng(0)
    logits = np.where(rng.random(300) < 0.5, -inf, rng.normal(size=300) - np.arange(300))
    logits[[0, -1]] = 0, -300

    def tails(logits, x):
        d = Categorical(logits=logits)
        return d.cdf(x), d.log_sf(x), jax.grad(lambda t: Categorical(logits=t).log_sf(200))(logits)

    cdf, log_sf, gradient = run(tails, logits, np.arange(299))
    logs = special.log_softmax(logits)
    assert_allclose(cdf, np.exp(logs).cumsum()[:-1], rtol=1e-6)
    assert_allclose(log_sf, np.logaddexp.accumulate(logs[::-1])[-2::-1], rtol=1e-6)
    beyond = special.softmax(np.where(np.arange(300) > 200, logits, -inf))
    assert_allclose(gradient, beyond - np.exp(logs), atol=2e-5)
    assert not np.diff(cdf)[logits[1:-1] == -inf].any()
