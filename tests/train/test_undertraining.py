import jax
import numpy as np
import pytest

import vernal as vn
from vernal import distributions as dist
from vernal import nn

NOISE = np.random.default_rng(0).normal(0, 3, 64)


def fit(y):
    model = nn.Learnable(dist.Normal(0.0, 1.0))
    return vn.fit(model, y, key=jax.random.key(0), validation=None, progress=False).model()


def test_a_distribution_within_reach_gets_its_maximum_likelihood_without_a_warning():
    y = 6 + NOISE
    fitted = fit(y)
    np.testing.assert_allclose([fitted.loc, fitted.scale], [y.mean(), y.std()], rtol=1e-3)


@pytest.mark.parametrize("y", [20 + NOISE, 170 + NOISE, -1e6 + NOISE, 100 * NOISE])
def test_one_that_is_left_short_of_its_data_gets_a_warning(y):
    with pytest.warns(UserWarning, match="before a Learnable reached the data"):
        fit(y)
