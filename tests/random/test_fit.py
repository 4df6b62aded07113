import jax
import numpy as np
import pytest

from tests.random.fit import CASES, p_values

RUNS = [(name, np.float32) for name in CASES]
RUNS += [(name, np.float64) for name in ("Normal", "Gamma", "Poisson", "Binomial")]


@pytest.mark.parametrize(("name", "dtype"), RUNS)
def test_draws_follow_scipy_in_every_regime(name, dtype):
    with jax.enable_x64(dtype is np.float64):
        assert np.min(p_values(CASES[name], 20_000, dtype)) > 1e-4
