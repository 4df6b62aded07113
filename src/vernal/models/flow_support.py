"""From standard units to the values of a flow: a shift, a scale and a map onto its support."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.bijectors import Affine, Bijector, biject_to
from vernal.bijectors.box import OntoBox
from vernal.constraints import Constraint
from vernal.core.batched import Shape
from vernal.core.kernels import numeric_kernel, standard_promotion
from vernal.core.trees import is_traced
from vernal.data.arrays import first_true
from vernal.models.units import standardization

_MARGIN = 1e-4  # Of an interval's width, or of the typical distance from a single bound.
_MOST_BLUR = 0.01  # Of a column's spread.
_MOST_ROWS = 2**14


def outer_steps(support: Any, y: Any, shape: Shape) -> tuple[list[Bijector], Shape]:
    """The last maps of a flow, as for a `Chain`, and the shape of what goes into them.

    `y` has the training values of this `shape`, or is None.
    """
    if support is not None and not isinstance(support, Constraint):
        raise TypeError(
            f"support must be a constraint, such as constraints.interval(0, 1), not {support!r}."
        )
    with jax.ensure_compile_time_eval(), standard_promotion():
        onto = None if support is None else _onto(support, y, shape)
        if onto is not None and not onto._is_elementwise:
            shape = onto._inverse_shape(shape)
        if len(shape) > 1:
            raise ValueError(f"Each y has shape {shape}. Give (N,), or (N, D) for vectors.")
        steps = [] if onto is None else [onto]
        if y is None:
            return steps, shape
        free = y if onto is None else _unconstrained(onto, _some_rows(y))
        return [*steps, Affine(*standardization(free))], shape


def _unconstrained(step: Bijector, y: np.ndarray) -> np.ndarray:
    free, again = jax.device_get(_there_and_back(step, y))
    blur, spread = np.median(abs(again - y), axis=0), y.astype(np.float64).std(0)
    if (is_lost := (blur > _MOST_BLUR * spread) & (np.ptp(y, axis=0) > 0)).any():
        raise ValueError(
            f"The bounds of the support lie so far from the data that {y.dtype} loses their "
            f"digits{f' in column {first_true(is_lost)[0]}' if y.ndim > 1 else ''}. If the data "
            "never come near a bound, make that bound infinite."
        )
    return free


@numeric_kernel
def _there_and_back(step: Bijector, y: Any) -> tuple[Any, Any]:
    free = step._pull_back(jnp.asarray(y))[0]
    return free, step._forward(free)


def _some_rows(y: Any) -> Any:
    """Always as many, so that new data compile nothing."""
    return y[np.resize(np.random.default_rng(0).permutation(len(y)), _MOST_ROWS)]


def _onto(support: Constraint, y: Any, shape: Shape) -> Bijector | None:
    """None for a support that has no bounds."""
    if is_traced(y):
        raise TypeError("A Flow with a support needs concrete data. Make it outside jit and vmap.")
    general = biject_to(support)  # It rejects a support that no smooth map reaches.
    sizes = [np.shape(bound) for bound in support.bounds]
    if support.event_rank > len(shape) or any(own not in ((), (1,), shape) for own in sizes):
        raise ValueError(
            f"The support is for values of another shape than {shape}. Give each bound as one "
            "number, or as one for each coordinate."
        )
    if y is not None:
        _refuse_outside(support, y)
    if not support._is_box:
        if y is not None and (is_on_edge := y == np.asarray(support.bounds[0])).any():
            row = first_true(is_on_edge)[0]
            raise ValueError(
                f"Row {row} of y is {y[row]}, on the edge of the support, where a flow has no "
                "density. Move such values inside it: for proportions, add a small constant and "
                "divide by the sum."
            )
        return general
    low, high = (np.resize(np.asarray(bound, float), shape) for bound in support.bounds)
    if np.isinf(low).all() and np.isinf(high).all():
        return None
    if not (low < high).all():
        raise ValueError(f"The support from {low} to {high} has no width. Drop that coordinate.")
    distance = 1 if y is None else np.median(np.minimum(y - low, high - y), axis=0)
    unit = np.where(np.isfinite(high - low), high - low, distance)
    margin = _MARGIN * np.where(np.isfinite(unit) & (unit > 0), unit, 1)
    return OntoBox(*(np.asarray(a).tolist() for a in (low, high, margin)))


def _refuse_outside(support: Constraint, y: np.ndarray) -> None:
    # A value on a bound has been rounded, and so must the bound be.
    rounded = jax.tree.map(lambda bound: np.asarray(bound, y.dtype), support)
    if (is_outside := ~np.asarray(rounded.contains(y))).any():
        row, rows = first_true(is_outside)[0], is_outside.reshape(len(y), -1).any(1).sum()
        raise ValueError(
            f"Row {row} of y is {y[row]}, but the support is every value that is {support}. In "
            f"all, {rows} of the rows are outside it. Correct or drop them, or enlarge the "
            "support: an interval includes its bounds."
        )
