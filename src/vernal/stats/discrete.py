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
    """The Bernoulli distribution: 1 with probability `p`, and otherwise 0."""

    p: Numbers = parameter(unit_interval)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Bernoulli(probs=self.p), self.loc)


class binom(Discrete):
    """The binomial distribution: the number of successes in `n` trials of probability `p`."""

    n: Numbers = parameter(nonnegative_integer)
    p: Numbers = parameter(unit_interval)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Binomial(self.n, probs=self.p), self.loc)


class betabinom(Discrete):
    """The beta-binomial distribution: `binom(n, p)`, with `p` drawn from `beta(a, b)`."""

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
    """The geometric distribution: the number of trials up to and including the first success.

    Each trial succeeds with probability `p`. The count is at least 1, before `loc` is added.
    """

    p: Numbers = parameter(probability_above_zero)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Geometric(probs=self.p), 1 if self.loc is None else self.loc + 1)


class nbinom(Discrete):
    """The negative binomial distribution: the number of failures before `n` successes.

    Each trial succeeds with probability `p`.
    """

    n: Numbers = parameter(positive)
    p: Numbers = parameter(probability_above_zero)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        success, failure = and_complement(self.p)
        logits = failure.log - success.log  # `1 - p` would round a small p away.
        return shifted(dist.NegativeBinomial(self.n, logits=logits), self.loc)


class categorical(Discrete):
    """The categorical distribution, which gives the label i with probability `p[..., i]`.

    SciPy: `rv_discrete(values=(range(len(p)), p))`.
    """

    p: Numbers = parameter(simplex)
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Categorical(probs=self.p), self.loc)


class randint(Discrete):
    """The uniform distribution on the integers from `low` up to, but not including, `high`."""

    low: Numbers = parameter(whole)
    high: Numbers = parameter(integer_interval("low", math.inf).replace(is_open=True))
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.DiscreteUniform(self.low, self.high - 1), self.loc)


class hypergeom(Discrete):
    """The hypergeometric distribution: the number of successes in draws without replacement.

    `N` items are drawn from `M`, of which `n` count as successes.
    """

    M: Numbers = parameter(nonnegative_integer)
    n: Numbers = parameter(integer_interval(0, "M"))
    N: Numbers = parameter(integer_interval(0, "M"))
    loc: OptionalNumbers = parameter(whole, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return shifted(dist.Hypergeometric(self.M, self.n, self.N), self.loc)
