"""Modes, results that algebra gives, and the entropies that have no closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from tests.distributions.families import run
from tests.families.catalog import SPECS
from tests.families.tiers import tiered
from vernal import distributions as dist


@pytest.mark.parametrize(
    "name", [tiered("mode" in spec.quick, name) for name, spec in SPECS.items() if spec.mode_at]
)
def test_a_mode_has_the_highest_density_on_a_grid(name):
    d = SPECS[name].family(**SPECS[name].mode_at)
    grid = np.arange(30) if d.support.is_discrete else np.linspace(-4, 12, 1601, dtype=np.float32)
    mode, highest = run(lambda: (d.mode(), d.log_prob(grid).argmax()))
    assert abs(mode - grid[highest]) <= 0.011


@pytest.mark.parametrize(
    ("family", "known"),
    [
        tiered("known" in spec.quick, spec.family, known, id=f"{name}-{known.method}")
        for name, spec in SPECS.items()
        for known in spec.known
    ],
)
def test_a_result_is_what_algebra_gives(family, known):
    found = getattr(family(**known.params), known.method)(*known.args)
    assert_allclose(found, known.value, rtol=known.rtol)


@pytest.mark.exhaustive
def test_entropies_of_counts_match_the_full_sum_at_every_width():
    rates = np.float32([0, 1e-6, 0.3, 63, 65, 5000, 9999, 10001, 3e5])
    trials, chances = (
        np.int32([0, 5, 5, 300, 10**5, 10**5]),
        np.float32([0.3, 0, 1, 0.5, 1e-5, 0.4]),
    )
    found = run(
        lambda: [dist.Poisson(rates).entropy(), dist.Binomial(trials, probs=chances).entropy()]
    )
    k = np.arange(400_000)[:, None]
    masses = [
        stats.poisson.pmf(k, rates.astype(float)),
        stats.binom.pmf(k, trials, chances.astype(float)),
    ]
    for entropy, mass in zip(found, masses, strict=True):
        assert_allclose(entropy, special.entr(mass).sum(0), rtol=1e-5)
