"""SciPy's distributions of vectors."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal import distributions as dist
from vernal.constraints import domains
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.core.trees import is_traced
from vernal.parameters.conversion import as_numbers
from vernal.parameters.declaration import declarations, parameter
from vernal.special.elementary import Floats
from vernal.stats.unfrozen import also_unfrozen
from vernal.stats.variable import Numbers, Variable, as_matrix


class _WithMoments(Variable):
    @also_unfrozen
    def mean(self) -> Float[Array, "..."]:
        """The expected value."""
        return self._statistic("mean", 1)

    @also_unfrozen
    def var(self) -> Float[Array, "..."]:
        """The variance of each coordinate."""
        return self._statistic("variance", 1)

    @also_unfrozen
    def std(self) -> Float[Array, "..."]:
        """The standard deviation of each coordinate."""
        return self._statistic("stddev", 1)

    @also_unfrozen
    def cov(self) -> Float[Array, "..."]:
        """The covariance matrix."""
        return self._statistic("covariance", 2)


class _OfCounts(_WithMoments):
    @also_unfrozen
    def pmf(self, x: Numeric) -> Float[Array, "..."]:
        """The probability of the counts along the last axis of `x`."""
        return self._at("prob", x, "x")

    @also_unfrozen
    def logpmf(self, x: Numeric) -> Float[Array, "..."]:
        """The log of `pmf`."""
        return self._at("log_prob", x, "x")


class multinomial(_OfCounts):
    """The multinomial distribution: the count of each label in `n` draws from `categorical(p)`."""

    n: Numbers = parameter(constraints.nonnegative_integer)
    p: Numbers = parameter(constraints.simplex)

    @property
    def distribution(self) -> dist.Multinomial:
        return dist.Multinomial(self.n, probs=self.p)

    @property
    def _event_shape(self) -> Shape:
        return self.p.shape[-1:]


class dirichlet_multinomial(_OfCounts):
    """The Dirichlet-multinomial distribution: `multinomial(n, p)` with p ~ `dirichlet(alpha)`."""

    alpha: Numbers = parameter(domains.positive_vector)
    n: Numbers = parameter(constraints.nonnegative_integer)

    @property
    def distribution(self) -> dist.DirichletMultinomial:
        return dist.DirichletMultinomial(self.alpha, self.n)

    @property
    def _event_shape(self) -> Shape:
        return self.alpha.shape[-1:]


class dirichlet(_WithMoments):
    """The Dirichlet distribution of proportions that sum to 1, with concentrations `alpha`.

    As in SciPy, `pdf` takes the proportions along the *first* axis.
    """

    alpha: Numbers = parameter(domains.positive_vector)

    @property
    def distribution(self) -> dist.Dirichlet:
        return dist.Dirichlet(self.alpha)

    @property
    def _event_shape(self) -> Shape:
        return self.alpha.shape[-1:]

    def _check_sizes(self) -> None:
        if self.alpha.shape[-1] < 2:
            raise ValueError(
                f"dirichlet: alpha has shape {self.alpha.shape}. Give at least two concentrations, "
                "along the last axis."
            )

    @also_unfrozen
    def pdf(self, x: Any) -> Float[Array, "..."]:
        """The density of the proportions along the first axis of `x`. The last may be omitted."""
        return self._density("prob", x)

    @also_unfrozen
    def logpdf(self, x: Any) -> Float[Array, "..."]:
        """The log of `pdf`."""
        return self._density("log_prob", x)

    def _density(self, method: str, x: Any) -> Floats:
        shares, (size,) = self._argument(x, "x")[0], self._event_shape
        if shares.shape[:1] not in ((size,), (size - 1,)):
            raise ValueError(
                f"dirichlet: x has shape {shares.shape}, but its first axis must hold the {size} "
                "proportions, or all but the last. For draws of rvs, pass jnp.moveaxis(x, -1, 0)."
            )
        xp = jnp if is_traced(shares) else np
        shares = xp.moveaxis(shares, 0, -1)
        if shares.shape[-1] < size:
            # Shares that sum to 1 may round to just above it. The family rejects any larger excess.
            rest = xp.maximum(1 - shares.sum(-1, keepdims=True), 0).astype(shares.dtype)
            shares = xp.concatenate([shares, rest], -1)
        return self._at(method, shares, "x")


class _OfVectors(Variable):
    """Its first parameter is a vector of the event's size."""

    @property
    def _event_shape(self) -> Shape:
        return next(iter(self._parameters().values())).shape[-1:]

    @also_unfrozen
    def pdf(self, x: Numeric) -> Float[Array, "..."]:
        """The density of the vectors along the last axis of `x`."""
        return self._at("prob", self._points(x), "x")

    @also_unfrozen
    def logpdf(self, x: Numeric) -> Float[Array, "..."]:
        """The log of `pdf`."""
        return self._at("log_prob", self._points(x), "x")

    def _points(self, x: Any) -> Any:
        """In one dimension, the axis of coordinates may be left out."""
        if self._event_shape != (1,):
            return x
        points = jnp.asarray(self._argument(x, "x")[0])
        return points if points.shape[-1:] == (1,) else points[..., None]


