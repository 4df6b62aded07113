"""SciPy's discrete distributions: each is that of `loc + K`, for a count K."""

import math

from vernal import distributions as dist
from vernal.constraints import (
    integer_interval,
    nonnegative,
    nonnegative_integer,
    positive,
    simplex,
    unit_interval,
)
from vernal.constraints.domains import probability_above_zero
from vernal.distributions.compound.shifted import shifted, whole
from vernal.parameters.declaration import parameter
from vernal.special.logs import and_complement
from vernal.stats.univariate import Discrete
from vernal.stats.variable import Numbers, OptionalNumbers


class bernoulli(Discrete):
    """1 with probability `p`, and otherwise 0."""

    p: Numbers = parameter(unit_interval)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Bernoulli(probs=self.p), self.loc)


class binom(Discrete):
    """The successes in `n` trials."""

    n: Numbers = parameter(nonnegative_integer)
    p: Numbers = parameter(unit_interval)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Binomial(self.n, probs=self.p), self.loc)


class betabinom(Discrete):
    """The successes in `n` trials that share a probability drawn from `beta(a, b)`."""

    n: Numbers = parameter(nonnegative_integer)
    a: Numbers = parameter(positive)
    b: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.BetaBinomial(self.a, self.b, self.n), self.loc)


class poisson(Discrete):
    """The Poisson distribution, with mean `mu`."""

    mu: Numbers = parameter(nonnegative)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Poisson(self.mu), self.loc)


class geom(Discrete):
    """The trials up to and including the first success, so at least 1."""

    p: Numbers = parameter(probability_above_zero)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Geometric(probs=self.p), 1 if self.loc is None else self.loc + 1)


class nbinom(Discrete):
    """The failures before `n` successes, each of which has probability `p`."""

    n: Numbers = parameter(positive)
    p: Numbers = parameter(probability_above_zero)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        success, failure = and_complement(self.p)
        logits = failure.log - success.log  # `1 - p` would round a small p away.
        return shifted(dist.NegativeBinomial(self.n, logits=logits), self.loc)


class categorical(Discrete):
    """Label i with probability `p[..., i]`. SciPy: `rv_discrete(values=(range(len(p)), p))`."""

    p: Numbers = parameter(simplex)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Categorical(probs=self.p), self.loc)


class randint(Discrete):
    """Each whole number from `low` up to, but not including, `high`."""

    low: Numbers = parameter(whole)
    high: Numbers = parameter(integer_interval("low", math.inf).replace(is_open=True))
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.DiscreteUniform(self.low, self.high - 1), self.loc)


class hypergeom(Discrete):
    """The successes in `N` draws without replacement from `M` items, of which `n` are successes."""

    M: Numbers = parameter(nonnegative_integer)
    n: Numbers = parameter(integer_interval(0, "M"))
    N: Numbers = parameter(integer_interval(0, "M"))
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Hypergeometric(self.M, self.n, self.N), self.loc)
