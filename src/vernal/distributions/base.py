"""`Distribution`: the methods that every family has."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.batched import Shape, ShapeLike, as_shape, broadcast_shapes
from vernal.core.calling import checked_key
from vernal.core.kernels import standard_promotion
from vernal.core.trees import is_traced
from vernal.distributions import evaluation
from vernal.distributions.by_rows import by_rows
from vernal.distributions.hooks import DistributionHooks
from vernal.parameters.conversion import as_numbers, is_float
from vernal.parameters.declaration import ordinary_fields
from vernal.parameters.declaration import parameter as parameter  # For the package to export.


class Distribution(DistributionHooks):
    """The base class of all distributions. An instance is a batch of them, of one family.

    A draw has shape `sample_shape + batch_shape + event_shape`. Arguments broadcast against the
    batch axes. Where a traced parameter is invalid, results are NaN, or -1 if they are integers.

    To write a family, declare its parameters and its support, and define `_log_prob` and any other
    hooks that you have formulas for:

    >>> class Exponential(dist.Distribution):
    ...     rate: jax.Array = dist.parameter(constraints.positive)
    ...     support = constraints.nonnegative
    ...
    ...     def _log_prob(self, x):
    ...         return jnp.log(self.rate) - self.rate * x
    ...
    ...     def _log_sf(self, x):
    ...         return -self.rate * x
    >>> print(Exponential([1, 2]).median().round(4))
    [0.6931 0.3466]

    Attributes:
        support: The `Constraint` that a draw satisfies.
    """

    @property
    def event_shape(self) -> Shape:
        """The shape of one draw from one distribution of the batch."""
        if not (rank := self.support.event_rank):
            return ()
        cores = [core[len(core) - rank :] for _, _, core in self._parts() if len(core) >= rank]
        if not cores:
            raise TypeError(
                f"{type(self).__name__} has a support of rank {rank}, but no parameter with so "
                "many axes to read a size from. Define event_shape, as a property or a class "
                "attribute."
            )
        return broadcast_shapes(*cores)

    @property
    def dtype(self) -> np.dtype:
        """The dtype of a draw."""
        return np.dtype(np.int32 if self._is_discrete else self._float_type)

    @property
    def reparameterized(self) -> bool:
        """Whether gradients flow through `sample` to every parameter."""
        return not self._is_discrete

    def sample(self, key: KeyLike, shape: ShapeLike = ()) -> Array:
        """Draw independent samples, of shape `shape + batch_shape + event_shape`.

        Args:
            key: One random key, typed or legacy.
            shape: How many draws to take from each distribution of the batch.

        >>> dist.Normal(jnp.zeros(3), 1.0).sample(key, 10).shape
        (10, 3)
        """
        return evaluation.draw(self, checked_key(key), as_shape(shape), False)

    def sample_and_log_prob(self, key: KeyLike, shape: ShapeLike = ()) -> tuple[Array, Array]:
        """Draw the same samples as `sample`, and return them with their log density.

        The density is that of each draw before it is rounded to `dtype`.
        """
        return evaluation.draw(self, checked_key(key), as_shape(shape), True)

    def log_prob(self, x: Numeric) -> Float[Array, "..."]:
        """The log density or log probability mass at `x`. It is -inf outside the support.

        Args:
            x: Values, whose last axes are those of one event. The other axes broadcast against the
                batch axes, here and in every method that takes an `x` or a `q`.

        >>> print(dist.Exponential(1.0).log_prob([2.0, -2.0]))
        [ -2. -inf]
        """
        return self._run(evaluation.density, *self._event_or_array(x), True)

    def prob(self, x: Numeric) -> Float[Array, "..."]:
        """The density or probability mass at `x`."""
        return self._run(evaluation.density, *self._event_or_array(x), False)

    def cdf(self, x: Numeric) -> Float[Array, "..."]:
        """The cumulative distribution function, P(X <= x).

        For a vector, it is the probability that this holds in every coordinate at once.
        """
        return by_rows(evaluation.tail, self, *self._event_or_array(x), "_cdf")

    def log_cdf(self, x: Numeric) -> Float[Array, "..."]:
        """The log of `cdf`, which stays accurate where `cdf` underflows or rounds to 1."""
        return by_rows(evaluation.tail, self, *self._event_or_array(x), "_log_cdf")

    def sf(self, x: Numeric) -> Float[Array, "..."]:
        """The survival function, 1 - cdf(x), computed without cancellation."""
        return by_rows(evaluation.tail, self, *self._event_or_array(x), "_sf")

    def log_sf(self, x: Numeric) -> Float[Array, "..."]:
        """The log of `sf`, which stays accurate where `sf` underflows or rounds to 1."""
        return by_rows(evaluation.tail, self, *self._event_or_array(x), "_log_sf")

    def icdf(self, q: Numeric) -> Float[Array, "..."]:
        """The quantile function: the smallest x with cdf(x) >= q.

        For a vector, it gives the marginal quantile of each coordinate.

        Args:
            q: Probabilities. 0 and 1 give the ends of the support, and any other q outside (0, 1)
                gives NaN.

        >>> print(dist.Uniform(0.0, 4.0).icdf([0.25, 1.0]))
        [1. 4.]
        """
        return self._quantiles(q, "_icdf")[0]

    def isf(self, q: Numeric) -> Float[Array, "..."]:
        """The inverse survival function, icdf(1 - q), which stays accurate for a tiny `q`."""
        return self._quantiles(q, "_isf")[0]

    def interval(self, mass: Numeric) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """The lower and upper ends of the equal-tailed interval of each coordinate.

        Args:
            mass: The probability of the interval, such as 0.9.

        >>> [float(end) for end in dist.Uniform(0.0, 4.0).interval(0.5)]
        [1.0, 3.0]
        """
        numbers = as_numbers(mass, "mass")
        if not is_traced(numbers) and not np.all((np.asarray(mass) >= 0) & (np.asarray(mass) <= 1)):
            raise ValueError(f"mass must be from 0 to 1, not {mass}. For 90%, pass 0.9.")
        tail = (1 - numbers) / 2
        if is_traced(tail):
            tail = jnp.where(numbers < 0, jnp.nan, tail)
        elif isinstance(mass, list | tuple) or not is_float(numbers):
            tail = np.asarray(tail).tolist()  # Lists and integers set no precision.
        low, high = self._quantiles(tail, "_interval")
        return low, high

    def median(self) -> Float[Array, "..."]:
        """The median of each coordinate, which is `icdf(0.5)`."""
        return self.icdf(0.5)

    def mean(self) -> Float[Array, "..."]:
        """The expected value. It is NaN where the mean is undefined."""
        return self._run(evaluation.summary, None, "_mean")

    def variance(self) -> Float[Array, "..."]:
        """The variance of each coordinate."""
        return self._run(evaluation.summary, None, "_variance")

    def stddev(self) -> Float[Array, "..."]:
        """The standard deviation of each coordinate."""
        return self._run(evaluation.summary, None, "_stddev")

    def covariance(self) -> Float[Array, "..."]:
        """The covariance of each pair of coordinates. The event axes appear twice in its shape."""
        return self._run(evaluation.summary, None, "_covariance")

    def skewness(self) -> Float[Array, "..."]:
        """The third standardised moment of each coordinate. It is not finite where undefined.

        >>> print(dist.Exponential(5.0).skewness(), dist.Exponential(5.0).kurtosis())
        2.0 6.0
        """
        return self._run(evaluation.summary, None, "_skewness")

    def kurtosis(self) -> Float[Array, "..."]:
        """The excess kurtosis of each coordinate, which is 0 for a normal, as in SciPy."""
        return self._run(evaluation.summary, None, "_kurtosis")

    def mode(self) -> Array:
        """The value with the highest density or probability mass."""
        return self._run(evaluation.summary, None, "_mode")

    def entropy(self) -> Float[Array, "..."]:
        """The entropy, in nats."""
        return self._run(evaluation.summary, None, "_entropy")

    def to_event(self, n: Count | None = None) -> "Distribution":
        """Treat batch axes as axes of one event, whose coordinates are independent.

        Args:
            n: How many of the last batch axes to join. By default all of them are joined.

        >>> dist.Normal(jnp.zeros((5, 3)), 1.0).to_event(1).event_shape
        (3,)
        """
        from vernal.distributions.compound.independent import Independent

        n = len(self.batch_shape) if n is None else n
        return self if n == 0 else Independent(self, n)

    def _run(self, kernel: Callable[..., Any], x: Any, *settings: Any) -> Any:
        """Chunks would slow the short formulas of a plain family more than compiling them does."""
        is_plain = not ordinary_fields(type(self))
        return kernel(self, x, *settings) if is_plain else by_rows(kernel, self, x, *settings)

    def _event(self, x: Any) -> tuple[Any, Any]:
        x, dtype = self._argument(x, "x")
        self._shape_with(x, self.event_shape, "x")
        return x, dtype

    def _event_or_array(self, x: Any) -> tuple[Any, Any]:
        """A JAX array is left for the kernel to check, which then does so once for each shape."""
        return (x, None) if isinstance(x, jax.Array) else self._event(x)

    def _coordinates(self) -> "Distribution":
        """A scalar distribution for each number in a draw."""
        if not self.event_shape:
            return self
        with standard_promotion():
            return self._hooks._marginals()

    def _quantiles(self, q: Any, hook: str) -> list[Float[Array, "..."]]:
        scalar = self._coordinates()
        q, dtype = scalar._argument(q, "q")
        scalar._shape_with(q, (), "q")
        return by_rows(evaluation.quantiles, scalar, q, dtype, hook)

    def _shapes_shown(self) -> list[str]:
        return [f"batch_shape={self.batch_shape}", f"event_shape={self.event_shape}"]


def checked_distribution(value: Any, owner: str, is_scalar: bool = False) -> Distribution:
    if not isinstance(value, Distribution):
        raise TypeError(f"{owner} takes a distribution, such as dist.Normal(0, 1), not {value!r}.")
    if hasattr(value, "_has_tree_values"):
        raise TypeError(
            f"{owner} takes a distribution of arrays, but the values of a {type(value).__name__} "
            "are pytrees. Apply it to the parts, and make a Joint of the results."
        )
    if is_scalar and value.event_shape:
        raise ValueError(
            f"{owner} takes a scalar distribution, but this {type(value).__name__} has "
            f"event_shape {value.event_shape}. Apply it to each coordinate, and then call to_event."
        )
    return value
