"""The hooks that a bijector defines, and the defaults that derive one from another."""

from collections.abc import Callable
from typing import Any, cast

import jax.numpy as jnp
from jax import jvp

from vernal import constraints
from vernal.core.annotations import Self, Size
from vernal.core.batched import Shape
from vernal.core.partition import Node, leaves
from vernal.core.trees import has_shape
from vernal.parameters.networks import over_batch
from vernal.parameters.parametrized import Parametrized
from vernal.special.bounded import is_unbounded, moved_inside
from vernal.special.elementary import Floats

WithLogDet = tuple[Floats, Floats]  # A value, and the log-determinant of the map that gave it.


def as_arrays(value: Any, log_det: Any) -> WithLogDet:
    """A volume-preserving bijector may return its log-determinant as a Python 0."""
    return jnp.asarray(value), jnp.asarray(log_det)


def checked_vector_shape(bijector: Any, shape: Shape, size: Size) -> Shape:
    if shape != (size,):
        raise ValueError(
            f"This {type(bijector).__name__} maps vectors of {size} coordinates, but got vectors "
            f"of {shape[0]}. Put the coordinates on the last axis."
        )
    return shape


class BijectorHooks(Parametrized):
    """The methods that a subclass of `Bijector` overrides.

    A hook receives parameters and arguments in at least float32, and its result only has to
    broadcast to the full shape. Call another bijector's hooks through its `_hooks`.
    """

    # Constraints: class attributes or properties.
    domain = cast(Any, constraints.real)
    codomain = cast(Any, constraints.real)
    _is_affine = cast(Any, False)
    _is_periodic = cast(Any, False)  # Whether the two ends of its domain are one point.
    _scores_bounds = cast(Any, False)  # Whether `_pull_back` gives a finite x for a y on a bound.

    def _prepare(self) -> None:
        for way in ("_forward", "_inverse"):
            if not self._defines(way, f"{way}_and_log_det"):
                raise TypeError(
                    f"{type(self).__name__} must define {way}, or {way}_and_log_det, which "
                    "returns the value and its log-determinant."
                )
        super()._prepare()

    def _held_fields(self, ordinary: list[str]) -> list[str]:
        """Also holds the constants of a bijector of vectors, such as a permutation or a mask."""
        if beside_a_network := super()._held_fields(ordinary):
            return beside_a_network
        arrays = [node for node in leaves(self) if has_shape(node.value)] if ordinary else []
        trainable = {node.path[0].name for node in arrays if _is_trainable(node)}
        constants = [name for name in ordinary if name not in trainable]
        return constants if arrays and constants and not self._is_elementwise else []

    @property
    def _hooks(self) -> Any:
        """The hooks, vectorised over the batch if they are written for one event."""
        return _OverBatch(self) if self._held_ranks else self

    def _forward(self, x: Floats) -> Floats:
        """Return y = f(x). Define this or `_forward_and_log_det`."""
        return self._forward_and_log_det(x)[0]

    def _inverse(self, y: Floats) -> Floats:
        """Return the x for which f(x) = y. Define this or `_inverse_and_log_det`."""
        return self._inverse_and_log_det(y)[0]

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        """Return y and log |det dy/dx|. Define it if the two share their computation."""
        return self._forward(x), jnp.asarray(self._forward_log_det(x))

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        """Return x and log |det dx/dy|. Define it if the two share their computation."""
        x = self._inverse(y)
        if self._defines("_inverse_log_det"):
            return x, jnp.asarray(self._inverse_log_det(y))
        return x, jnp.negative(self._forward_log_det(x))

    def _forward_log_det(self, x: Floats) -> Floats:
        """Return log |det dy/dx|. For an elementwise bijector, the default uses autodiff."""
        if self._defines("_forward_and_log_det"):
            return jnp.asarray(self._forward_and_log_det(x)[1])
        if self._defines("_inverse_and_log_det"):
            return jnp.negative(self._inverse_and_log_det(self._forward(x))[1])
        if not self._is_elementwise:
            raise NotImplementedError(
                f"{type(self).__name__} is not elementwise, so it must define _forward_log_det or "
                "_forward_and_log_det."
            )
        return jnp.log(abs(self._slope(x)))

    def _inverse_log_det(self, y: Floats) -> Floats:
        """Return log |det dx/dy|. The default negates the forward log-determinant at x."""
        if self._defines("_inverse_and_log_det"):
            return jnp.asarray(self._inverse_and_log_det(y)[1])
        return jnp.negative(self._forward_log_det(self._inverse(y)))

    def _forward_shape(self, shape: Shape) -> Shape:
        """Return the event shape of y, given that of x. Raise if x cannot have that shape."""
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        """Return the event shape of x, given that of y. The default is `_forward_shape`."""
        return self._forward_shape(shape)

    def _pull_back(self, y: Floats) -> WithLogDet:
        """`_inverse_and_log_det` for a y in the codomain, which may have rounded onto a bound."""
        inside = moved_inside(y, self.codomain.bounds, y.dtype)
        return as_arrays(*self._hooks._inverse_and_log_det(inside))

    def _is_increasing(self) -> Any:
        """Whether an elementwise bijector increases: True if it always does, else an array."""
        return self._slope(self.domain._example((), self._float_type)) > 0

    def _linear(self, x: Floats) -> Floats:
        """Apply the linear part of an affine bijector, without its shift."""
        return jvp(self._hooks._forward, (jnp.zeros_like(x),), (x,))[1]

    def _slope(self, x: Floats) -> Floats:
        return jvp(self._hooks._forward, (x,), (jnp.ones_like(x),))[1]

    @property
    def _event_ranks(self) -> tuple[int, int]:
        """The event ranks of x and y. For nested compounds this is faster than `domain`."""
        return self.domain.event_rank, self.codomain.event_rank

    @property
    def _is_elementwise(self) -> bool:
        return self._event_ranks == (0, 0)

    @property
    def _fills_the_line(self) -> bool:
        """Whether the map is known to take all real values to all real values, without running it.

        An elementwise map that writes only `_forward` and `_inverse` may leave `codomain` unset.
        """
        is_declared = self._is_affine or bool(self._held_ranks)
        return (
            is_declared or self._defines("_forward_and_log_det", "_inverse_and_log_det")
        ) and all(
            side._is_box and is_unbounded(side.bounds) for side in (self.domain, self.codomain)
        )

    def _given(self, condition: Floats) -> Self:
        """Condition the networks on a vector, whose leading axes are batch axes."""
        parts = {}
        for name, _, consumed in self._parts():
            if isinstance(part := self._part(name), BijectorHooks):
                parts[name] = part._given(jnp.expand_dims(condition, range(-1 - len(consumed), -1)))
        return self._with_parts(parts).replace() if parts else self

    def _knots(self) -> Floats | None:
        """The x at which an elementwise bijector is not smooth, on a last axis, or None."""
        return None

    def _steps(self) -> list[Any]:
        """The bijectors that this one is made of, in the order in which they are applied."""
        return [self]

    def _defines(self, *hooks: str) -> bool:
        return any(getattr(type(self), hook) is not getattr(BijectorHooks, hook) for hook in hooks)


def _is_trainable(node: Node) -> bool:
    return node.marker is None and jnp.issubdtype(node.value.dtype, jnp.inexact)


class _OverBatch:
    """The hooks of a bijector that holds arrays in ordinary fields."""

    def __init__(self, bijector: BijectorHooks) -> None:
        self._bijector = bijector

    def __getattr__(self, hook: str) -> Callable[[Floats], Any]:
        ranks = self._bijector._event_ranks
        source, target = ranks if hook.startswith("_forward") else ranks[::-1]

        def run(x: Floats) -> Any:
            if hook.endswith("_and_log_det"):
                return over_batch(self._bijector, hook, [(x, source)], (target, 0))
            rank = 0 if hook.endswith("_log_det") else target
            return over_batch(self._bijector, hook, [(x, source)], rank)

        return run
