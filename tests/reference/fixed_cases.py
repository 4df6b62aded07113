"""The cases that a table has whatever its seed."""

from __future__ import annotations

from typing import Any

from tests.reference.compound import (
    AffineGumbel,
    CensoredNormal,
    Delta,
    NormalHiddenMarkov,
    NormalLaplaceMixture,
    SigmoidNormal,
    ZeroInflatedPoisson,
)
from tests.reference.continuous import (
    Beta,
    Cauchy,
    Chi2,
    Dirichlet,
    Exponential,
    Gamma,
    Gumbel,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    Laplace,
    Logistic,
    LogNormal,
    Normal,
    StudentT,
    TruncatedNormal,
    Uniform,
    Weibull,
)
from tests.reference.discrete import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Categorical,
    Geometric,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from tests.reference.family import Family
from tests.reference.multivariate import LowRankMultivariateNormal, MultivariateNormal
from tests.reference.special import (
    INF,
)
from tests.reference.tolerances import Params

STANDARD = {"loc": 0.5, "scale": 2}
SHAPES = {"concentration1": 2, "concentration0": 0.5}
PARTS = {"loc": [-1, 2], "scale": [0.5, 3]}
ORIGIN, FACTOR = [0, 0, 0, 0], [[1, 0], [0.5, -2], [0, 0.25], [3, 1]]
TRIANGLE = [[2, 0, 0, 0], [1, 3, 0, 0], [0, -1, 0.5, 0], [4, 0, 1, 1]]
# A chain that starts in its first state, and can only stay or move on by one.
ONWARDS = {"initial": [1, 0, 0], "transition": [[0.5, 0.5, 0], [0, 0.75, 0.25], [0, 0, 1]]}

