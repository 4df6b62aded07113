"""The coupling layer."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.conditioner import Conditioner
from vernal.bijectors.hooks import WithLogDet
from vernal.bijectors.layer import Layer
from vernal.constraints import Constraint
from vernal.constraints.base import over_axes
from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.calling import checked_key
from vernal.core.counts import count_from, positive_count
from vernal.core.module import field
from vernal.core.trees import is_traced
from vernal.special.elementary import Floats


class Coupling(Layer):
    """A flow layer that keeps some coordinates, and transforms the rest conditionally on them.

    This is the coupling layer of Dinh et al. (2017). Both directions take one pass of the network.
    At initialisation, the layer applies `template` to the coordinates that it transforms.

    Args:
        mask: One boolean for each coordinate, which is True if the coordinate is kept unchanged. If
            none is kept, the network's only input is the condition.
        template: The elementwise bijector whose parameters the network predicts, such as
            `Affine()`. The default is a `RationalQuadraticSpline`. Every coordinate of x must be in
            its domain.
        key: The random key for the initial weights.
        condition_size: The length of the conditioning vector that `given` passes to the network.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        activation: The elementwise function that follows each hidden layer.

    Attributes:
        network: The network that predicts the parameters of the template.
        condition: The conditioning vector that `given` has set, or None.

    >>> layer = bijectors.Coupling([True, False, True], bijectors.Affine(1.0, 2.0), key=key)
    >>> print(layer.forward([5.0, 5.0, 5.0]).round(4))
    [ 5. 11.  5.]
    """

    mask: tuple[bool, ...] = field(static=True, default=())

    def __init__(
        self,
        mask: Numeric,
        template: Bijector | None = None,
        *,
        key: KeyLike,
        condition_size: Count = 0,
        width: Count = 64,
        depth: Count = 2,
        activation: Callable[[Array], Array] = jax.nn.relu,
    ) -> None:
        self.mask = _checked_mask(mask)
        self._set_up(template, len(self.mask), condition_size)
        inputs = sum(self.mask) * (1 + self._has_angles) + self.condition_size
        hidden = [positive_count(width, "width")] * count_from(0, depth, "depth")
        outputs = self.mask.count(False) * self._template.size
        sizes = [inputs, *(hidden if inputs else []), outputs]
        self.network = Conditioner(sizes, activation, checked_key(key))

    @property
    def codomain(self) -> Constraint:
        kept, changed = self._bounds
        if kept == changed:
            return self.domain
        low, high = (np.where(self.mask, *ends) for ends in zip(kept, changed, strict=True))
        return over_axes(constraints.interval(low.tolist(), high.tolist()), 1)

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        return self._through("_forward_and_log_det", x)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        return self._through("_inverse_and_log_det", y)

    def _through(self, hook: str, vectors: Floats) -> WithLogDet:
        order = np.argsort(np.logical_not(self.mask), kind="stable")
        values = _reordered(self._coordinates_first(vectors), order)
        kept, others = jnp.split(values, [sum(self.mask)])
        changed, log_det = self._mapped(hook, self.network(self._inputs(kept)), others)
        values = _reordered(jnp.concatenate([kept, changed]), np.argsort(order))
        return jnp.moveaxis(values, 0, -1), log_det


def _reordered(values: Floats, order: np.ndarray) -> Floats:
    return values if (np.diff(order) > 0).all() else values[order]


def _checked_mask(mask: Any) -> tuple[bool, ...]:
    if any(map(is_traced, jax.tree.leaves(mask))):
        raise TypeError(
            "The mask of a Coupling cannot be traced. Make it with NumPy, as in np.arange(4) < 2."
        )
    is_kept = np.asarray(mask)
    if is_kept.ndim != 1 or not np.isin(is_kept, (0, 1)).all():
        raise ValueError(
            "The mask of a Coupling must have one boolean for each coordinate, such as [True, "
            f"False], but it is {mask!r}."
        )
    if is_kept.all():
        raise ValueError(
            "The mask of this Coupling keeps every coordinate. Set it to False for the "
            "coordinates to transform."
        )
    return tuple(map(bool, is_kept))
