"""Families as a user would write them, and every family beside a SciPy reference."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special, stats

from tests.distributions.references import (
    censored,
    constant,
    gaussian,
    hidden_normals,
    labels,
    mixed,
    normals,
    scalar,
    shares,
    tabulated,
    tallies,
    without_moments,
    zero_inflated,
)
from vernal import bijectors, constraints
from vernal import distributions as dist
from vernal.testing.conformance.compiling import quick_jit


def run(function, *args):
    """Compile many cases as one program, with `args` traced, and return NumPy arrays."""
    return jax.tree.map(np.asarray, quick_jit(lambda *a: function(*a))(*args))


class Exponential(dist.Distribution):
    """Has one tail function, and so needs the defaults for the rest."""

    rate: jax.Array = dist.parameter(constraints.positive)
    support = constraints.nonnegative

    def _log_prob(self, x):
        return jnp.log(self.rate) - self.rate * x

    def _log_sf(self, x):
        return -self.rate * x

    def _mean(self):
        return 1 / self.rate

    def _variance(self):
        return self.rate**-2


class Uniform(dist.Distribution):
    """Has a constraint and a support that depend on parameters."""

    low: jax.Array = dist.parameter(constraints.real)
    high: jax.Array = dist.parameter(constraints.greater_than("low"))

    @property
    def support(self):
        return constraints.interval(self.low, self.high)

    def _log_prob(self, x):
        return -jnp.log(self.high - self.low)

    def _cdf(self, x):
        return (x - self.low) / (self.high - self.low)

    def _icdf(self, q):
        return self.low + q * (self.high - self.low)

    def _mean(self):
        return (self.low + self.high) / 2

    def _stddev(self):
        return (self.high - self.low) / 12**0.5


class Geometric(dist.Distribution):
    """Is discrete and unbounded."""

    probs: jax.Array = dist.parameter(constraints.unit_interval)
    support = constraints.nonnegative_integer

    def _log_prob(self, x):
        return jnp.log(self.probs) + x * jnp.log1p(-self.probs)

    def _log_sf(self, x):
        return (x + 1) * jnp.log1p(-self.probs)

    def _mean(self):
        return 1 / self.probs - 1

    def _variance(self):
        return self._mean() / self.probs


class Binomial(dist.Distribution):
    """Has an integer parameter, and nothing but a mass function."""

    total_count: jax.Array = dist.parameter(constraints.nonnegative_integer)
    probs: jax.Array = dist.parameter(constraints.unit_interval)

    @property
    def support(self):
        return constraints.integer_interval(0, self.total_count)

    def _log_prob(self, x):
        return jax.scipy.stats.binom.logpmf(x, self.total_count, self.probs)


class Case(NamedTuple):
    """`make(t)` has batch_shape (2,), and `reference(t, i)` is its element i, for t near 1.

    Every parameter moves with t, and they have unequal ranks, so that padding matters.
    """

    make: Callable
    reference: Callable
    event_shape: tuple = ()
    is_discrete: bool = False
    reparameterized: bool = True
    point: object = None  # An event inside the support, if the usual one is not.


PAIR = np.array([0.5, -1.0])
TRIPLE = np.array([1.0, -0.5, 0.25])
TABLE = np.array([[1.0, -1.0, 0.5], [0.0, 2.0, -2.0]])
ROOT = np.array([[1.0, 0.0, 0.0], [0.5, 2.0, 0.0], [-0.75, 0.25, 0.5]])
MATRIX = ROOT @ ROOT.T
COUNTS = np.arange(200)


def spd(t):
    return MATRIX + t * np.eye(3)


def multivariate(name, matrix, covariance):
    return Case(
        lambda t: dist.MultivariateNormal(t * TABLE, **{name: matrix(t)}),
        lambda t, i: gaussian(t * TABLE[i], covariance(matrix(t))),
        (3,),
    )


def like(make, frozen, *, entropy=True, **options):
    """A scalar family's case. Both functions take t, and a number that differs by element."""
    is_discrete = hasattr(frozen(1.0, 1.0), "pmf")
    return Case(
        lambda t: make(t, t + PAIR**2),
        lambda t, i: scalar(frozen(t, t + PAIR[i] ** 2), entropy),
        is_discrete=is_discrete,
        reparameterized=not is_discrete,
        **options,
    )


