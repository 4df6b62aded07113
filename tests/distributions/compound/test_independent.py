import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from tests.distributions.families import MATRIX, Uniform, run
from vernal.distributions import Independent, MultivariateNormal, Normal


def test_to_event_joins_the_last_axes():
    d = Normal(np.zeros((2, 3, 4)))
    assert d.to_event(0) is d
    assert d.to_event().event_shape == (2, 3, 4)
    twice = d.to_event(np.int64(1)).to_event(1)
    assert (twice.batch_shape, twice.event_shape) == ((2,), (3, 4))


def test_wrong_parts_are_rejected():
    for n in (-1, 2):
        with pytest.raises(ValueError, match="from 0 to the number of batch axes"):
            Independent(Normal([0, 1]), n)
    with pytest.raises(TypeError, match="an integer"):
        Independent(Normal([0, 1]), 0.5)
    with pytest.raises(TypeError, match="takes a distribution"):
        Independent(np.zeros(2), 1)


def test_tails_are_joint_and_accurate_where_the_cdf_rounds_to_one():
    d, x = Normal(np.zeros(3)).to_event(1), np.array([[0.0, 1, -1], [20, 20, 20]])
    cdf, log_sf = run(lambda x: (d.cdf(x), d.log_sf(x)), x)
    joint = stats.norm.cdf(x).prod(1)
    assert_allclose(cdf, joint, rtol=1e-6)
    assert_allclose(log_sf, [np.log1p(-joint[0]), np.log(3) + stats.norm.logsf(20)], rtol=1e-6)


def test_one_coordinate_outside_its_support_rules_the_event_out():
    found = Uniform(0, [1, 2]).to_event(1).log_prob([[0.5, 1.5], [1.5, 0.5], [np.nan, 9]])
    assert_allclose(found, [-np.log(2), -np.inf, np.nan], rtol=1e-6)


def test_independent_vectors_have_a_block_diagonal_covariance():
    d = MultivariateNormal(np.zeros(3), covariance_matrix=[MATRIX, 2 * MATRIX]).to_event(1)
    covariance, quantile = run(lambda: (d.covariance(), d.icdf(0.75)))
    blocks = linalg.block_diag(MATRIX, 2 * MATRIX)
    assert_allclose(covariance, blocks.reshape(2, 3, 2, 3))
    assert_allclose(quantile.ravel(), stats.norm.ppf(0.75) * np.diag(blocks) ** 0.5, rtol=1e-6)
