"""SciPy's distributions of vectors."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal import distributions as dist
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.core.trees import is_traced
from vernal.parameters.conversion import as_numbers
from vernal.parameters.declaration import parameter
from vernal.special.elementary import Floats
from vernal.stats.unfrozen import also_unfrozen
from vernal.stats.variable import Numbers, Variable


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


class multinomial(_WithMoments):
    """How often each label comes up in `n` draws from `categorical(p)`."""

    n: Numbers = parameter(constraints.nonnegative_integer)
    p: Numbers = parameter(constraints.simplex)

    @property
    def distribution(self) -> dist.Multinomial:
        return dist.Multinomial(self.n, probs=self.p)

    @property
    def _event_shape(self) -> Shape:
        return self.p.shape[-1:]

    @also_unfrozen
    def pmf(self, x: Any) -> Float[Array, "..."]:
        """The probability of the counts along the last axis of `x`."""
        return self._at("prob", x, "x")

    @also_unfrozen
    def logpmf(self, x: Any) -> Float[Array, "..."]:
        """The log of `pmf`."""
        return self._at("log_prob", x, "x")


class dirichlet(_WithMoments):
    """Shares that sum to 1. As in SciPy, `pdf` takes them along the *first* axis."""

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
                f"dirichlet: alpha has shape {self.alpha.shape}. Give at least two shares, along "
                "the last axis."
            )

    @also_unfrozen
    def pdf(self, x: Any) -> Float[Array, "..."]:
        """The density of the shares along the first axis of `x`. The last may be left out."""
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
                "shares, or all but the last. For draws of rvs, pass jnp.moveaxis(x, -1, 0)."
            )
        xp = jnp if is_traced(shares) else np
        shares = xp.moveaxis(shares, 0, -1)
        if shares.shape[-1] < size:
            # Shares that sum to 1 may round to just above it. The family refuses any larger excess.
            rest = xp.maximum(1 - shares.sum(-1, keepdims=True), 0).astype(shares.dtype)
            shares = xp.concatenate([shares, rest], -1)
        return self._at(method, shares, "x")


class multivariate_normal(Variable):
    """The normal distribution of vectors. As in SciPy, `mean` and `cov` are arrays, not methods.

    A number as `cov` is a multiple of the identity, and a vector is the diagonal.
    """

    mean: Numbers = parameter(constraints.real_vector, default=None)
    cov: Numbers = parameter(constraints.positive_definite, default=1.0)

    @property
    def distribution(self) -> dist.MultivariateNormal:
        return dist.MultivariateNormal(self.mean, covariance_matrix=self.cov)

    @property
    def _event_shape(self) -> Shape:
        return self.mean.shape[-1:]

    def _prepare(self) -> None:
        if self.mean is None:
            size = np.shape(as_numbers(self.cov, self._label("cov")))[-1:] or (1,)
            object.__setattr__(self, "mean", [0.0] * size[0])
        numbers = {n: as_numbers(v, self._label(n)) for n, v in self._parameters().items()}
        converted = self._converted(numbers)
        # What is concrete stays in NumPy, so that it is validated under jit too.
        mean, cov = (
            converted[n] if is_traced(v) else np.asarray(v, jnp.result_type(converted[n]))
            for n, v in numbers.items()
        )
        mean = mean if mean.ndim else mean[None]
        if cov.ndim < 2:
            diagonal = np.eye(len(cov) if cov.ndim else mean.shape[-1], dtype=bool)
            cov = (jnp if is_traced(cov) else np).where(diagonal, cov, np.zeros((), cov.dtype))
        vars(self).update(mean=mean, cov=cov)
        super()._prepare()

    def _check_sizes(self) -> None:
        self._check_rows("mean", "cov", is_square=True)

    @also_unfrozen
    def pdf(self, x: Any) -> Float[Array, "..."]:
        """The density of the vectors along the last axis of `x`."""
        return self._at("prob", self._points(x), "x")

    @also_unfrozen
    def logpdf(self, x: Any) -> Float[Array, "..."]:
        """The log of `pdf`."""
        return self._at("log_prob", self._points(x), "x")

    def _points(self, x: Any) -> Any:
        """In one dimension, the axis of coordinates may be left out."""
        if self._event_shape != (1,):
            return x
        points = jnp.asarray(self._argument(x, "x")[0])
        return points if points.shape[-1:] == (1,) else points[..., None]
