"""`Constraint`, and its product over further axes."""

import abc
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.core.module import Module, field
from vernal.special.elementary import Floats

Bound: TypeAlias = Numeric | jax.ShapeDtypeStruct | str
"""A number, an array, or the name of an earlier parameter."""


class Constraint(Module):
    """A set of values: the domain of a parameter, or the support of a distribution.

    To write your own, define `_contains`, a one-to-one map `_constrain` from unconstrained real
    numbers onto the set, and its inverse `_unconstrain`. For a set of vectors or matrices, also set
    `event_rank`.

    >>> class Negative(constraints.Constraint):
    ...     def _contains(self, x):
    ...         return x < 0
    ...
    ...     def _constrain(self, raw):
    ...         return -jnp.exp(raw)
    ...
    ...     def _unconstrain(self, x):
    ...         return jnp.log(-x)
    >>> float(bijectors.biject_to(Negative()).forward(0.0))
    -1.0
    """

    @property
    def event_rank(self) -> int:
        """The number of axes of one value: 0 for a number, 1 for a vector, 2 for a matrix."""
        return 0

    @property
    def is_discrete(self) -> bool:
        """Whether the values are whole numbers."""
        return False

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The lower and upper bounds on each coordinate, which may be infinite."""
        return -math.inf, math.inf

    @property
    def _kind(self) -> type:
        """Sets of the same kind have densities with respect to the same base measure."""
        return type(self)

    @property
    def _is_box(self) -> bool:
        """Whether `bounds` fully describe the range of each coordinate."""
        return False

    @property
    def _is_periodic(self) -> bool:
        """Whether the values are angles, whose mean and variance are the circular ones."""
        return False

    def contains(self, x: Numeric) -> Bool[Array | np.ndarray, "..."] | np.bool_ | bool:
        """Test whether each value is in the set. NumPy arrays are tested with NumPy."""
        return self._contains(x if isinstance(x, jax.Array) else np.asarray(x))

    @abc.abstractmethod
    def _contains(self, x: Any) -> Any:
        """Return one boolean for each event in x, which is a JAX or a NumPy array."""

    @abc.abstractmethod
    def _constrain(self, raw: Floats) -> Floats:
        """Map an array of any finite numbers into the set."""

    @abc.abstractmethod
    def _unconstrain(self, x: Floats) -> Floats:
        """Map a value in the set back to unconstrained numbers: the inverse of `_constrain`."""

    def _raw_shape(self, shape: Shape) -> Shape:
        """The shape of the input for which `_constrain` returns a value of this shape."""
        return shape

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        """A point in the set that can safely stand in for an invalid value of this shape."""
        core = shape[len(shape) - self.event_rank :]
        return self._constrain(jnp.zeros(self._raw_shape(core), dtype))

    def _named_bounds(self) -> list[str]:
        return [leaf for leaf in jax.tree.leaves(self) if isinstance(leaf, str)]

    def _bind(self, parameters: Mapping[str, Any]) -> Self:
        """Replace the names among the bounds by those parameters' values."""
        return jax.tree.map(lambda x: parameters[x] if isinstance(x, str) else x, self)

    def _hull(self, axis: int) -> Self:
        """The smallest set of this kind that covers all those along a (negative) batch axis."""
        return self

    def __str__(self) -> str:
        return f"in {type(self).__name__}"


class Product(Constraint):
    """Arrays with `rank` more axes than `base`, all of whose entries are in `base`."""

    base: Constraint
    rank: int = field(static=True)

    @property
    def event_rank(self) -> int:
        return self.base.event_rank + self.rank

    @property
    def is_discrete(self) -> bool:
        return self.base.is_discrete

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.base.bounds

    @property
    def _kind(self) -> type:
        return self.base._kind

    @property
    def _is_box(self) -> bool:
        return self.base._is_box

    @property
    def _is_periodic(self) -> bool:
        return self.base._is_periodic

    def _contains(self, x: Any) -> Any:
        return self.base._contains(x).all(tuple(range(-self.rank, 0)))

    def _constrain(self, raw: Floats) -> Floats:
        return self.base._constrain(raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return self.base._unconstrain(x)

    def _raw_shape(self, shape: Shape) -> Shape:
        return self.base._raw_shape(shape)

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        return self.base._example(shape, dtype)

    def _hull(self, axis: int) -> Self:
        return self.replace(base=self.base._hull(axis - self.rank))

    def __str__(self) -> str:
        return f"{self.base} in every entry"


def over_axes(base: Constraint, rank: int) -> Constraint:
    return Product(base, rank) if rank else base
