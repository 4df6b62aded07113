"""`Bijector`: the methods that every invertible map has."""

import abc
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax import jvp
from jax.lax import stop_gradient
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.batched import Shape
from vernal.core.skeleton import kernel
from vernal.parameters.parametrized import Parametrized
from vernal.special.bounded import is_unbounded, moved_inside
from vernal.special.elementary import Floats

WithLogDet = tuple[Floats, Floats]  # A value, and the log-determinant of the map that gave it.

_ROUNDINGS = 256  # Of a trip there and back. Through exp alone it costs up to 88.


class Bijector(Parametrized):
    """A batch of smooth invertible maps from `domain` onto `codomain`.

    A log-determinant has one entry for each value mapped, so it is elementwise for a map of
    numbers. Arguments broadcast against the batch axes. Outside the domain the result is NaN.

    A map of numbers needs only `_forward` and `_inverse`:

    >>> class Sinh(bijectors.Bijector):
    ...     def _forward(self, x):
    ...         return jnp.sinh(x)
    ...
    ...     def _inverse(self, y):
    ...         return jnp.arcsinh(y)
    >>> round(float(Sinh().forward_log_det_jacobian(1.0)), 4)
    0.4338
    """

    # Constraints: class attributes or properties.
    domain = cast(Any, constraints.real)
    codomain = cast(Any, constraints.real)
    _is_affine = cast(Any, False)

    def __call__(self, x: Any) -> Float[Array, "..."]:
        """The same as `forward`."""
        return self.forward(x)

    def forward(self, x: Any) -> Float[Array, "..."]:
        """y = f(x)."""
        return self._call(x, inverts=False, results=(0,))[0]

    def inverse(self, y: Any) -> Float[Array, "..."]:
        """The x with f(x) = y."""
        return self._call(y, inverts=True, results=(0,))[0]

    def forward_log_det_jacobian(self, x: Any) -> Float[Array, "..."]:
        """log |det dy/dx|."""
        return self._call(x, inverts=False, results=(1,))[0]

    def inverse_log_det_jacobian(self, y: Any) -> Float[Array, "..."]:
        """log |det dx/dy|."""
        return self._call(y, inverts=True, results=(1,))[0]

    def forward_and_log_det(self, x: Any) -> tuple[Float[Array, "..."], ...]:
        """`forward` and `forward_log_det_jacobian`, from one pass."""
        return self._call(x, inverts=False, results=(0, 1))

    def inverse_and_log_det(self, y: Any) -> tuple[Float[Array, "..."], ...]:
        """`inverse` and `inverse_log_det_jacobian`, from one pass."""
        return self._call(y, inverts=True, results=(0, 1))

    def _call(self, value: Any, inverts: bool, results: tuple[int, ...]) -> tuple[Floats, ...]:
        name, source = ("y", self.codomain) if inverts else ("x", self.domain)
        x, dtype = self._argument(value, name)
        if x.ndim < source.event_rank:
            raise ValueError(
                f"{self._label(name)} has shape {x.shape}, but each value has "
                f"{source.event_rank} axes. Give whole values."
            )
        own = x.shape[x.ndim - source.event_rank :]
        other = self._inverse_shape(own) if inverts else self._forward_shape(own)
        shape = self._shape_with(x, own, name)
        return _evaluate(self, x, dtype, (shape + other, shape), inverts, results)

    # Hooks see parameters and arguments in at least float32. Their results need only broadcast.

    @abc.abstractmethod
    def _forward(self, x: Floats) -> Floats: ...

    @abc.abstractmethod
    def _inverse(self, y: Floats) -> Floats: ...

    def _forward_log_det(self, x: Floats) -> Floats:
        if not self._is_elementwise:
            raise NotImplementedError(
                f"{type(self).__name__} maps arrays, so it must define _forward_log_det."
            )
        return jnp.log(abs(self._slope(x)))

    def _inverse_log_det(self, y: Floats) -> Floats:
        return -self._forward_log_det(self._inverse(y))

    def _forward_shape(self, shape: Shape) -> Shape:
        """The shape of one result, given that of one value. It refuses a shape that cannot be."""
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._forward_shape(shape)

    def _pull_back(self, y: Floats) -> WithLogDet:
        """The inverse of a value that is in the codomain, even if it has rounded onto a bound."""
        y = moved_inside(y, self.codomain.bounds, y.dtype)
        return self._inverse(y), self._inverse_log_det(y)

    def _misses(self, y: Floats) -> Any:
        """Whether a y in the codomain is beyond the image, as the inner maps of a chain bound it.

        `_pull_back` moves such a y into the image, as it must one that has only rounded off it.
        """
        if all(is_unbounded(step.codomain.bounds) for step in self._steps()[:-1]):
            return False
        bijector, y = stop_gradient((self, y))
        x, axes = bijector._pull_back(y)[0], tuple(range(-self.codomain.event_rank, 0))
        is_moved = (x != bijector._inverse(y)).any(tuple(range(-self.domain.event_rank, 0)))
        typical = bijector._forward(jnp.full_like(x, self.domain._example(x.shape, x.dtype)))
        slack = _ROUNDINGS * jnp.finfo(y.dtype).eps * (abs(y) + abs(typical)).max(axes)
        return is_moved & ~(abs(bijector._forward(x) - y).max(axes) <= slack)

    def _is_increasing(self) -> Any:
        """For a map of numbers: True if that is certain, and otherwise an array of flags."""
        return self._slope(self.domain._example((), self._float_type)) > 0

    def _linear(self, x: Floats) -> Floats:
        """An affine map without its shift."""
        return jvp(self._forward, (jnp.zeros_like(x),), (x,))[1]

    def _slope(self, x: Floats) -> Floats:
        return jvp(self._forward, (x,), (jnp.ones_like(x),))[1]

    @property
    def _is_elementwise(self) -> bool:
        return self.domain.event_rank == self.codomain.event_rank == 0

    def _steps(self) -> list["Bijector"]:
        """The maps that this one is made of, in the order in which they are applied."""
        return [self]


@kernel
def _evaluate(
    bijector: Bijector,
    x: Any,
    dtype: Any,
    shapes: tuple[Shape, Shape],
    inverts: bool,
    results: tuple[int, ...],
) -> tuple[Floats, ...]:
    working = jnp.promote_types(dtype, jnp.float32)
    b = bijector._cast(working)
    if inverts:
        source, hooks = b.codomain, (b._inverse, b._inverse_log_det)
    else:
        source, hooks = b.domain, (b._forward, b._forward_log_det)
    is_valid = b._is_valid() & _is_in_closure(x, source)

    def result(index: int) -> Floats:
        shape = shapes[index]
        factor = jnp.where(is_valid, 1.0, np.nan)
        factor = jnp.expand_dims(factor, range(len(shapes[1]) - len(shape), 0))
        return (jnp.broadcast_to(hooks[index](x.astype(working)), shape) * factor).astype(dtype)

    return tuple(map(result, results))


def _is_in_closure(x: Floats, source: constraints.Constraint) -> Any:
    if not source._is_box:
        return source.contains(x)
    low, high = source.bounds
    return ((x >= low) & (x <= high)).all(tuple(range(-source.event_rank, 0)))
