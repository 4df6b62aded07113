"""What coupling and autoregressive layers share."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.compound import checked_bijector
from vernal.bijectors.conditioner import Conditioner
from vernal.bijectors.hooks import WithLogDet, checked_vector_shape
from vernal.bijectors.spline import RationalQuadraticSpline
from vernal.constraints import Constraint
from vernal.constraints.base import over_axes
from vernal.core.annotations import Self
from vernal.core.batched import Shape, broadcast_shapes
from vernal.core.counts import count_from
from vernal.core.module import field
from vernal.core.trees import is_traced
from vernal.parameters.declaration import Declaration, Parameter, parameter
from vernal.parameters.template import Template
from vernal.special.elementary import Floats

Bounds = tuple[float, float]


class OfVectors(Bijector):
    """A bijector of vectors of a fixed `size`."""

    @property
    def _event_ranks(self) -> tuple[int, int]:
        return 1, 1

    def _forward_shape(self, shape: Shape) -> Shape:
        return checked_vector_shape(self, shape, self.size)  # pyright: ignore[reportAttributeAccessIssue]


class Layer(OfVectors):
    """Transforms coordinates by an elementwise bijector whose parameters a network predicts."""

    network: Conditioner
    _template: Template
    size: int = field(static=True)
    condition_size: int = field(static=True)
    _bounds: tuple[Bounds, Bounds] = field(static=True, repr=False)  # Of the template's x and y.
    _has_angles: bool = field(static=True, repr=False)
    _scores_bounds: bool = field(static=True, repr=False, default=False)
    condition: Parameter[Float[Array, "*#batch features"]] = parameter(
        constraints.real_vector, default=None
    )
    _never_learned = ("condition",)
    _takes_batches = True

    def _set_up(self, template: Any, size: int, condition_size: Any) -> None:
        name = type(self).__name__
        template = RationalQuadraticSpline() if template is None else template
        template = checked_bijector(template, name)
        if not template._is_elementwise or template.batch_shape:
            raise ValueError(
                f"The template of a {name} must be a single elementwise bijector, such as "
                f"Affine(), but this {type(template).__name__} is not elementwise or has batch "
                "axes."
            )
        _check_fixed_bounds(template, name)
        try:
            self._template = Template(template, {}, {}, is_layer=True)
        except ValueError as error:
            raise ValueError(
                f"A {name} cannot start from this template. Give each parameter an initial value "
                "inside the range that the layer predicts: 0.001 to 1000 for scales and slopes, "
                "and 1/32 to 32 for bin sizes."
            ) from error
        if not self._template.size:
            raise ValueError(
                f"This {type(template).__name__} has no parameters for a {name} to predict. Use a "
                "template such as Affine(), or put it in a Chain with one."
            )
        self._bounds = plain_bounds(template.domain), plain_bounds(template.codomain)
        self._has_angles = all(step._is_periodic for step in template._steps())
        self._scores_bounds = all(step._scores_bounds for step in template._steps())
        self.size, self.condition_size = size, count_from(0, condition_size, "condition_size")
        self.condition = None

    def _declared(self) -> dict[str, Declaration]:
        return {} if self.condition is None else super()._declared()

    def _check_sizes(self) -> None:
        if self.condition is not None and self.condition.shape[-1] != self.condition_size:
            raise ValueError(
                f"This {type(self).__name__} was made with condition_size={self.condition_size}, "
                f"but got a condition of length {self.condition.shape[-1]}. Make the two equal."
            )

    def _given(self, condition: Floats) -> Self:
        return self.replace(condition=condition)

    @property
    def domain(self) -> Constraint:
        return over_axes(constraints.interval(*self._bounds[0]), 1)

    @property
    def codomain(self) -> Constraint:
        return over_axes(constraints.interval(*self._bounds[1]), 1)

    def _coordinates_first(self, vectors: Floats) -> Floats:
        """The layer works with the coordinates on a first axis, and every batch axis after it."""
        if self.condition is None and self.condition_size:
            raise TypeError(
                f"This {type(self).__name__} needs a condition of length {self.condition_size}, "
                "but has none. Call given(condition) on it, or on the bijector that holds it."
            )
        own = () if self.condition is None else self.condition.shape[:-1]
        shape = broadcast_shapes(vectors.shape[:-1], own)
        return jnp.moveaxis(jnp.broadcast_to(vectors, (*shape, self.size)), -1, 0)

    def _inputs(self, seen: Floats) -> Floats:
        parts = [seen]
        if self._has_angles:  # So that the map is continuous where the two ends meet.
            low, high = self._bounds[0]
            angles = (seen - low) * (2 * math.pi / (high - low))
            parts = [jnp.cos(angles), jnp.sin(angles)]
        if self.condition is not None:
            full = jnp.broadcast_to(self.condition, (*seen.shape[1:], self.condition_size))
            parts.append(jnp.moveaxis(full, -1, 0))
        return jnp.concatenate(parts)

    def _mapped(self, hook: str, outputs: Floats, values: Floats) -> WithLogDet:
        """`outputs` holds each unconstrained parameter of the template, for all the `values`."""
        elementwise = self._template(outputs.reshape(self._template.size, *values.shape))
        results, log_dets = getattr(elementwise._hooks, hook)(values)
        return results, jnp.broadcast_to(log_dets, values.shape).sum(0)


def _check_fixed_bounds(template: Bijector, owner: str) -> None:
    for inner, outer in itertools.pairwise(template._steps()):
        if plain_bounds(inner.codomain) != plain_bounds(outer.domain):
            raise ValueError(
                f"In this template, {type(inner).__name__} gives values that are {inner.codomain}, "
                f"but {type(outer).__name__} takes values that are {outer.domain}. The support of "
                f"the {owner} would move with the outputs of its network. Take these steps out of "
                "the template, and put them beside the layer in a Chain."
            )


def plain_bounds(values: Constraint) -> Bounds:
    if any(is_traced(bound) or np.ndim(bound) for bound in values.bounds):
        raise TypeError(
            "The bounds of a flow layer must be plain numbers, the same for all coordinates, but "
            "these are arrays or are traced. Make its template or its constraint outside jit and "
            "vmap, with scalar bounds."
        )
    low, high = map(float, values.bounds)
    return low, high