class _Elliptical(_OfVectors):
    """Its first two parameters are a centre and a matrix, either of which may be in short form."""

    def _prepare(self) -> None:
        centre, matrix, *_ = declarations(type(self))
        if getattr(self, centre) is None:
            size = np.shape(as_numbers(getattr(self, matrix), self._label(matrix)))[-1:] or (1,)
            vars(self)[centre] = [0.0] * size[0]
        given = self._given_arrays()
        vector = given[centre] if given[centre].ndim else given[centre][None]
        vars(self).update({centre: vector, matrix: as_matrix(given[matrix], vector.shape[-1])})
        super()._prepare()

    def _check_sizes(self) -> None:
        centre, matrix, *_ = declarations(type(self))
        self._check_rows(centre, matrix, is_square=True)


class multivariate_normal(_Elliptical):
    """The multivariate normal distribution, with mean `mean` and covariance `cov`.

    As in SciPy, `mean` and `cov` are arrays, not methods. A scalar `cov` means that multiple of the
    identity, and a vector means a diagonal matrix.
    """

    mean: Numbers = parameter(constraints.real_vector, default=None)
    cov: Numbers = parameter(constraints.positive_definite, default=1.0)

    @property
    def distribution(self) -> dist.MultivariateNormal:
        return dist.MultivariateNormal(self.mean, covariance_matrix=self.cov)


class multivariate_t(_Elliptical):
    """The multivariate Student's t distribution, whose covariance is `shape * df / (df - 2)`.

    A scalar `shape` means that multiple of the identity, and a vector means a diagonal matrix.
    """

    loc: Numbers = parameter(constraints.real_vector, default=None)
    shape: Numbers = parameter(constraints.positive_definite, default=1.0)
    df: Numbers = parameter(constraints.positive, default=1.0)

    @property
    def distribution(self) -> dist.MultivariateStudentT:
        root = dist.MultivariateNormal(self.loc, covariance_matrix=self.shape).scale_tril
        return dist.MultivariateStudentT(self.df, self.loc, root)


class vonmises_fisher(_OfVectors):
    """The von Mises-Fisher distribution on the sphere, with mode `mu` and concentration `kappa`."""

    mu: Numbers = parameter(constraints.sphere)
    kappa: Numbers = parameter(constraints.nonnegative, default=1.0)

    @property
    def distribution(self) -> dist.VonMisesFisher:
        return dist.VonMisesFisher(self.mu, self.kappa)

    def _check_sizes(self) -> None:
        if self.mu.shape[-1] < 2:
            raise ValueError(
                f"vonmises_fisher: mu has shape {self.mu.shape}. Give at least two coordinates, "
                "along the last axis."
            )
