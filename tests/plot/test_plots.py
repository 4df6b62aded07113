import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.calibration import calibration_curve

import vernal as vn
from tests.metrics import predictions as p
from vernal import distributions as dist
from vernal import plot
from vernal.train.fit import Run

NAN = np.nan


@pytest.fixture
def ax():
    return Figure().subplots()


def run_of(**history):
    run = object.__new__(Run)
    object.__setattr__(run, "history", {name: np.array(v) for name, v in history.items()})
    return run


def drawn(ax, color):
    return [line.get_xydata().tolist() for line in ax.lines if line.get_color() == color]


def test_each_member_has_its_losses_and_its_checkpoint(ax):
    run = run_of(
        loss=[[4, 8], [3, 7], [2, NAN], [1, NAN]],
        validation_loss=[[5, 9], [4, NAN]],
        validation_step=[2, 4],
        best_step=[4, 2],
    )
    assert plot.training_curves(run, ax=ax) is ax
    assert drawn(ax, "C0") == [[[1, 4], [2, 3], [3, 2], [4, 1]], [[2, 5], [4, 4]], [[4, 4]]]
    np.testing.assert_equal(drawn(ax, "C1"), [[[1, 8], [2, 7]], [[2, 9], [4, NAN]], [[2, 9]]])


def test_a_long_run_without_validation_is_averaged_in_blocks(ax):
    run = run_of(loss=np.arange(1000.0), validation_loss=[], validation_step=[], best_step=1000)
    plot.training_curves(run, ax=ax)
    assert drawn(ax, "C0") == [[[step + 5.5, step + 4.5] for step in range(0, 1000, 10)]]


@pytest.mark.parametrize("x", [None, p.LOC[:, 1:2]])
def test_bands_are_the_quantiles_in_order(x, ax):
    loc, scale = p.LOC[:, 0], p.SCALE[:, 0]
    plot.bands(dist.Normal(loc, scale), p.Y, x=x, ax=ax)
    order = np.argsort(loc if x is None else x[:, 0])
    across = np.arange(p.ROWS) if x is None else x[order, 0]
    for line, values in zip(ax.lines, (loc, p.Y), strict=True):
        np.testing.assert_allclose(line.get_data(), [across, values[order]], atol=1e-6)
    for band, mass in zip(ax.collections, (0.9, 0.5), strict=True):
        assert band.get_label() == f"{mass:.0%} interval"
        outline = band.get_paths()[0].vertices
        heights = [outline[outline[:, 0] == place, 1] for place in across]
        expected = np.transpose(stats.norm.interval(mass, loc, scale))[order]
        np.testing.assert_allclose([(h.min(), h.max()) for h in heights], expected, atol=1e-5)


def test_calibration_draws_the_curve_of_scikit_learn_and_one_diagonal(ax):
    for label in ("first", "second"):
        plot.calibration(p.COINS, p.FLIPS, label=label, ax=ax)
    observed, predicted = calibration_curve(p.FLIPS, p.CHANCES, n_bins=15, strategy="uniform")
    np.testing.assert_allclose(ax.lines[1].get_data(), [predicted, observed], atol=1e-6)
    error = f"(error {vn.metrics.calibration_error(p.COINS, p.FLIPS):.3f})"
    assert ax.get_legend_handles_labels()[1] == ["calibrated", f"first {error}", f"second {error}"]


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.training_curves({}), TypeError, "the Run"),
        (lambda: plot.bands(dist.Normal([0, 0]), x=[0, NAN]), ValueError, "NaN.* in row 1"),
        (lambda: plot.bands(p.CLASSES), TypeError, r"plot\.calibration"),
        (lambda: plot.bands(p.NUMBERS.components), ValueError, "one number for each row"),
        (lambda: plot.bands(p.NUMBERS, x=p.LOC), ValueError, r"x\[:, 0\]"),
        (lambda: plot.bands(p.NUMBERS, p.Y[:, None]), ValueError, "broadcast"),
        (lambda: plot.calibration(p.NUMBERS, p.Y[:, None]), ValueError, "broadcast"),
        (lambda: plot.calibration(p.COINS, p.FLIPS, ax=Figure()), TypeError, "one matplotlib Axes"),
    ],
)
def test_bad_arguments_are_refused(draw, error, message):
    with pytest.raises(error, match=message):
        draw()


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"vernal\[plot\]"):
        plot.calibration(p.COINS, p.FLIPS)


@pytest.mark.parametrize(
    "x",
    [
        1.7e9 + np.arange(5.0),
        1_700_000_000_000 + np.arange(5),
        pd.date_range("2020-01-01", periods=5, tz="UTC"),
    ],
)
def test_bands_keep_close_timestamps_apart(x, ax):
    plot.bands(dist.Normal(np.zeros(5)), x=x, ax=ax)
    assert (np.diff(ax.lines[0].get_xydata()[:, 0]) == 1).all()


def test_names_stay_plain_text():
    names = r"cost in $ per $\\unit", "_$x^$"
    y, x = (pd.Series(np.arange(3.0), name=name) for name in names)
    ax = vn.plot.bands(dist.Normal(np.arange(3.0), 1.0), y, x=x, ax=Figure().subplots())
    ax.figure.draw_without_rendering()  # It raises if either is read as mathematics.
    labels = ax.get_ylabel(), ax.get_xlabel()
    assert tuple(label.replace(r"\$", "$").strip() for label in labels) == names