CASES = {
    "cauchy": like(dist.Cauchy, stats.cauchy),
    "laplace": like(dist.Laplace, stats.laplace),
    "logistic": like(dist.Logistic, stats.logistic),
    "gumbel": like(dist.Gumbel, stats.gumbel_r),
    "log_normal": like(
        lambda t, u: dist.LogNormal(t - 1, u / 8),
        lambda t, u: stats.lognorm(u / 8, 0, np.exp(t - 1)),
    ),
    "uniform": like(lambda t, u: dist.Uniform(-t, u), lambda t, u: stats.uniform(-t, t + u)),
    "exponential": like(lambda t, u: dist.Exponential(u), lambda t, u: stats.expon(0, 1 / u)),
    "weibull": like(dist.Weibull, lambda t, u: stats.weibull_min(u, 0, t)),
    "half_normal": like(lambda t, u: dist.HalfNormal(u), lambda t, u: stats.halfnorm(0, u)),
    "half_cauchy": like(lambda t, u: dist.HalfCauchy(u), lambda t, u: stats.halfcauchy(0, u)),
    "gamma": like(lambda t, u: dist.Gamma(u - 0.6, t), lambda t, u: stats.gamma(u - 0.6, 0, 1 / t)),
    "chi2": like(lambda t, u: dist.Chi2(2 * u), lambda t, u: stats.chi2(2 * u)),
    "inverse_gamma": like(
        lambda t, u: dist.InverseGamma(9 * u, 15 * t), lambda t, u: stats.invgamma(9 * u, 0, 15 * t)
    ),
    "beta": like(dist.Beta, stats.beta, point=0.375),
    "truncated_normal": like(
        lambda t, u: dist.TruncatedNormal(t, u, -t, t * t),
        lambda t, u: stats.truncnorm(-2 * t / u, (t * t - t) / u, t, u),
    ),
    "bernoulli": like(
        lambda t, u: dist.Bernoulli(probs=u / 3), lambda t, u: stats.bernoulli(u / 3), point=0
    ),
    "binomial": like(
        lambda t, u: dist.Binomial(7, logits=u - 2),
        lambda t, u: stats.binom(7, special.expit(u - 2)),
    ),
    "poisson": like(lambda t, u: dist.Poisson(2 * u), lambda t, u: stats.poisson(2 * u)),
    "geometric": like(
        lambda t, u: dist.Geometric(probs=u / 5), lambda t, u: stats.geom(u / 5, loc=-1)
    ),
    "negative_binomial": like(
        lambda t, u: dist.NegativeBinomial(2 * t, probs=u / 4),
        lambda t, u: stats.nbinom(2 * t, 1 - u / 4),
    ),
    "dirichlet": Case(
        lambda t: dist.Dirichlet(t + TABLE**2),
        lambda t, i: shares(t + TABLE[i] ** 2),
        (3,),
        point=[0.25, 0.125, 0.625],
    ),
    "multinomial": Case(
        lambda t: dist.Multinomial(9, logits=t * TABLE / 2),
        lambda t, i: tallies(9, special.softmax(t * TABLE[i] / 2)),
        (3,),
        is_discrete=True,
        reparameterized=False,
        point=[3, 5, 1],
    ),
    "normal": Case(
        lambda t: dist.Normal(t * PAIR, t + 0.5),
        lambda t, i: scalar(stats.norm(t * PAIR[i], t + 0.5)),
    ),
    "student_t": Case(
        lambda t: dist.StudentT(9 * t, t * PAIR, t + 0.5),
        lambda t, i: scalar(stats.t(9 * t, t * PAIR[i], t + 0.5)),
    ),
    "categorical": Case(
        lambda t: dist.Categorical(logits=t * TABLE),
        lambda t, i: labels(special.softmax(t * TABLE[i])),
        is_discrete=True,
        reparameterized=False,
    ),
    "independent": Case(
        lambda t: dist.Normal(t * TABLE, t + 0.5).to_event(1),
        lambda t, i: gaussian(t * TABLE[i], (t + 0.5) ** 2 * np.eye(3)),
        (3,),
    ),
    "nested_mixture": Case(
        lambda t: dist.Mixture(
            dist.Categorical(probs=t + TABLE[:, :2] ** 2),
            dist.Mixture(dist.Categorical(logits=t * TRIPLE), dist.Normal(t * TABLE, t)),
        ),
        lambda t, i: mixed(
            t + TABLE[i, :2] ** 2,
            [mixed(np.exp(t * TRIPLE), normals(t * row, t)) for row in TABLE],
        ),
        reparameterized=False,
    ),
    "mixture_of_vectors": Case(
        lambda t: dist.Mixture(
            dist.Categorical(logits=t * TABLE[:, :2]),
            dist.MultivariateNormal(t * TABLE, scale_tril=t * ROOT),
        ),
        lambda t, i: mixed(
            np.exp(t * TABLE[i, :2]), [gaussian(t * row, t * t * MATRIX) for row in TABLE]
        ),
        (3,),
        reparameterized=False,
    ),
    "by_covariance": multivariate("covariance_matrix", spd, lambda m: m),
    "by_precision": multivariate("precision_matrix", spd, np.linalg.inv),
    "by_scale_tril": multivariate("scale_tril", lambda t: ROOT + t * np.tri(3), lambda m: m @ m.T),
    "beta_binomial": like(
        lambda t, u: dist.BetaBinomial(t, u, 7), lambda t, u: stats.betabinom(7, t, u)
    ),
    "delta": Case(lambda t: dist.Delta(t * PAIR), lambda t, i: constant(t * PAIR[i])),
    "low_rank": Case(
        lambda t: dist.LowRankMultivariateNormal(t * TABLE, t * ROOT[:, :2], t + TRIPLE**2),
        lambda t, i: gaussian(
            t * TABLE[i], t * t * ROOT[:, :2] @ ROOT[:, :2].T + np.diag(t + TRIPLE**2)
        ),
        (3,),
    ),
    "mixture_of_families": Case(
        lambda t: dist.Mixture(
            dist.Categorical(logits=t * TABLE[:, :2]),
            [dist.Laplace(-t, t), dist.Exponential(t + PAIR**2)],
        ),
        lambda t, i: mixed(
            np.exp(t * TABLE[i, :2]),
            [scalar(stats.laplace(-t, t)), scalar(stats.expon(0, 1 / (t + PAIR[i] ** 2)))],
        ),
        reparameterized=False,
    ),
    "transformed": Case(
        lambda t: dist.Transformed(dist.Gumbel(t * PAIR, t), bijectors.Affine(t, -t)),
        lambda t, i: scalar(stats.gumbel_l(t - t * t * PAIR[i], t * t)),
    ),
    "logit_normal": Case(
        lambda t: dist.Transformed(dist.Normal(t * PAIR, t), bijectors.Sigmoid()),
        lambda t, i: without_moments(stats.johnsonsb(-PAIR[i], 1 / t)),
        point=0.375,
    ),
    "zero_inflated": Case(
        lambda t: dist.ZeroInflated(dist.Exponential(t + PAIR**2), gate=t / 5),
        lambda t, i: zero_inflated(t / 5, stats.expon(0, 1 / (t + PAIR[i] ** 2))),
        reparameterized=False,
    ),
    "zero_inflated_counts": Case(
        lambda t: dist.ZeroInflated(dist.Geometric(probs=t / (4 + PAIR)), gate=t / 5),
        lambda t, i: tabulated(
            t / 5 * (COUNTS == 0) + (1 - t / 5) * stats.geom.pmf(COUNTS + 1, t / (4 + PAIR[i]))
        ),
        is_discrete=True,
        reparameterized=False,
        point=0,
    ),
    "censored": Case(
        lambda t: dist.Censored(dist.Normal(t * PAIR, t), -t, 2 * t),
        lambda t, i: censored(stats.norm(t * PAIR[i], t), -t, 2 * t),
    ),
    "hidden_markov": Case(
        lambda t: dist.HiddenMarkov(
            dist.Categorical(logits=t * PAIR),
            dist.Categorical(logits=t * TABLE[:, :2]),
            dist.Normal(t * TABLE[:, 1:], t),
            3,
        ),
        lambda t, i: hidden_normals(
            special.softmax(t * PAIR), special.softmax(t * TABLE[:, :2], 1), t * TABLE[i, 1:], t, 3
        ),
        (3,),
        reparameterized=False,
    ),
    "user_exponential": Case(
        lambda t: Exponential(t + PAIR**2),
        lambda t, i: scalar(stats.expon(scale=1 / (t + PAIR[i] ** 2)), entropy=False),
    ),
    "user_uniform": Case(
        lambda t: Uniform(t * PAIR - 2, 3 * t),
        lambda t, i: scalar(stats.uniform(t * PAIR[i] - 2, 3 * t - t * PAIR[i] + 2), entropy=False),
    ),
    "user_geometric": Case(
        lambda t: Geometric(t / (4 + PAIR)),
        lambda t, i: scalar(stats.geom(t / (4 + PAIR[i]), loc=-1), entropy=False),
        is_discrete=True,
        reparameterized=False,
    ),
}
