"""SciPy's continuous distributions: each is that of `loc + scale * Z`, for a standard Z."""

import math
from typing import Any

import jax.numpy as jnp

from vernal import distributions as dist
from vernal.bijectors import Affine
from vernal.constraints import greater_than, positive, real
from vernal.constraints.domains import WithEndpoints, lower_bound
from vernal.parameters.declaration import parameter
from vernal.stats.univariate import Continuous
from vernal.stats.variable import Numbers, OptionalNumbers


def _placed(base: dist.Distribution, loc: Any, scale: Any = None) -> dist.Distribution:
    """`base`, moved by whichever of `loc` and `scale` were given."""
    if loc is None and scale is None:
        return base
    return dist.Transformed(
        base, Affine(0.0 if loc is None else loc, 1.0 if scale is None else scale)
    )


class norm(Continuous):
    """The normal distribution, with mean `loc` and standard deviation `scale`."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Normal:
        return dist.Normal(self.loc, self.scale)


class cauchy(Continuous):
    """The Cauchy distribution."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Cauchy:
        return dist.Cauchy(self.loc, self.scale)


class laplace(Continuous):
    """The Laplace distribution."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Laplace:
        return dist.Laplace(self.loc, self.scale)


class logistic(Continuous):
    """The logistic distribution."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Logistic:
        return dist.Logistic(self.loc, self.scale)


class gumbel_r(Continuous):
    """The Gumbel distribution of maxima."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Gumbel:
        return dist.Gumbel(self.loc, self.scale)


class t(Continuous):
    """Student's t distribution, with `df` degrees of freedom."""

    df: Numbers = parameter(positive)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.StudentT:
        return dist.StudentT(self.df, self.loc, self.scale)


class uniform(Continuous):
    """The uniform distribution from `loc` to `loc + scale`."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Uniform:
        return dist.Uniform(self.loc, self.loc + self.scale)

    @property
    def _exact(self) -> dist.Distribution:
        return _placed(dist.Uniform(), self.loc, self.scale)


class truncnorm(Continuous):
    """The normal distribution between `loc + a * scale` and `loc + b * scale`."""

    a: Numbers = parameter(lower_bound)
    b: Numbers = parameter(WithEndpoints(greater_than("a"), math.inf))
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.TruncatedNormal:
        return dist.TruncatedNormal(self.loc, self.scale, self._bound(self.a), self._bound(self.b))

    @property
    def _exact(self) -> dist.Distribution:
        return _placed(dist.TruncatedNormal(low=self.a, high=self.b), self.loc, self.scale)

    def _bound(self, z: Any) -> Any:
        # An infinite bound must stay out of the product, or the gradient would be NaN.
        return jnp.where(jnp.isinf(z), z, self.loc + self.scale * jnp.where(jnp.isinf(z), 0, z))


class lognorm(Continuous):
    """The distribution of `loc + scale * exp(s * Z)`, for a standard normal Z."""

    s: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.LogNormal(jnp.log(self.scale), self.s), self.loc)


class expon(Continuous):
    """The exponential distribution, with rate `1 / scale`."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.Exponential(1 / self.scale), self.loc)


class gamma(Continuous):
    """The gamma distribution, with shape `a` and rate `1 / scale`."""

    a: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.Gamma(self.a, 1 / self.scale), self.loc)


class invgamma(Continuous):
    """The inverse gamma distribution, with shape `a`."""

    a: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.InverseGamma(self.a, self.scale), self.loc)


class chi2(Continuous):
    """The chi-squared distribution, with `df` degrees of freedom."""

    df: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: OptionalNumbers = parameter(positive, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.Chi2(self.df), self.loc, self.scale)


class beta(Continuous):
    """The beta distribution, from `loc` to `loc + scale`."""

    a: Numbers = parameter(positive)
    b: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: OptionalNumbers = parameter(positive, default=None)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.Beta(self.a, self.b), self.loc, self.scale)


class weibull_min(Continuous):
    """The Weibull distribution, with shape `c`."""

    c: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.Weibull(self.scale, self.c), self.loc)


class pareto(Continuous):
    """The Pareto distribution, with tail index `b`, from `loc + scale` on."""

    b: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.Pareto(self.scale, self.b), self.loc)


class halfnorm(Continuous):
    """The upper half of a normal distribution."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.HalfNormal(self.scale), self.loc)


class halfcauchy(Continuous):
    """The upper half of a Cauchy distribution."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)

    @property
    def distribution(self) -> dist.Distribution:
        return _placed(dist.HalfCauchy(self.scale), self.loc)
