"""`Empirical` as a forecast that is scored."""

import numpy as np
import pytest
import scoringrules
from numpy.testing import assert_allclose

from vernal import distributions as dist
from vernal import metrics

DRAWS = np.random.default_rng(0).gamma(2.0, size=(4, 51)).astype(np.float32)


def test_scores_and_intervals_are_those_of_the_draws():
    d, y = dist.Empirical(DRAWS), np.float32([-1, 1, 2, 30])
    wanted = scoringrules.crps_ensemble(y, DRAWS, estimator="nrg").mean()
    assert_allclose(metrics.crps(d, y), wanted, rtol=1e-6)
    assert_allclose(d.interval(0.8), np.quantile(DRAWS, [0.1, 0.9], 1, method="inverted_cdf"))


def test_a_level_on_a_step_belongs_to_it_from_both_sides():
    d, counts = dist.Empirical(np.arange(1.0, 101)), np.arange(1, 100)
    assert d.icdf(counts / 100).tolist() == d.isf(1 - counts / 100).tolist() == counts.tolist()


def test_no_draws_or_a_missing_one_is_rejected():
    with pytest.raises(ValueError, match="samples is empty"):
        dist.Empirical([])
    with pytest.raises(ValueError, match="samples must be finite"):
        dist.Empirical([1.0, np.nan])
