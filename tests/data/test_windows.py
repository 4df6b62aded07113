import tracemalloc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import assert_trees_equal
from vernal import distributions as dist
from vernal import nn
from vernal.data import Windows

exhaustive = pytest.mark.exhaustive
SERIES = [np.arange(12.0), 100 + np.arange(22.0)]


def by_loop(series, length):
    whole = [own[t - length : t + 1] for own in series for t in range(length, len(own))]
    return np.array([window for window in whole if not np.isnan(window).any()], np.float32)


@pytest.mark.parametrize("shape", [(), (2,)])
def test_windows_equal_a_loop_and_cross_neither_gaps_nor_series(shape):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(steps, *shape)) for steps in (4, 20, 9)]
    series[1].reshape(20, -1)[[0, 6, 8], -1] = np.nan
    windows, expected = Windows(series, 3), by_loop(series, 3)
    assert len(windows) == len(expected)
    for index in (slice(None), slice(None, None, -2), slice(0), -1, [4, 0]):
        x, y = windows[index]
        assert_array_equal(x, expected[:, :-1][index])
        assert_array_equal(y, expected[:, -1][index])
    assert_allclose(windows.latest(), [own[-3:] for own in series], rtol=1e-6)
    assert_array_equal(Windows(series, 3, sequence=True)[:][1], expected[:, 1:])


def test_series_give_the_same_windows_however_they_are_kept():
    dated = [pd.Series(own, pd.date_range("2020", periods=len(own))) for own in SERIES]
    groups = pd.Series(np.concatenate(SERIES)).groupby(np.repeat([*"ab"], [12, 22]))
    forms = [dated, dict(enumerate(SERIES)), iter(SERIES), [own.tolist() for own in SERIES]]
    for form in [*forms, list(map(pl.Series, SERIES)), pd.Series(SERIES), groups]:
        assert_trees_equal(Windows(form, 3)[:], Windows(SERIES, 3)[:])
    for one in (SERIES[0], dated[0], SERIES[0].tolist()):
        assert_trees_equal(Windows(one, 3)[:], Windows(SERIES[:1], 3)[:])


def test_columns_of_frames_are_matched_and_chosen_by_name():
    first, second = (pd.DataFrame({"price": -own, "sales": own}) for own in SERIES)
    x, y = Windows([first, pl.from_pandas(second[["sales", "price"]])], 3, target="sales")[:]
    expected = by_loop(SERIES, 3)
    assert_array_equal(x, np.stack([-expected[:, :-1], expected[:, :-1]], -1))
    assert_array_equal(y, expected[:, -1])


def test_a_series_is_not_copied():
    series = np.zeros(1_000_000, np.float32)
    tracemalloc.start()
    windows = Windows([series] * 3, 500)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(windows) == 3 * (len(series) - 500)
    assert held < series.nbytes / 100
    assert peak < 2 * series.nbytes


class Level(vn.Module):
    level: jax.Array

    def __call__(self, x):
        return dist.Normal(self.level + 0 * x[..., -1], 1.0)


def levels(key):
    return vn.Ensemble(lambda k: Level(jax.random.normal(k)), 2, key=key)


def test_fit_trains_on_the_earlier_windows_and_validates_on_the_latest(key):
    def objective(model, batch, key):
        y = batch[1]
        return (
            y.mean() + 0 * model.level,
            model,
            {"late": (y % 100 >= 18).mean() + (y == 10).mean()},
        )

    options = {"validation": 0.2, "batch_size": 8, "steps": 30, "progress": False}
    history = vn.fit(
        levels(key), Windows(SERIES, 2), key=key, objective=objective, **options
    ).history
    assert_allclose(history["validation_loss"], np.mean([10, 11, 118, 119, 120, 121]), rtol=1e-6)
    assert not history["late"].any()
    # Three steps are an epoch, which each member takes in an order of its own.
    assert_allclose(history["loss"][:3].mean(0), np.mean([*range(2, 10), *range(102, 118)]))
    assert (history["loss"][:, 0] != history["loss"][:, 1]).any()


