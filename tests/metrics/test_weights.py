import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scoringrules
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics as sk

from vernal import distributions as dist
from vernal import metrics

RNG = np.random.default_rng(0)
LOC, Y = RNG.normal(size=(2, 12)).astype(np.float32)
LOGITS = RNG.normal(size=(12, 3)).astype(np.float32)
LABELS = np.where(np.arange(12) % 4, LOGITS.argmax(1), LOGITS.argmin(1))
WEIGHTS = np.array([0, 1, 3, 2, 0, 1, 1, 4, 2, 0, 1, 2])
REPEATED = np.repeat(np.arange(12), WEIGHTS)
NUMBERS, CLASSES, KEY = dist.Normal(LOC, 1.5), dist.Categorical(logits=LOGITS), jax.random.key(0)


def all_scores(pred, y, weights=None):
    scores = dict(metrics.evaluate(pred, y, weights=weights))
    if "brier" in scores:
        return scores | {"temperature": metrics.fit_temperature(pred, y, weights=weights)}
    return scores | {
        "pinball": metrics.pinball_loss(pred, y, [0.1, 0.7], weights=weights),
        "interval": metrics.interval_score(pred, y, weights=weights),
        "width": metrics.interval_width(pred, weights=weights),
        "covered": metrics.coverage(pred, y, 0.5, weights=weights),
    }


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize(
    ("pred", "y"), [(NUMBERS, Y), (CLASSES, LABELS)], ids=["numbers", "labels"]
)
@pytest.mark.parametrize(
    ("filler", "score", "form"),
    [
        (np.nan, all_scores, np.array),
        (-100, jax.jit(all_scores), np.array),
        (1e300, all_scores, pd.Series),
    ],
    ids=["eager", "jit", "series"],
)
def test_whole_weights_score_as_repeated_rows_whatever_is_masked(pred, y, filler, score, form):
    expected = all_scores(pred[REPEATED], y[REPEATED])
    found = score(pred, form(np.where(WEIGHTS, y.astype(float), filler)), form(WEIGHTS))
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert found[name] == pytest.approx(float(value), rel=2e-5), name


def test_a_masked_row_needs_no_valid_prediction_and_weights_have_any_size():
    pred = jax.jit(dist.Normal)(LOC, np.where(WEIGHTS, 1.5, -1))
    expected = all_scores(NUMBERS, Y, WEIGHTS)
    for factor in (1e-60, 1e60):
        for name, value in all_scores(pred, Y, factor * WEIGHTS).items():
            assert value == pytest.approx(float(expected[name]), rel=1e-5), name


def test_weights_of_rows_and_of_positions_reach_sequences_and_independent_coordinates():
    loc, y, weights = LOC.reshape(3, 4), Y.reshape(3, 4), WEIGHTS.reshape(3, 4)
    losses, pred = -stats.norm(loc, 1.5).logpdf(y), dist.Normal(loc, 1.5)
    by_position, by_row = np.average(losses, weights=weights), losses.mean(1) @ [1, 0, 3] / 4
    assert_allclose(metrics.nll(pred, y, weights=weights), by_position, rtol=1e-6)
    assert_allclose(metrics.nll(pred, y, weights=[1, 0, 3]), by_row, rtol=1e-6)
    assert_allclose(metrics.nll(pred.to_event(1), y, weights=weights), 4 * by_position, rtol=1e-6)
    with pytest.raises(ValueError, match=r"together. Give weights of shape \(3,\)"):
        metrics.nll(dist.MultivariateNormal(loc, scale_tril=jnp.eye(4)), y, weights=weights)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -2], "negative weight -2 in row 2"),
        ([1, np.nan, 1], "NaN .* in row 1"),
        ([np.inf, 1, 1], "infinity.* in row 0"),
        ([0, 0, 0], "All weights .* are 0"),
        ([1, 1], r"shape \(2,\), but the targets \(3,\)"),
        ([[1], [1], [1]], r"weights\[:, 0\]"),
    ],
)
def test_bad_weights_are_refused_and_give_nan_under_jit(weights, message):
    score = lambda w: metrics.nll(dist.Normal(0.0, 1.0), Y[:3], weights=w)  # noqa: E731
    with pytest.raises(ValueError, match=message):
        score(weights)
    if np.shape(weights) == (3,):
        assert np.isnan(jax.jit(score)(np.array(weights, np.float32)))


