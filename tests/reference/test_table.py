import jax
import numpy as np
import pytest

from tests.distributions.families import quick_jit
from tests.reference import scoring

LABELS = 7  # The most in any case.


def with_all_labels(case):
    """The same case with impossible labels added, so that one compilation serves every length."""
    is_about_the_end = case["family"] == "Categorical" and case["regime"] == "edge"
    if case["family"] not in ("Categorical", "Multinomial") or is_about_the_end:
        return case

    def padded(value, filler):
        return value + [filler] * (LABELS - len(value)) if isinstance(value, list) else value

    params = {n: padded(v, "-inf" if n == "logits" else 0) for n, v in case["params"].items()}
    return case | {"params": params, "x": padded(case["x"], 0)}


FAMILIES = {name: list(map(with_all_labels, cases)) for name, cases in scoring.read().items()}
# Slow to compile, and their float64 kernels are those of families that are checked in it.
SAME_KERNELS = {
    "AffineGumbel",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "CensoredNormal",
    "Chi2",
    "Dirichlet",
    "InverseGamma",
    "Multinomial",
    "NormalLaplaceMixture",
    "SigmoidNormal",
    "ZeroInflatedPoisson",
}
RUNS = [(family, np.float32) for family in FAMILIES]
RUNS += [(family, np.float64) for family in FAMILIES if family not in SAME_KERNELS]


@pytest.mark.parametrize(("family", "dtype"), RUNS)
def test_every_case_is_within_its_tolerance(family, dtype):
    with jax.enable_x64(dtype is np.float64):
        results = list(scoring.results(FAMILIES[family], dtype, quick_jit))
    assert len(results) == len(FAMILIES[family])
    assert [pair for pair in results if scoring.excess(*pair, dtype) > 1] == []
