"""The straight-through option, and labels that are ruled out."""

import jax
import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose

from tests.distributions.families import run
from vernal import distributions as dist

LOGITS = np.float32([0.5, -1, 0.25])
VALUES = np.float32([1, 2, 4])


@pytest.mark.parametrize(
    ("relaxed", "hard", "rounded"),
    [
        (dist.RelaxedBernoulli, dist.Bernoulli, np.round),
        (dist.RelaxedOneHotCategorical, dist.OneHotCategorical, lambda x: x == x.max(-1)[:, None]),
    ],
)
def test_straight_through_draws_are_rounded_and_keep_their_gradient(relaxed, hard, rounded, key):
    def total(logits, straight_through):
        x = relaxed(0.5, logits=logits, straight_through=straight_through).sample(key, 100)
        return (x @ VALUES).sum(), x

    def results(logits):
        draws = [jax.grad(total, has_aux=True)(logits, option) for option in (False, True)]
        x, pair = (
            draws[1][1],
            [relaxed(0.5, logits=logits, straight_through=True), hard(logits=logits)],
        )
        methods = [
            [d.log_prob(x), d.mean(), d.variance(), d.entropy(), d.mode(), d.median()] for d in pair
        ]
        return draws, methods

    ((soft_slope, soft), (slope, x)), (found, wanted) = run(results, LOGITS)
    assert x.dtype == np.float32
    assert_allclose(x, rounded(soft), rtol=0)
    assert_allclose(slope, soft_slope, rtol=1e-6)
    for ours, theirs in zip(found, wanted, strict=True):
        assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.exhaustive
def test_a_cold_draw_has_a_finite_density_and_a_masked_label_no_share(key):
    def results(logits):
        x, log_prob = dist.RelaxedOneHotCategorical(
            [[1e-3], [2.0]], logits=logits
        ).sample_and_log_prob(key, 500)
        masked, kept = (dist.RelaxedOneHotCategorical(2.0, logits=w) for w in (logits, logits[:2]))
        warm = x[:, 1, 0]
        return log_prob.sum(), (x, log_prob, masked.log_prob(warm), kept.log_prob(warm[:, :2]))

    slope, (x, log_prob, masked, kept) = run(
        jax.grad(results, has_aux=True), np.float32([0, 1, -inf])
    )
    assert np.isfinite(log_prob).all()
    assert np.isfinite(slope).all()
    assert x[..., 2].max() < 1e-37
    assert_allclose([masked, log_prob[:, 1, 0]], [kept, kept], atol=1e-5)


@pytest.mark.exhaustive
def test_a_cold_relaxed_bernoulli_has_nearly_the_moments_of_its_limit():
    d = dist.RelaxedBernoulli(1e-3, probs=0.3)
    # The sigmoid's turn takes temperature times the density at the step off the variance.
    assert_allclose([d.mean(), d.variance()], [0.3, 0.21 * (1 - 1e-3)], rtol=1e-5)
