import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve

from tests.metrics import predictions as p
from vernal import distributions as dist
from vernal import metrics

LEVELS = (np.arange(15) + 0.5) / 15


def test_pit_is_the_cdf_and_the_error_its_distance_from_uniform():
    expected = p.EACH.cdf(p.Y[:, None]) @ p.WEIGHTS
    np.testing.assert_allclose(metrics.pit(p.NUMBERS, p.Y), expected, rtol=1e-5)
    error = abs(stats.ecdf(expected).cdf.evaluate(LEVELS) - LEVELS).mean()
    assert metrics.calibration_error(p.NUMBERS, p.Y) == pytest.approx(error, rel=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("pred", "draw"),
    [
        (dist.Geometric(probs=0.5), lambda rng: rng.geometric(0.5, 4000) - 1),
        (dist.Censored(dist.Logistic(), 0.0), lambda rng: rng.logistic(size=4000).clip(0)),
    ],
)
def test_a_right_prediction_with_point_masses_is_calibrated(pred, draw, key):
    y = draw(np.random.default_rng(0))
    assert stats.kstest(metrics.pit(pred, y, key=key), "uniform").pvalue > 0.01
    assert metrics.calibration_error(pred, y) < 0.01
    assert metrics.calibration_error(pred, y + 1) > 0.2
    with pytest.raises(ValueError, match="Pass key="):
        metrics.pit(pred, y)


@pytest.mark.parametrize(
    ("pred", "y", "chances", "hits"),
    [
        (p.COINS, p.FLIPS, p.CHANCES, p.FLIPS),
        (p.CLASSES, p.LABELS, p.PROBS.max(1), p.PROBS.argmax(1) == p.LABELS),
    ],
)
def test_the_error_of_labels_weights_the_curve_of_scikit_learn(pred, y, chances, hits):
    observed, predicted = calibration_curve(hits, chances, n_bins=15, strategy="uniform")
    counts = np.histogram(chances, 15, (0, 1))[0]
    expected = np.average(abs(observed - predicted), weights=counts[counts > 0])
    assert metrics.calibration_error(pred, y) == pytest.approx(expected, rel=2e-6)


def test_a_bin_includes_its_upper_edge_and_the_first_includes_zero():
    pred = dist.Bernoulli(probs=[0.0, 0.5, 0.75, 1.0])
    # The bins predict 0.25 and 0.875, and each observes 0.5.
    assert metrics.calibration_error(pred, [1, 0, 1, 0], bins=2) == (0.25 + 0.375) / 2
