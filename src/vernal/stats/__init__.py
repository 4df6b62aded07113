"""Distributions with the names and conventions of `scipy.stats`.

Each name is a class. Calling it with parameters gives a frozen distribution, which is a pytree. As
in SciPy, a method can also be called on the class itself, with the parameters after the method's
own argument.

>>> from vernal import stats
>>> round(float(stats.norm.cdf(3.0, loc=1.0, scale=2.0)), 4)
0.8413
>>> waiting = stats.gamma(2.0, scale=3.0)
>>> waiting.rvs(size=5, random_state=key).shape, float(waiting.mean())
((5,), 6.0)
"""

from vernal.stats.circular import vonmises
from vernal.stats.continuous import (
    beta,
    cauchy,
    chi2,
    expon,
    f,
    fisk,
    gamma,
    genextreme,
    gennorm,
    genpareto,
    gompertz,
    gumbel_r,
    halfcauchy,
    halfnorm,
    invgamma,
    invgauss,
    laplace,
    laplace_asymmetric,
    logistic,
    lognorm,
    loguniform,
    norm,
    pareto,
    rayleigh,
    skewnorm,
    t,
    triang,
    truncnorm,
    uniform,
    weibull_min,
)
from vernal.stats.discrete import (
    bernoulli,
    betabinom,
    binom,
    categorical,
    geom,
    hypergeom,
    nbinom,
    poisson,
    randint,
)
from vernal.stats.matrices import invwishart, wishart
from vernal.stats.multivariate import (
    dirichlet,
    dirichlet_multinomial,
    multinomial,
    multivariate_normal,
    multivariate_t,
    vonmises_fisher,
)

__all__ = [
    "bernoulli",
    "beta",
    "betabinom",
    "binom",
    "categorical",
    "cauchy",
    "chi2",
    "dirichlet",
    "dirichlet_multinomial",
    "expon",
    "f",
    "fisk",
    "gamma",
    "genextreme",
    "gennorm",
    "genpareto",
    "geom",
    "gompertz",
    "gumbel_r",
    "halfcauchy",
    "halfnorm",
    "hypergeom",
    "invgamma",
    "invgauss",
    "invwishart",
    "laplace",
    "laplace_asymmetric",
    "logistic",
    "lognorm",
    "loguniform",
    "multinomial",
    "multivariate_normal",
    "multivariate_t",
    "nbinom",
    "norm",
    "pareto",
    "poisson",
    "randint",
    "rayleigh",
    "skewnorm",
    "t",
    "triang",
    "truncnorm",
    "uniform",
    "vonmises",
    "vonmises_fisher",
    "weibull_min",
    "wishart",
]


def __dir__() -> list[str]:
    return __all__
