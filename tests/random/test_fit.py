import jax
import numpy as np
import pytest

from tests.families.tiers import tiered
from tests.random.fit import WITH_SAMPLER, p_values

RUNS = [tiered("sampler" in spec.quick, name, np.float32) for name, spec in WITH_SAMPLER.items()]
RUNS += [tiered(False, name, np.float64) for name, s in WITH_SAMPLER.items() if s.sampler.float64]


@pytest.mark.parametrize(("name", "dtype"), RUNS)
def test_draws_follow_scipy_in_every_regime(name, dtype):
    with jax.enable_x64(dtype is np.float64):
        assert np.min(p_values(WITH_SAMPLER[name], 20_000, dtype)) > 1e-4