def test_a_bad_target_is_named_by_its_own_row_when_others_are_masked():
    with pytest.raises(ValueError, match="7 in row 1"):
        metrics.accuracy(CLASSES[:3], [-1, 7, 0], weights=[0, 1, 1])
    with pytest.raises(ValueError, match="in row 1"):
        metrics.rmse(NUMBERS[:3], [np.nan, np.nan, 0], weights=[0, 1, 1])


def test_the_pinball_loss_and_the_interval_score_match_other_libraries():
    reference = stats.norm(LOC, 1.5)
    each = [sk.mean_pinball_loss(Y, reference.ppf(q), alpha=q) for q in (0.1, 0.7)]
    assert_allclose(metrics.pinball_loss(NUMBERS, Y, 0.1), each[0], rtol=1e-5)
    assert_allclose(metrics.pinball_loss(NUMBERS, Y, [0.1, 0.7]), np.mean(each), rtol=1e-5)
    expected = scoringrules.interval_score(Y, *reference.interval(0.5), 0.5).mean()
    assert_allclose(metrics.interval_score(NUMBERS, Y, 0.5), expected, rtol=1e-5)
    for q in (0, 90, [], [[0.5]]):
        with pytest.raises(ValueError, match="between 0 and 1"):
            metrics.pinball_loss(NUMBERS, Y, q)


def test_the_energy_score_has_no_bias_even_from_two_draws():
    # At its mean, a normal's distances are chi distributed.
    chi_mean = np.sqrt(2) * special.gamma(2) / special.gamma(1.5)
    pred, y = dist.Normal(jnp.zeros(3), 2.0).to_event(), np.zeros((8000, 3), np.float32)
    found = metrics.energy_score(pred, y, key=KEY, samples=2)
    assert_allclose(found, 2 * chi_mean * (1 - np.sqrt(0.5)), rtol=0.025)


@pytest.mark.exhaustive
def test_the_energy_score_of_numbers_is_the_crps_in_value_and_gradient():
    def energy(scale):
        return metrics.energy_score(
            dist.Normal(LOC, scale), Y, key=KEY, samples=20_000, weights=WEIGHTS
        )

    crps = lambda scale: metrics.crps(dist.Normal(LOC, scale), Y, weights=WEIGHTS)  # noqa: E731
    assert_allclose(jax.value_and_grad(energy)(1.5), jax.value_and_grad(crps)(1.5), atol=4e-3)
    assert_allclose(jax.jit(energy)(1.5), energy(1.5), rtol=1e-5)


@pytest.mark.exhaustive
def test_the_energy_score_of_an_ensemble_matches_scoringrules():
    means, y = LOC.reshape(3, 2, 2), Y[:6].reshape(3, 2)
    tril = jnp.array([[1.0, 0.0], [0.9, 0.4]])
    pred = dist.Mixture(
        dist.Categorical(probs=[1, 1]), dist.MultivariateNormal(means, scale_tril=tril)
    )
    chosen = np.take_along_axis(means, RNG.integers(2, size=(3, 3000, 1)), 1)
    draws = chosen + RNG.normal(size=(3, 3000, 2)) @ np.asarray(tril).T
    expected = scoringrules.es_ensemble(y, draws).mean()
    score = functools.partial(metrics.energy_score, key=KEY, samples=20_000)
    assert_allclose(score(pred, y), expected, rtol=0.03)