# Family, parameters, points for every method, points for log_prob only, levels for icdf.
EDGES: list[tuple[type[Family], Params, list[Any], list[Any], list[float]]] = [
    *((f, STANDARD, [-INF, INF], [0.5], [0, 0.5, 1]) for f in (Normal, Cauchy, Laplace)),
    (StudentT, {**STANDARD, "df": 3}, [-INF, 0.5, INF], [], [0, 0.5, 1]),
    (LogNormal, STANDARD, [-1, 0, INF], [], [0, 1]),
    (Uniform, {"low": -0.7, "high": 2.1}, [-1, -0.7, 2.1, 3], [], [0, 1]),
    (Exponential, {"rate": 2.5}, [-1, 0, INF], [], [0, 1]),
    (Gamma, {"concentration": 2.5, "rate": 3}, [-1, 0, INF], [], [0, 1]),
    *((Gamma, {"concentration": a, "rate": 3}, [0], [-1], []) for a in (0.5, 1)),
    (Beta, {"concentration1": 2, "concentration0": 3}, [-0.5, 0, 1, 1.5], [], [0, 1]),
    *(
        (Beta, {"concentration1": a, "concentration0": b}, [], [0, 1], [0, 1])
        for a, b in ((1, 3), (3, 1), (0.5, 0.5))
    ),
    (TruncatedNormal, {**STANDARD, "low": -1, "high": 3}, [-2, -1, 3, 4], [], [0, 1]),
    (TruncatedNormal, {"loc": 0, "scale": 1, "low": 10, "high": INF}, [9, 10], [INF], [0, 1]),
    (TruncatedNormal, {**STANDARD, "low": -INF, "high": INF}, [1], [], [0, 0.25, 1]),
    (Dirichlet, {"concentration": [1, 2, 3]}, [], [[0, 0.25, 0.75], [0.25, 0, 0.75]], []),
    (Dirichlet, {"concentration": [0.5, 2, 3]}, [], [[0, 0.25, 0.75], [0.5, 0.5, 0.5]], []),
    (Dirichlet, {"concentration": [1, 1, 1]}, [], [[0, 0, 1], [-0.25, 0.5, 0.75]], []),
    (Bernoulli, {"probs": 0.3}, [-1, 0.5, 2], [], [0, 1]),
    *((Bernoulli, {"probs": p}, [0], [1], [0.5]) for p in (0, 1)),
    *((Bernoulli, {"logits": u}, [0], [1], [0.5]) for u in (-INF, INF)),
    (Categorical, {"probs": [0.25, 0, 0.75]}, [-1, 1, 3], [0, 0.5], [0, 0.5, 1]),
    (Categorical, {"probs": [0, 1, 0]}, [0, 1], [2], [0.5]),
    (Categorical, {"logits": [-INF, 0.5, -INF, 2]}, [0, 2], [-1, 1, 4], [0.1, 0.5]),
    (Binomial, {"total_count": 10, "probs": 0.3}, [-1, 0, 2.5, 10, 11], [], [0, 1]),
    (Binomial, {"total_count": 0, "probs": 0.3}, [0], [1], [0.5]),
    *((Binomial, {"total_count": 10, "probs": p}, [0], [3, 10], [0.5]) for p in (0, 1)),
    *((Binomial, {"total_count": 10, "logits": u}, [0], [3, 10], [0.5]) for u in (-INF, INF)),
    (Poisson, {"rate": 3.5}, [-1, 0, 2.5], [], [0, 1]),
    (Poisson, {"rate": 0}, [0, 1], [], [0.5]),
    (NegativeBinomial, {"total_count": 2.5, "probs": 0.3}, [-1, 0, 2.5], [], [0, 1]),
    (NegativeBinomial, {"total_count": 2.5, "probs": 0}, [0, 1], [], [0.5]),
    *(
        (
            Multinomial,
            {"total_count": 5, **p},
            [],
            [[2, 0, 3], [2, 1, 2], [2, 0, 2], [6, 0, -1]],
            [],
        )
        for p in ({"probs": [0.25, 0, 0.75]}, {"logits": [0.5, -INF, 2]})
    ),
    (Multinomial, {"total_count": 5, "probs": [0, 1, 0]}, [], [[0, 5, 0], [1, 4, 0]], []),
    (Multinomial, {"total_count": 0, "probs": [0.25, 0.75]}, [], [[0, 0]], []),
    *((f, STANDARD, [-INF, INF], [0.5], [0, 1]) for f in (Logistic, Gumbel)),
    *((f, {"scale": 2}, [-1, 0, INF], [], [0, 1]) for f in (HalfNormal, HalfCauchy)),
    *((Weibull, {"scale": 2, "concentration": k}, [-1, 0, INF], [], [0, 1]) for k in (0.5, 1, 3)),
    *((Chi2, {"df": df}, [-1, 0, INF], [], [0, 1]) for df in (1, 2, 5)),
    (InverseGamma, {"concentration": 2.5, "rate": 3}, [-1, 0, INF], [], [0, 1]),
    (Geometric, {"probs": 0.3}, [-1, 0, 2.5], [], [0, 1]),
    *((Geometric, p, [0, 1], [], [0.5]) for p in ({"probs": 1}, {"logits": INF})),
    (BetaBinomial, {**SHAPES, "total_count": 10}, [-1, 0, 2.5, 10, 11], [], [0, 1]),
    (BetaBinomial, {**SHAPES, "total_count": 0}, [0], [1], [0.5]),
    *(
        (family, {"loc": ORIGIN, **params}, [], [ORIGIN, [0, INF, 0, -INF]], [])
        for family, params in (
            (MultivariateNormal, {"scale_tril": TRIANGLE}),
            (LowRankMultivariateNormal, {"cov_factor": FACTOR, "cov_diag": [1, 2, 3, 4]}),
            (LowRankMultivariateNormal, {"cov_factor": [[0, 0]] * 4, "cov_diag": [1, 2, 3, 4]}),
        )
    ),
    *((Delta, {"v": v}, [-INF, -1, v, 1e30, INF], [], [0, 1e-30, 0.5, 1]) for v in (0, 0.3, -1e20)),
    (ZeroInflatedPoisson, {"rate": 3.5, "gate": 0.3}, [-1, 0, 2.5], [], [0, 0.2, 1]),
    (ZeroInflatedPoisson, {"rate": 0, "gate": 0.25}, [0, 1], [], [0.5]),
    *(
        (ZeroInflatedPoisson, {"rate": 3.5, **gate}, [0, 2], [], [0.5])
        for gate in ({"gate": 0}, {"gate": 1}, {"gate_logits": -INF}, {"gate_logits": INF})
    ),
    (CensoredNormal, {**STANDARD, "low": -1, "high": 3}, [-2, -1, 3, 4], [], [0, 0.1, 0.95, 1]),
    (CensoredNormal, {**STANDARD, "low": -INF, "high": INF}, [-INF, 1, INF], [], [0, 0.25, 1]),
    (CensoredNormal, {**STANDARD, "low": -60, "high": 60}, [-60, 60], [], [1e-30]),
    (NormalLaplaceMixture, {"logits": [0.5, 0], **PARTS}, [-INF, 2, INF], [], [0, 1]),
    *(
        (NormalLaplaceMixture, {"logits": logits, **PARTS}, [-20, 0.5], [], [0.25])
        for logits in ([0, -INF], [-INF, 0])
    ),
    (SigmoidNormal, STANDARD, [-0.5, 0, 1, 1.5], [0.5], [0, 1]),
    *((AffineGumbel, {"shift": 0.5, "scale": s}, [-INF, INF], [0.5], [0, 1]) for s in (-2, 2)),
    (
        NormalHiddenMarkov,
        {**ONWARDS, "loc": [0, 50, 100], "scale": [1, 1, 1]},
        [],
        [[0, 50, 50, 100], [100, 100, 50, 0], [0, 100, 0, 100], [0, INF, 0, 0]],
        [],
    ),
]

