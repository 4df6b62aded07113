import jax
import numpy as np
import pytest
from scipy import optimize, special, stats

from tests.metrics import predictions as p
from vernal import distributions as dist
from vernal import metrics


@pytest.mark.parametrize(("rows", "mass", "rank"), [(9, 0.9, 9), (99, 0.55, 55)])
def test_for_a_normal_the_conformal_interval_is_that_of_ranked_residuals(rows, mass, rank):
    loc, log_scale, y = np.random.default_rng(0).normal(size=(3, rows, 2))
    scale = np.exp(log_scale)
    pred = dist.Normal(loc, scale).to_event(1)
    ends = jax.jit(lambda pred, y: metrics.fit_conformal(pred, y, mass).interval(pred))(pred, y)
    radius = np.sort(abs(y - loc) / scale, 0)[rank - 1] * scale
    np.testing.assert_allclose(ends, [loc - radius, loc + radius], rtol=1e-5, atol=1e-5)


def test_a_wrong_model_covers_exactly_as_promised_over_all_choices_of_the_new_row():
    pred, y = dist.Logistic(p.LOC[:, 0], p.SCALE[:, 0] / 10), np.exp(p.Y)
    orders = (np.arange(p.ROWS)[:, None] + np.arange(p.ROWS)) % p.ROWS

    @jax.jit
    @jax.vmap
    def interval(order, y):
        return metrics.fit_conformal(pred[order[1:]], y[1:], 0.9).interval(pred[order[0]])

    low, high = jax.device_get(interval(orders, y[orders]))
    assert np.sum((low <= y) & (y <= high)) == 54


def test_targets_tied_with_the_margin_are_inside():
    @jax.jit
    @jax.vmap
    def interval(loc, scale, y):
        pred = dist.Normal(loc, scale)
        return metrics.fit_conformal(pred, y.repeat(9)).interval(pred)

    y, loc, log_scale = np.random.default_rng(0).normal(size=(3, 2000)).astype(np.float32)
    low, high = jax.device_get(interval(loc, np.exp(3 * log_scale), y))
    assert np.all((low <= y) & (y <= high))


def test_conformal_intervals_refuse_what_they_cannot_guarantee():
    with pytest.raises(ValueError, match="at least 99 calibration rows"):
        metrics.fit_conformal(p.NUMBERS, p.Y, 0.99)
    with pytest.raises(TypeError, match="use fit_temperature"):
        metrics.fit_conformal(p.CLASSES, p.LABELS)
    with pytest.raises(ValueError, match="same model"):
        metrics.Conformal(jax.numpy.zeros(2), 0.9).interval(p.NUMBERS)
    fit = jax.jit(lambda y: metrics.fit_conformal(dist.Normal(0.0, 1.0), y, 0.5))
    assert np.isnan(fit(np.array([0, 1, np.nan])).margin)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("pred", "probs", "y"),
    [
        (p.CLASSES, p.PROBS, p.LABELS),
        (p.COINS, np.stack([1 - p.CHANCES, p.CHANCES], 1), p.FLIPS.astype(int)),
    ],
)
def test_the_temperature_is_the_one_that_scipy_finds(pred, probs, y):
    def scaled(temperature):
        return special.softmax(np.log(probs) / temperature, 1)

    def nll(temperature):
        return -np.log(scaled(temperature)[np.arange(p.ROWS), y]).mean()

    best = optimize.minimize_scalar(nll, bounds=(0.1, 10), options={"xatol": 1e-9}).x
    temperature = metrics.fit_temperature(pred, y)
    assert temperature == pytest.approx(best, rel=1e-5)
    tempered = metrics.apply_temperature(pred, temperature)
    expected = scaled(best) if pred is p.CLASSES else scaled(best)[:, 1]
    np.testing.assert_allclose(tempered.probs, expected, rtol=1e-4)


def test_the_temperature_follows_the_size_of_the_logits_and_skips_masked_classes():
    @jax.jit
    @jax.vmap
    def temperature(logits, y):
        return metrics.fit_temperature(dist.Categorical(logits=logits), y)

    sizes = np.array([1e-2, 1, 1e4, 1])
    logits = np.stack([0 * sizes, sizes, sizes - np.inf], 1)
    expected = [*sizes[:3] / stats.logistic.ppf(0.75), np.nan]
    labels = np.array([[0, 1, 1, 1]] * 3 + [[1, 1, 1, 1]])
    np.testing.assert_allclose(temperature(logits, labels), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("chance", "y", "message"),
    [
        (0.9, [1, 1], "Every label"),
        (0.9, [0, 1], "random guessing"),
        (1.0, [0, 1], "probability of 0"),
    ],
)
def test_no_best_temperature_is_an_error(chance, y, message):
    with pytest.raises(ValueError, match=message):
        metrics.fit_temperature(dist.Bernoulli(probs=chance), y)


@pytest.mark.parametrize("temperature", [0, -1.0, np.nan, [1.0, 2.0]])
def test_a_temperature_is_one_positive_number(temperature):
    with pytest.raises(ValueError, match="one finite number above 0"):
        metrics.apply_temperature(p.COINS, temperature)


def test_a_conformal_can_be_made_from_numbers():
    ends = metrics.Conformal(0.5, 0.5).interval(dist.Uniform(-2.0, 2.0))
    np.testing.assert_allclose(ends, [-2, 2], atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "mass", "rank"),
    [(5, 5 / 6, 5), (5, np.float32(5 / 6), 5), (9, 1 - 0.7, 3), (9, 0.3001, 4)],
)
def test_the_rounding_of_a_mass_does_not_move_the_conformal_rank(rows, mass, rank):
    pred = dist.Normal(0.0, 1.0)
    conformal = metrics.fit_conformal(pred, np.arange(1.0, rows + 1), mass)
    np.testing.assert_allclose(conformal.interval(pred)[1], rank, rtol=1e-5)