@exhaustive
def test_validation_of_a_sequence_scores_each_held_out_step_once(key):
    windows = Windows([own[:, None] / 100 for own in SERIES], 2, target=0, sequence=True)
    options = {"validation": 0.2, "steps": 1, "optimizer": optax.sgd(0.0), "progress": False}
    history = vn.fit(Level(jnp.zeros(())), windows, key=key, **options).history
    y = np.array([10, 11, 118, 119, 120, 121]) / 100
    assert_allclose(history["validation_loss"], np.mean(y**2 + np.log(2 * np.pi)) / 2, rtol=1e-5)


@exhaustive
def test_a_classifier_numbers_the_labels_of_windows(key):
    windows = Windows(np.tile([3, 7, 5], 30), 2)
    model = nn.Classifier(*windows[:], key=key, width=8)
    model = vn.fit(model, windows, key=key, steps=100, progress=False).model
    x, y = windows[:3]
    assert_array_equal(vn.predict(model, x).mode(), model.encode_labels(y))


@exhaustive
def test_a_resumed_run_notices_one_changed_value(key, tmp_path):
    series = np.zeros(5000)
    options = {"key": key, "steps": 2, "checkpoint": tmp_path, "progress": False}
    first, again = (vn.fit(levels(key), Windows(series, 2), **options) for _ in range(2))
    assert_trees_equal(again.model, first.model)
    series[1002] = 1
    with pytest.raises(ValueError, match="data"):
        vn.fit(levels(key), Windows(series, 2), **options)


@exhaustive
def test_a_target_outside_the_support_is_found_in_any_window(key):
    series = np.ones(5000)
    series[4999] = 2.5
    model = nn.Sequential([eqx.nn.Identity(), nn.Head(dist.Poisson, 2, key=key)])
    with pytest.raises(ValueError, match=r"row 4997 of windows\[0:\] is 2.5"):
        vn.fit(model, Windows(series, 2), key=key)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ({"a": np.ones(9), "b": np.ones(3)}, {}, r"series\['b'\] has 3 steps, .* shorter length"),
        ([1, 2, np.nan, 4, 5, 6], {}, "3 steps at most between its missing values"),
        (np.ones((9, 9)), {}, r"one series or several.*pass \[series\]"),
        ([np.ones(9), np.ones((9, 2))], {}, r"Each step of series\[1\] has shape \(2,\)"),
        ([1, 2, 3, np.inf], {}, "infinite in row 3"),
        ([], {}, "series is empty"),
        (pd.Series(1.0, pd.date_range("2020", periods=9)[::-1]), {}, "sort_index"),
        ([pd.DataFrame({"t": pd.date_range("2020", periods=9)})], {}, "'t', holds dates"),
        ([pd.DataFrame({"a": range(9)})], {"target": "b"}, r"the columns \['a'\]"),
        (np.ones(9), {"target": 0}, "drop target"),
    ],
)
def test_bad_series_get_the_cause_and_the_fix(series, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Windows(series, 3, **options)


def test_no_forecast_starts_from_a_gap():
    with pytest.raises(ValueError, match=r"series\[1\] has a NaN in its last 2 steps"):
        Windows([[1, 2, 3], [1, 2, 3, np.nan]], 2).latest()


def test_windows_with_columns_in_another_order_are_refused(key):
    frame = pd.DataFrame({"price": SERIES[0], "sales": SERIES[0]})
    first, second = (Windows(own, 2, target="sales") for own in (frame, frame.iloc[:, ::-1]))
    with pytest.raises(ValueError, match=r"validation differ.*order is \['sales', 'price'\]"):
        vn.fit(Level(jnp.zeros(())), first, validation=second, key=key)


def test_missing_times_get_a_warning_and_windows_are_no_array():
    with pytest.warns(UserWarning, match="not evenly spaced"):
        windows = Windows(pd.Series(1.0, pd.date_range("2020", periods=9).delete(4)), 2)
    with pytest.raises(TypeError, match=r"x, y = windows\[:\]"):
        vn.predict(Level(jnp.zeros(())), windows)