# The ends of the extreme ranges, present for every seed (at seeded points).
ANCHORS: list[tuple[type[Family], Params]] = [
    *((StudentT, {"df": df, "loc": 0, "scale": 1}) for df in (0.5, 1e4, 1e7)),
    *((Gamma, {"concentration": a, "rate": 1}) for a in (1e-4, 1e4, 1e6)),
    *(
        (Beta, {"concentration1": a, "concentration0": b})
        for a, b in ((1e-4, 1e-4), (0.5, 1e6), (1e6, 1e6))
    ),
    *((Dirichlet, {"concentration": [a] * 3}) for a in (1e-4, 1e6)),
    *(
        (f, {"logits": u})
        for f, u in ((Bernoulli, -80), (Bernoulli, 80), (Categorical, [80, 0, -80]))
    ),
    *((Poisson, {"rate": rate}) for rate in (1e-6, 1e5, 1e7)),
    *((Binomial, {"total_count": 1e7, "probs": p}) for p in (1e-7, 0.3)),
    *((Binomial, {"total_count": 100, "logits": u}) for u in (-80, 80)),
    (Multinomial, {"total_count": 1e7, "probs": [0.25, 0.125, 0.625]}),
    *((NegativeBinomial, {"total_count": n, "probs": p}) for n, p in ((1e-4, 0.99), (1e7, 1e-6))),
    *(
        (TruncatedNormal, {"loc": 0, "scale": 1, "low": low, "high": high})
        for low, high in ((10, INF), (-INF, -30), (15, 16))
    ),
]

FAMILIES: list[type[Family]] = [
    *(Normal, LogNormal, Cauchy, StudentT, Uniform, Exponential, Gamma, Beta, Dirichlet),
    *(Bernoulli, Categorical, Binomial, Poisson, Multinomial, NegativeBinomial),
    *(TruncatedNormal, Laplace, Logistic, Gumbel, Weibull, HalfNormal, HalfCauchy),
    *(Chi2, InverseGamma, Geometric),
]

DERIVED_ANCHORS: list[tuple[type[Family], Params]] = [
    *(
        (BetaBinomial, {"concentration1": a, "concentration0": b, "total_count": n})
        for a, b in ((1e-4, 1e-4), (0.5, 1e6), (1e6, 1e6))
        for n in (1000, 1e7)
    ),
    *(
        (LowRankMultivariateNormal, {"loc": ORIGIN, "cov_factor": FACTOR, "cov_diag": diagonal})
        for diagonal in ([1e-8] * 4, [1e-8, 1, 1, 1], [1e8] * 4)
    ),
    *((ZeroInflatedPoisson, {"rate": r, "gate_logits": u}) for r in (1e-6, 1e3) for u in (-80, 80)),
]

DERIVED_FAMILIES: list[type[Family]] = [
    *(BetaBinomial, MultivariateNormal, LowRankMultivariateNormal, ZeroInflatedPoisson),
    *(CensoredNormal, NormalLaplaceMixture, SigmoidNormal, AffineGumbel, NormalHiddenMarkov),
]

# They draw from one stream in this order, so an addition at the end changes no earlier case.
GROUPS = [(ANCHORS, FAMILIES), (DERIVED_ANCHORS, DERIVED_FAMILIES)]
