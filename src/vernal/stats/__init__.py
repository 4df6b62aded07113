"""The distributions under the names and conventions of `scipy.stats`.

Each name is a class. Called, it gives a frozen distribution, which is a pytree. A method called on
the class itself takes the parameters after its own argument.

>>> from vernal import stats
>>> round(float(stats.norm.cdf(3.0, loc=1.0, scale=2.0)), 4)
0.8413
>>> waiting = stats.gamma(2.0, scale=3.0)
>>> waiting.rvs(size=5, random_state=key).shape, float(waiting.mean())
((5,), 6.0)
"""

from vernal.stats.continuous import (
    beta,
    cauchy,
    chi2,
    expon,
    gamma,
    gumbel_r,
    halfcauchy,
    halfnorm,
    invgamma,
    laplace,
    logistic,
    lognorm,
    norm,
    pareto,
    t,
    truncnorm,
    uniform,
    weibull_min,
)
from vernal.stats.discrete import bernoulli, betabinom, binom, categorical, geom, nbinom, poisson
from vernal.stats.multivariate import dirichlet, multinomial, multivariate_normal

__all__ = [
    "bernoulli",
    "beta",
    "betabinom",
    "binom",
    "categorical",
    "cauchy",
    "chi2",
    "dirichlet",
    "expon",
    "gamma",
    "geom",
    "gumbel_r",
    "halfcauchy",
    "halfnorm",
    "invgamma",
    "laplace",
    "logistic",
    "lognorm",
    "multinomial",
    "multivariate_normal",
    "nbinom",
    "norm",
    "pareto",
    "poisson",
    "t",
    "truncnorm",
    "uniform",
    "weibull_min",
]
