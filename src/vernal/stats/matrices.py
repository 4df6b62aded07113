"""SciPy's distributions of covariance matrices."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal import distributions as dist
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.core.trees import is_traced
from vernal.parameters.declaration import Declaration, parameter
from vernal.stats.unfrozen import also_unfrozen
from vernal.stats.variable import Numbers, Variable, as_matrix


class _Scatter(Variable):
    """A number as `scale` is a 1 by 1 matrix, and a vector is the diagonal."""

    df: Numbers = parameter(constraints.positive)
    scale: Numbers = parameter(constraints.positive_definite)

    @property
    def _event_shape(self) -> Shape:
        return self.scale.shape[-2:]

    def _declared(self) -> dict[str, Declaration]:
        declared = super()._declared()
        if shape := getattr(self.scale, "shape", ()):
            above = constraints.greater_than(shape[-1] - 1)
            declared["df"] = declared["df"]._replace(constraint=above)
        return declared

    def _prepare(self) -> None:
        vars(self).update(scale=as_matrix(self._given_arrays()["scale"], 1))
        super()._prepare()

    @also_unfrozen
    def pdf(self, x: Numeric) -> Float[Array, "..."]:
        """The density at x. As in SciPy, the *first* two axes of `x` hold the matrices."""
        return self._at("prob", self._matrices(x), "x")

    @also_unfrozen
    def logpdf(self, x: Numeric) -> Float[Array, "..."]:
        """The log of `pdf`."""
        return self._at("log_prob", self._matrices(x), "x")

    @also_unfrozen
    def mean(self) -> Float[Array, "..."]:
        """The mean, which is NaN if it does not exist."""
        return self._statistic("mean", 2)

    @also_unfrozen
    def mode(self) -> Float[Array, "..."]:
        """The most likely matrix, which is NaN if it does not exist."""
        return self._statistic("mode", 2)

    @also_unfrozen
    def var(self) -> Float[Array, "..."]:
        """The variance of each entry."""
        return self._statistic("variance", 2)

    def _matrices(self, value: Any) -> Any:
        x, shape = self._argument(value, "x")[0], self._event_shape
        xp: Any = jnp if is_traced(x) else np
        x = xp.asarray(x)
        if x.ndim < 2:
            x = x[None, None] if shape == (1, 1) else as_matrix(x, shape[0])
        if x.shape[:2] != shape:
            raise ValueError(
                f"{self._label('x')} has shape {x.shape}, but its first two axes must hold the "
                f"{shape[0]} by {shape[0]} matrices. For draws of rvs, pass jnp.moveaxis(x, 0, -1)."
            )
        return xp.moveaxis(x, (0, 1), (-2, -1))


class wishart(_Scatter):
    """The Wishart distribution, with `df` degrees of freedom and the scale matrix `scale`.

    It is the distribution of the sum of the outer products of `df` centred normal vectors with
    covariance `scale`. A scalar `scale` means a 1 by 1 matrix, and a vector means a diagonal
    matrix.
    """

    @property
    def distribution(self) -> dist.Wishart:
        return dist.Wishart(self.df, covariance_matrix=self.scale)


class invwishart(_Scatter):
    """The inverse Wishart distribution: that of the inverse of a `wishart(df, inv(scale))` draw."""

    @property
    def distribution(self) -> dist.InverseWishart:
        return dist.InverseWishart(self.df, scale_matrix=self.scale)
