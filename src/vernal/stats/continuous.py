"""SciPy's continuous distributions: each is that of `loc + scale * Z`, for a standard Z."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from vernal import distributions as dist
from vernal.bijectors import Affine
from vernal.constraints import greater_than, positive, real, unit_interval
from vernal.constraints.domains import WithEndpoints, lower_bound
from vernal.parameters.declaration import parameter
from vernal.stats.fitting.form import Form
from vernal.stats.univariate import Continuous
from vernal.stats.variable import Numbers, OptionalNumbers


def placed(base: dist.Distribution, loc: Any, scale: Any = None) -> dist.Distribution:
    """`base`, shifted and scaled by whichever of `loc` and `scale` are given."""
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
    _form = Form(peak="loc")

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
    """The right-skewed Gumbel distribution, which models the maximum of many draws."""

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
    _form = Form(starts=((4,),))

    @property
    def distribution(self) -> dist.StudentT:
        return dist.StudentT(self.df, self.loc, self.scale)


class uniform(Continuous):
    """The uniform distribution from `loc` to `loc + scale`."""

    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, 1)

    @property
    def distribution(self) -> dist.Uniform:
        return dist.Uniform(self.loc, self.loc + self.scale)

    @property
    def _exact(self) -> dist.Distribution:
        return placed(dist.Uniform(), self.loc, self.scale)


class truncnorm(Continuous):
    """The normal distribution, truncated to lie between `loc + a * scale` and `loc + b * scale`."""

    a: Numbers = parameter(lower_bound)
    b: Numbers = parameter(WithEndpoints(greater_than("a"), math.inf))
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(has_ends_as_shapes=True)

    @property
    def distribution(self) -> dist.TruncatedNormal:
        return dist.TruncatedNormal(self.loc, self.scale, self._bound(self.a), self._bound(self.b))

    @property
    def _exact(self) -> dist.Distribution:
        return placed(dist.TruncatedNormal(low=self.a, high=self.b), self.loc, self.scale)

    def _bound(self, z: Any) -> Any:
        # An infinite bound must stay out of the product, or the gradient would be NaN.
        return jnp.where(jnp.isinf(z), z, self.loc + self.scale * jnp.where(jnp.isinf(z), 0, z))


class lognorm(Continuous):
    """The log-normal distribution: that of `loc + scale * exp(s * Z)`, for a standard normal Z."""

    s: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((0.8,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.LogNormal(jnp.log(self.scale), self.s), self.loc)


class expon(Continuous):
    """The exponential distribution, with rate `1 / scale`."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0)

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Exponential(1 / self.scale), self.loc)


