"""Catching an objective that broadcasts a column against a vector, and so averages all pairs."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import eval_shape
from jax.extend.core import subjaxprs

from vernal.core.programs import shapes_of
from vernal.distributions import Distribution
from vernal.ensemble.batching import apply
from vernal.train.state import first_member

_PROBE = 1009  # A number of rows that no layer is likely to have as a size.


def as_probe(data: Any) -> Any:
    return shapes_of(data, lambda shape: (_PROBE, *shape[1:]))


def reject_broadcasting(model: Any, objective: Any, data: Any, name: str) -> None:
    """Pairs of rows are a mistake if they go away once the targets have the predictions' shape."""
    if not (isinstance(data, tuple) and len(data) > 1 and eqx.is_array(data[1])):
        return
    if data[1].shape[1:] not in ((), (1,)):
        return
    batch, key = as_probe(data), jax.random.key(0)

    def output(batch: Any) -> Any:
        ys = apply(first_member(model), batch[0], key)[0]
        return np.zeros(ys.batch_shape + ys.event_shape) if isinstance(ys, Distribution) else ys

    def squares_with(shape: Any) -> int:
        y = jax.ShapeDtypeStruct(shape, batch[1].dtype)
        own = jax.tree.map(lambda leaf: y if leaf is batch[1] else leaf, batch)
        return _squares(
            jax.make_jaxpr(lambda b: objective(first_member(model), b, key)[0])(own).jaxpr
        )

    try:
        shape = eval_shape(output, batch).shape
        is_crossed = {shape, batch[1].shape} == {(_PROBE,), (_PROBE, 1)}
        if not (
            is_crossed and (count := squares_with(batch[1].shape)) and count > squares_with(shape)
        ):
            return
    except Exception:
        return  # If the objective itself is at fault, the first step will say so.
    rows = len(data[1])
    raise ValueError(
        f"The targets of {name} have shape {data[1].shape} but the predictions "
        f"{(rows, *shape[1:])}, and the objective broadcasts them to {(rows, rows)}. "
        f"Pass {'y[:, None]' if shape[1:] else 'y[:, 0]'}."
    )


def _squares(jaxpr: Any) -> int:
    """How many arrays it computes that have two axes of rows."""
    shapes = (getattr(out.aval, "shape", ()) for eqn in jaxpr.eqns for out in eqn.outvars)
    return sum(shape.count(_PROBE) > 1 for shape in shapes) + sum(map(_squares, subjaxprs(jaxpr)))
