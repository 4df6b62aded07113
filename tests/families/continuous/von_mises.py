"""The spec of `VonMises`."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs, log_uniform
from tests.families.references import Reference, root_of
from tests.families.spec import Edge, LogProbTiming, Sampler, SamplerTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, ZERO, Pair, search
from vernal import distributions as dist

MOST_CONCENTRATION = 30  # Where the tails are summed as a Fourier series, which cancels.


@lru_cache(8)
def harmonics(concentration: mpf) -> list[mpf]:
    """I_k / (k I_0), from the ratios of neighbouring orders."""
    ratios = [ZERO]
    for k in range(int(70 + 2.5 * concentration), 0, -1):
        ratios.append(concentration / (2 * k + concentration * ratios[-1]))
    return [c / k for k, c in enumerate(itertools.accumulate(ratios[:0:-1], mp.fmul), 1)]


@dataclass(frozen=True)
class VonMises(Family):
    loc: mpf
    concentration: mpf

    def support(self) -> Pair:
        return -mp.pi, +mp.pi

    def has_tails(self) -> bool:
        return self.concentration <= MOST_CONCENTRATION

    def log_prob(self, x: mpf) -> mpf:
        total = 2 * mp.pi * mp.besseli(0, self.concentration)
        return self.concentration * mp.cos(x - self.loc) - mp.log(total)

    def tails(self, x: mpf) -> Pair:
        def turns(angle):
            waves = mp.polyval([*harmonics(self.concentration)[::-1], 0], mp.expj(angle - self.loc))
            return (angle + 2 * waves.imag) / (2 * mp.pi)

        below = turns(x) - turns(-mp.pi)
        return below, 1 - below

    def quantile(self, level: Pair) -> mpf:
        return search(self.tails, self.log_prob, level, self.loc, *self.support())

    def entropy(self) -> mpf:
        cosine = mp.besseli(1, self.concentration) / mp.besseli(0, self.concentration)
        return self.concentration * (1 - cosine) - self.log_prob(self.loc)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"loc": draws.choice([0, draws.uniform(-3, 3)]), "concentration": draws.shape()}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> float:
        width = (30 if far else 1) / float(1 + self.concentration) ** 0.5
        return math.remainder(draws.gauss(float(self.loc), width), 2 * math.pi)


class Wrapped:
    """SciPy's, cut at -pi and not opposite its mode."""

    def __init__(self, loc, concentration):
        self.centred = stats.vonmises(concentration, loc)
        self.loc, self.concentration = loc, concentration

    def support(self):
        return -np.pi, np.pi

    def cdf(self, x):
        return self.centred.cdf(x) - self.centred.cdf(-np.pi)

    def ppf(self, q):
        return root_of(self.cdf, -np.pi, np.pi)(q)

    def reference(self):
        variance = 1 - special.i1e(self.concentration) / special.i0e(self.concentration)
        return Reference(
            self.centred.logpdf, self.cdf, self.ppf, self.loc, variance, self.centred.entropy()
        )


TIMED = {"loc": locs, "concentration": log_uniform(0.5, 50)}

SPEC = Spec(
    dist.VonMises,
    cases={
        "von_mises": Case(
            lambda t: dist.VonMises(t * PAIR, t + PAIR**2),
            lambda t, i: Wrapped(t * PAIR[i], t + PAIR[i] ** 2).reference(),
            kl=True,
        )
    },
    tables=[Table(VonMises, [Edge({"loc": 1, "concentration": c}, [0, 1], [INF]) for c in (0, 2)])],
    sampler=Sampler(dist.VonMises, Wrapped, [(0, 0), (3, 0.5), (-1, 20), (0, 1e6)], float64=True),
    stats=Stats("vonmises", {"kappa": 1.5}, is_plain=False),
    log_prob_timings=[LogProbTiming(TIMED, ["numpyro", "distrax"])],
    sampler_timing=SamplerTiming(
        TIMED, None, lambda rng, loc, c: rng.vonmises(loc, c), peers=["numpyro", "tfp"]
    ),
    notes="`mean` and `variance` are the circular ones.",
)