class gamma(Continuous):
    """The gamma distribution, with shape `a` and rate `1 / scale`."""

    a: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((2,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Gamma(self.a, 1 / self.scale), self.loc)


class invgamma(Continuous):
    """The inverse gamma distribution, with shape `a`."""

    a: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((3,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.InverseGamma(self.a, self.scale), self.loc)


class chi2(Continuous):
    """The chi-squared distribution, with `df` degrees of freedom."""

    df: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: OptionalNumbers = parameter(positive, default=None)
    _form = Form(0, starts=((4,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Chi2(self.df), self.loc, self.scale)


class beta(Continuous):
    """The beta distribution, from `loc` to `loc + scale`."""

    a: Numbers = parameter(positive)
    b: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: OptionalNumbers = parameter(positive, default=None)
    _form = Form(0, 1, starts=((2, 2),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Beta(self.a, self.b), self.loc, self.scale)


class weibull_min(Continuous):
    """The Weibull distribution, with shape `c`."""

    c: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((1.5,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Weibull(self.scale, self.c), self.loc)


class pareto(Continuous):
    """The Pareto distribution, with tail index `b`. Its support starts at `loc + scale`."""

    b: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(1, starts=((3,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Pareto(self.scale, self.b), self.loc)


class halfnorm(Continuous):
    """The half-normal distribution: that of `loc + scale * abs(Z)`, for a standard normal Z."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0)

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.HalfNormal(self.scale), self.loc)


class halfcauchy(Continuous):
    """The half-Cauchy distribution: that of `loc + scale * abs(Z)`, for a standard Cauchy Z."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0)

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.HalfCauchy(self.scale), self.loc)


class genextreme(Continuous):
    """The generalised extreme value distribution. A `c` below 0 gives a heavy upper tail."""

    c: Numbers = parameter(real)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(starts=((0,),))

    @property
    def distribution(self) -> dist.GeneralizedExtremeValue:
        return dist.GeneralizedExtremeValue(self.loc, self.scale, -self.c)


class genpareto(Continuous):
    """The generalised Pareto distribution. A `c` above 0 gives a heavy upper tail."""

    c: Numbers = parameter(real)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((0,),))

    @property
    def distribution(self) -> dist.GeneralizedPareto:
        return dist.GeneralizedPareto(self.loc, self.scale, self.c)


class invgauss(Continuous):
    """The inverse Gaussian distribution, with mean `loc + mu * scale`."""

    mu: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((0.5,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.InverseGaussian(self.mu * self.scale, self.scale), self.loc)


class fisk(Continuous):
    """The log-logistic distribution, with tail index `c` and median `loc + scale`."""

    c: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((2,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.LogLogistic(jnp.log(self.scale), 1 / self.c), self.loc)


class gompertz(Continuous):
    """The Gompertz distribution, whose hazard starts at `c / scale`."""

    c: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, starts=((0.5,),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Gompertz(self.c, 1 / self.scale), self.loc)


def _half_normals(data: np.ndarray) -> list[dict[str, float]]:
    """The skew normals that are nearly half-normal, starting at either end of the data."""
    limits = []
    for sign, end in ((1, data[0]), (-1, data[-1])):
        scale = float(np.sqrt(np.mean((data - end) ** 2)))
        limits.append({"a": sign * 1e10, "loc": end - sign * 1e-9 * scale, "scale": scale})
    return limits


class skewnorm(Continuous):
    """The skew normal distribution. An `a` above 0 lengthens the upper tail."""

    a: Numbers = parameter(real)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(starts=((-2,), (2,)), limits=_half_normals)

    @property
    def distribution(self) -> dist.SkewNormal:
        return dist.SkewNormal(self.loc, self.scale, self.a)


class laplace_asymmetric(Continuous):
    """The asymmetric Laplace distribution. A `kappa` above 1 lengthens the lower tail."""

    kappa: Numbers = parameter(positive)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(starts=((1,),), peak="loc")

    @property
    def distribution(self) -> dist.AsymmetricLaplace:
        return dist.AsymmetricLaplace(self.loc, self.scale, self.kappa)


class gennorm(Continuous):
    """The generalised normal distribution, with the power `beta` in its exponent."""

    beta: Numbers = parameter(positive)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(starts=((1.5,),), peak="loc")

    @property
    def distribution(self) -> dist.GeneralizedNormal:
        return dist.GeneralizedNormal(self.loc, self.scale, self.beta)


class f(Continuous):
    """The F distribution, with `dfn` and `dfd` degrees of freedom."""

    dfn: Numbers = parameter(positive)
    dfd: Numbers = parameter(positive)
    loc: OptionalNumbers = parameter(real, default=None)
    scale: OptionalNumbers = parameter(positive, default=None)
    _form = Form(0, starts=((5, 10),))

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.FisherSnedecor(self.dfn, self.dfd), self.loc, self.scale)


class rayleigh(Continuous):
    """The Rayleigh distribution, with mode `loc + scale`."""

    loc: OptionalNumbers = parameter(real, default=None)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0)

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.Rayleigh(self.scale), self.loc)


class triang(Continuous):
    """The triangular distribution from `loc` to `loc + scale`, with mode `loc + c * scale`."""

    c: Numbers = parameter(unit_interval)
    loc: Numbers = parameter(real, default=0.0)
    scale: Numbers = parameter(positive, default=1.0)
    _form = Form(0, 1, peak="c")

    @property
    def distribution(self) -> dist.Triangular:
        return dist.Triangular(self.loc, self.loc + self.scale, self.loc + self.c * self.scale)

    @property
    def _exact(self) -> dist.Distribution:
        return placed(dist.Triangular(peak=self.c), self.loc, self.scale)


class loguniform(Continuous):
    """The log-uniform distribution from `a` to `b`, then scaled by `scale` and shifted by `loc`."""

    a: Numbers = parameter(positive)
    b: Numbers = parameter(greater_than("a"))
    loc: OptionalNumbers = parameter(real, default=None)
    scale: OptionalNumbers = parameter(positive, default=None)
    _form = Form(0, has_ends_as_shapes=True, has_own_scale=False)

    @property
    def distribution(self) -> dist.Distribution:
        return placed(dist.LogUniform(self.a, self.b), self.loc, self.scale)
