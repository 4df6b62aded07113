"""`Bijector`: the methods that every invertible map has."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.bijectors.hooks import BijectorHooks, WithLogDet
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.core.kernels import numeric_kernel
from vernal.core.precision import at_least_float32
from vernal.special.elementary import Floats


class Bijector(BijectorHooks):
    """The base class of smooth invertible maps from `domain` onto `codomain`.

    A bijector may have batch axes, and arguments broadcast against them. A log-determinant has one
    entry for each event that is transformed, so it is elementwise for an elementwise bijector.
    Outside the domain the result is NaN.

    To write an elementwise bijector, define `_forward` and `_inverse`. If one computation gives
    both the value and its log-determinant, define `_forward_and_log_det` and `_inverse_and_log_det`
    instead. A field may hold a module, such as a network. The hooks are then vectorised for you,
    and each call sees one event and one unbatched module.

    Attributes:
        domain: The `Constraint` that x satisfies. The default is all real numbers.
        codomain: The `Constraint` that y satisfies, with the same default.

    >>> class Sinh(bijectors.Bijector):
    ...     def _forward(self, x):
    ...         return jnp.sinh(x)
    ...
    ...     def _inverse(self, y):
    ...         return jnp.arcsinh(y)
    >>> round(float(Sinh().forward_log_det_jacobian(1.0)), 4)
    0.4338
    """

    def __call__(self, x: Numeric) -> Float[Array, "..."]:
        """The same as `forward`."""
        return self.forward(x)

    def forward(self, x: Numeric) -> Float[Array, "..."]:
        """Apply the map, and return y = f(x)."""
        return self._call(x, inverts=False, results=(0,))[0]

    def inverse(self, y: Numeric) -> Float[Array, "..."]:
        """Apply the inverse map, and return the x for which f(x) = y."""
        return self._call(y, inverts=True, results=(0,))[0]

    def forward_log_det_jacobian(self, x: Numeric) -> Float[Array, "..."]:
        """The log absolute determinant of the Jacobian of `forward` at x: log |det dy/dx|."""
        return self._call(x, inverts=False, results=(1,))[0]

    def inverse_log_det_jacobian(self, y: Numeric) -> Float[Array, "..."]:
        """The log absolute determinant of the Jacobian of `inverse` at y: log |det dx/dy|."""
        return self._call(y, inverts=True, results=(1,))[0]

    def forward_and_log_det(self, x: Numeric) -> WithLogDet:
        """Compute `forward` and `forward_log_det_jacobian` in one pass."""
        y, log_det = self._call(x, inverts=False, results=(0, 1))
        return y, log_det

    def inverse_and_log_det(self, y: Numeric) -> WithLogDet:
        """Compute `inverse` and `inverse_log_det_jacobian` in one pass."""
        x, log_det = self._call(y, inverts=True, results=(0, 1))
        return x, log_det

    def given(self, condition: Numeric) -> Self:
        """Return a copy of this bijector whose networks are conditioned on a vector.

        Parts of the bijector that have no network ignore the condition.

        Args:
            condition: A vector of length `condition_size`. Any leading axes become batch axes.

        >>> layer = bijectors.Coupling([True, False], condition_size=3, key=key)
        >>> layer.given(jnp.ones((5, 3))).batch_shape
        (5,)
        """
        vectors = self._argument(condition, "condition")[0]
        if not vectors.ndim:
            raise ValueError(
                "A condition is a vector, but given() got a scalar. For one number c, pass [c] or "
                "c[None]."
            )
        return self._given(jnp.asarray(vectors))

    def _call(self, value: Any, inverts: bool, results: tuple[int, ...]) -> tuple[Floats, ...]:
        name, source = ("y", self.codomain) if inverts else ("x", self.domain)
        x, dtype = self._argument(value, name)
        if x.ndim < source.event_rank:
            raise ValueError(
                f"{self._label(name)} has shape {x.shape}, but one event of this bijector has "
                f"{source.event_rank} axes. Pass an array with at least that many axes."
            )
        own = x.shape[x.ndim - source.event_rank :]
        other = self._inverse_shape(own) if inverts else self._forward_shape(own)
        shape = self._shape_with(x, own, name)
        return _evaluate(self, x, dtype, (shape + other, shape), inverts, results)


@numeric_kernel
def _evaluate(
    bijector: Bijector,
    x: Any,
    dtype: Any,
    shapes: tuple[Shape, Shape],
    inverts: bool,
    results: tuple[int, ...],
) -> tuple[Floats, ...]:
    """The value (0), the log-determinant (1) or both, as listed in `results`."""
    working = at_least_float32(dtype)
    b = bijector._cast(working)
    way, source = ("_inverse", b.codomain) if inverts else ("_forward", b.domain)
    is_valid = b._is_valid() & _is_in_closure(x, source)
    suffix = {(0,): "", (1,): "_log_det", (0, 1): "_and_log_det"}[results]
    found = getattr(b._hooks, way + suffix)(x.astype(working))

    def finished(index: int, result: Any) -> Floats:
        shape = shapes[index]
        factor = jnp.where(is_valid, 1.0, np.nan)
        factor = jnp.expand_dims(factor, range(len(shapes[1]) - len(shape), 0))
        return (jnp.broadcast_to(result, shape) * factor).astype(dtype)

    return tuple(map(finished, results, found if len(results) == 2 else [found]))


def _is_in_closure(x: Floats, source: constraints.Constraint) -> Any:
    if not source._is_box:
        return source.contains(x)
    low, high = source.bounds
    return ((x >= low) & (x <= high)).all(tuple(range(-source.event_rank, 0)))
