import jax
import numpy as np
import pytest

from tests.distributions.families import quick_jit
from tests.reference import scoring

FAMILIES = scoring.read()
# Slow to compile, and their float64 kernels are those of families that are checked in it.
SAME_KERNELS = {
    "Beta",
    "Binomial",
    "Categorical",
    "Chi2",
    "Dirichlet",
    "InverseGamma",
    "Multinomial",
}
RUNS = [(family, np.float32) for family in FAMILIES]
RUNS += [(family, np.float64) for family in FAMILIES if family not in SAME_KERNELS]


@pytest.mark.parametrize(("family", "dtype"), RUNS)
def test_every_case_is_within_its_tolerance(family, dtype):
    with jax.enable_x64(dtype is np.float64):
        results = list(scoring.results(FAMILIES[family], dtype, quick_jit))
    assert len(results) == len(FAMILIES[family])
    assert [pair for pair in results if scoring.excess(*pair, dtype) > 1] == []
