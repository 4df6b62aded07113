"""Distributions computed by SciPy and NumPy alone, to compare Vernal's with."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import integrate, optimize, special, stats
from scipy.optimize import elementwise


class Reference(NamedTuple):
    """One distribution, in float64. `cdf` and `icdf` are those of each coordinate.

    None stands for a statistic that Vernal has no formula for.
    """

    log_prob: Callable
    cdf: Callable | None = None
    icdf: Callable | None = None
    mean: np.ndarray | None = None
    covariance: np.ndarray | None = None
    entropy: float | None = None
    shape: Callable | None = None  # It gives the skewness and the excess kurtosis.

    @property
    def variance(self):
        size = np.size(self.mean)
        return np.diag(np.reshape(self.covariance, (size, size))).reshape(np.shape(self.mean))


def scalar(d, entropy=True):
    log_prob = d.logpdf if hasattr(d, "logpdf") else d.logpmf
    moments = d.mean(), d.var(), d.entropy() if entropy else None
    return Reference(log_prob, d.cdf, d.ppf, *moments, lambda: d.stats(moments="sk"))


def root_of(cdf, low, high):
    """The quantile function."""

    def icdf(q):
        found = elementwise.find_root(lambda x, q: cdf(x) - q, (low, high), args=(q,))
        return np.where(cdf(low) >= q, low, found.x)

    return icdf


def by_quantiles(log_prob, cdf, icdf):
    """With the moments and the entropy as integrals over the levels."""

    def average(f):
        return integrate.tanhsinh(lambda q: f(icdf(q)), 1e-16, 1 - 1e-16, atol=1e-14).integral

    mean = average(lambda x: x)
    second, third, fourth = (average(lambda x, n=n: (x - mean) ** n) for n in (2, 3, 4))
    shape = third / second**1.5, fourth / second**2 - 3
    return Reference(log_prob, cdf, icdf, mean, second, -average(log_prob), lambda: shape)


def truncated(d, low, high):
    below, mass = d.cdf(low), d.cdf(high) - d.cdf(low)
    return by_quantiles(
        lambda x: d.logpdf(x) - np.log(mass),
        lambda x: (d.cdf(x) - below) / mass,
        lambda q: d.ppf(below + q * mass),
    )


def without_moments(d):
    return Reference(d.logpdf, d.cdf, d.ppf)


def labels(weights):
    return scalar(stats.rv_discrete(values=(range(len(weights)), weights / np.sum(weights))))


def gaussian(loc, covariance):
    joint = stats.multivariate_normal(loc, covariance)
    each = stats.norm(loc, np.sqrt(np.diag(covariance)))
    return Reference(joint.logpdf, each.cdf, each.ppf, loc, covariance, joint.entropy())


def mixed(weights, parts):
    weights = np.asarray(weights) / np.sum(weights)

    def average(value):
        return sum(w * value(part) for w, part in zip(weights, parts, strict=True))

    def cdf(x):
        return average(lambda part: part.cdf(x))

    def icdf(q):
        roots = [
            optimize.brentq(lambda x, i=i: cdf(x)[i] - q, -1e3, 1e3, xtol=1e-14)
            for i in np.ndindex(np.shape(mean))
        ]
        return np.reshape(roots, np.shape(mean))

    mean = average(lambda part: part.mean)
    second = average(lambda part: part.covariance + np.multiply.outer(part.mean, part.mean))
    return Reference(
        lambda x: np.log(average(lambda part: np.exp(part.log_prob(x)))),
        cdf,
        icdf,
        mean,
        second - np.multiply.outer(mean, mean),
    )


def normals(locs, scale):
    return [scalar(stats.norm(loc, scale)) for loc in locs]


def shares(a):
    each = stats.beta(a, a.sum() - a)
    joint = stats.dirichlet(a)

    def log_prob(x):
        return joint.logpdf((x / np.sum(x, -1, keepdims=True, dtype=float)).T)

    return Reference(log_prob, each.cdf, each.ppf, joint.mean(), joint.cov(), joint.entropy())


def tallies(n, p):
    each, joint = stats.binom(n, p), stats.multinomial(n, p)
    return Reference(joint.logpmf, each.cdf, each.ppf, joint.mean(), joint.cov(), joint.entropy())


def constant(v):
    return Reference(
        lambda x: np.where(x == v, 0, -np.inf), lambda x: 1.0 * (x >= v), lambda q: v, v, 0.0, 0.0
    )


def tabulated(masses):
    """The distribution on 0, 1, 2, ... with these masses."""
    masses = masses / np.sum(masses)
    counts, below = np.arange(len(masses)), np.cumsum(masses)
    mean = counts @ masses
    return Reference(
        lambda x: np.log(masses[np.int64(x)]),
        lambda x: below[np.int64(x)],
        lambda q: np.searchsorted(below, q),
        mean,
        (counts - mean) ** 2 @ masses,
        special.entr(masses).sum(),
        lambda: stats.rv_discrete(values=(counts, masses)).stats(moments="sk"),
    )


def zero_inflated(gate, d):
    """A continuous distribution of positive numbers, with a point mass at 0."""
    rest = 1 - gate
    return Reference(
        lambda x: np.where(x == 0, np.log(gate), np.log(rest) + d.logpdf(x)),
        lambda x: gate + rest * d.cdf(x),
        lambda q: d.ppf(max(q - gate, 0) / rest),
        rest * d.mean(),
        rest * d.moment(2) - (rest * d.mean()) ** 2,
        stats.entropy([gate, rest]) + rest * d.entropy(),
    )


def censored(d, low, high):
    ends, masses = np.array([low, high]), np.array([d.cdf(low), d.sf(high)])
    nodes, weights = special.roots_legendre(40)
    between = low + (high - low) * (nodes + 1) / 2

    def log_prob(x):
        return np.select([x == low, x == high], np.log(masses), d.logpdf(x))

    def average(f):
        return masses @ f(ends) + (high - low) / 2 * (weights * d.pdf(between)) @ f(between)

    mean = average(lambda x: x)
    return Reference(
        log_prob,
        lambda x: np.where(x >= high, 1, d.cdf(x)),
        lambda q: np.clip(d.ppf(q), low, high),
        mean,
        average(lambda x: (x - mean) ** 2),
        -average(log_prob),
    )


def hidden_normals(initial, transition, locs, scale, steps):
    """A hidden Markov model as a mixture over every path."""
    paths = [np.array(path) for path in itertools.product(range(len(initial)), repeat=steps)]
    return mixed(
        [initial[path[0]] * transition[path[:-1], path[1:]].prod() for path in paths],
        [gaussian(locs[path], scale**2 * np.eye(steps)) for path in paths],
    )
