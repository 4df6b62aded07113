"""The default recipe on formulas, whose best possible scores are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import vernal as vn
from vernal import distributions as dist
from vernal.estimators import EnsembleClassifier, EnsembleRegressor, nll_scorer

pytestmark = pytest.mark.exhaustive


def fitted(x, y, sample_weight=None, **options):
    return EnsembleRegressor(random_state=0, **options).fit(x, y, sample_weight)


def coverage(model, x, y):
    low, high = model.predict_interval(x)
    return np.mean((low <= y) & (y <= high))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_smooth_and_nearly_noiseless_function_is_followed_closely(rng):
    x = rng.uniform(-1, 1, (3000, 2))
    mean = np.sin(3 * x[:, 0]) * np.exp(x[:, 1])
    y = mean + rng.normal(0, 0.003, 3000)
    model = fitted(x[:2000], y[:2000])
    assert np.std(model.predict(x[2000:]) - mean[2000:]) < 0.005 * mean.std()
    assert 0.86 < coverage(model, x[2000:], y[2000:]) < 0.97


def test_each_of_many_peaks_is_found(rng):
    x = rng.uniform(0, 1, (4000, 2))
    peaks = np.sin(4 * x[:, :1]) + 2 * np.arange(5)
    y = peaks[np.arange(4000), rng.integers(5, size=4000)] + rng.normal(0, 0.15, 4000)
    best = np.log(stats.norm(peaks, 0.15).pdf(y[:, None]).mean(1))[3000:].mean()
    assert nll_scorer(fitted(x[:3000], y[:3000]), x[3000:], y[3000:]) > best - 0.1


@pytest.mark.parametrize("formula", [lambda x: np.sin(5 * x[:, 0]), lambda x: x @ [3, 1, 0, -1]])
def test_thirty_rows_give_honest_intervals(rng, formula):
    shares = []
    for _ in range(10):
        x = rng.uniform(0, 1, (530, 4))
        y = formula(x) + rng.normal(0, 0.3, 530)
        shares.append(coverage(fitted(x[:30], y[:30]), x[30:], y[30:]))
    assert 0.85 <= np.mean(shares) < 0.97


@pytest.mark.filterwarnings("ignore:5 of the 1000 targets")
@pytest.mark.parametrize("wild", ["x", "y"])
def test_outliers_change_neither_the_mean_nor_the_intervals(rng, wild):
    x = rng.uniform(-2, 2, (1000, 1))
    data = {"x": x, "y": np.sin(2 * x[:, 0]) + rng.normal(0, 0.1, 1000)}
    data[wild][:5] = 99999
    model, grid = fitted(**data), np.linspace(-1.9, 1.9, 100)[:, None]
    assert_allclose(np.mean(np.diff(model.predict_interval(grid), axis=0)), 0.329, rtol=0.15)
    assert np.sqrt(np.mean((model.predict(grid) - np.sin(2 * grid[:, 0])) ** 2)) < 0.04


def test_a_small_and_far_peak_counts_in_the_mean(rng):
    x = rng.normal(size=(1000, 1))
    y = np.where(rng.random(1000) < 0.08, rng.normal(100, 10, 1000), rng.random(1000))
    assert_allclose(fitted(x, y, steps=500).predict(x).mean(), y.mean(), rtol=0.2)


def test_several_targets_keep_their_units_and_their_names(rng):
    x = rng.uniform(-1, 1, (1500, 1))
    y = pd.DataFrame((x + rng.normal(0, 0.2, (1500, 2))) * [1e-3, 1e3], columns=["small", "large"])
    model = fitted(x[:1000], y[:1000])
    pred = model.predict_distribution(x[1000:])
    scores = vn.metrics.evaluate(pred, y[1000:][["large", "small"]], per_target=True)
    assert_allclose(scores["rmse"], [0.2e-3, 0.2e3], rtol=0.1)
    assert_allclose(scores["coverage"], 0.9, atol=0.04)
    assert model.predict_quantiles(x[:7], [0.1, 0.5, 0.9]).shape == (7, 2, 3)


def test_weights_move_the_mean_as_repeats_would(rng):
    x, is_heavy = rng.uniform(size=(2000, 1)), rng.random(2000) < 0.5
    model = fitted(x, is_heavy + rng.normal(0, 0.5, 2000), np.where(is_heavy, 3, 1))
    assert_allclose(model.predict(x).mean(), 0.75, atol=0.06)


def test_censored_times_give_the_uncensored_median(rng):
    x = rng.uniform(-1, 1, (2000, 1))
    time, stop = np.exp(x[:, 0]) * rng.weibull(2, 2000), rng.uniform(0, 3, 2000)
    y = vn.data.Between(np.minimum(time, stop), np.where(time > stop, np.inf, time))
    expected = np.exp(x[:, 0]) * np.log(2) ** 0.5
    for family in (None, dist.Weibull):
        medians = fitted(x, y, family=family).predict_quantiles(x, 0.5)
        assert np.mean(abs(medians / expected - 1)) < 0.08


def test_claims_follow_their_exposure(rng):
    frame = pd.DataFrame(
        {"zone": rng.choice(["town", "farm"], 6000), "t": rng.uniform(0.01, 2, 6000)}
    )
    claims = rng.poisson(np.where(frame["zone"] == "town", 0.3, 0.1) * frame["t"])
    model = fitted(frame, claims, family=dist.Poisson, exposure="t")
    totals = frame.assign(claims=claims).groupby("zone").sum()
    rates = model.predict(pd.DataFrame({"zone": totals.index, "t": 1.0}))
    assert_allclose(rates, totals["claims"] / totals["t"], rtol=0.15)


def test_class_probabilities_come_near_the_true_ones(rng):
    x = pd.DataFrame(
        {"u": rng.normal(size=4000), "kind": pd.Categorical(rng.integers(3, size=4000))}
    )
    chances = special.softmax(2 * np.eye(3)[x["kind"]] + np.outer(x["u"], [1, 0, -1]), 1)
    y = (rng.random((4000, 1)) > chances.cumsum(1)).sum(1)
    model = EnsembleClassifier(random_state=0).fit(x[:3000], np.array(["a", "b", "c"])[y[:3000]])
    assert "category" in repr(model.schema_)
    assert special.rel_entr(chances[3000:], model.predict_proba(x[3000:])).sum(1).mean() < 0.02
