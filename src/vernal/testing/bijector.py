"""`check_bijector`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.bijectors import Bijector
from vernal.core.annotations import KeyLike
from vernal.core.batched import Shape, ShapeLike, as_shape
from vernal.core.calling import checked_key
from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced
from vernal.testing.conformance import maps, structure
from vernal.testing.conformance.findings import Finding, described, report
from vernal.testing.conformance.members import spaced_indices

_MOST_MEMBERS = 4
_SIZES = (3, 2, *range(4, 129), 1)


def check_bijector(
    bijector: Bijector, *, shape: ShapeLike | None = None, key: KeyLike | None = None
) -> None:
    """Check that a bijector is implemented correctly.

    It checks that the inverse undoes the forward map, that log-determinants agree with automatic
    differentiation, that batching, `vmap` and stacking do not change results, and that gradients
    agree with finite differences. The comparisons run in float64. If any check fails, it raises an
    `AssertionError` that lists every failed check.

    Args:
        bijector: A bijector of any batch shape. A conditional bijector must already have its
            condition. Up to 4 members of the batch are checked, and one more in which every weight
            and parameter is slightly perturbed, so that a layer initialised as the identity is
            tested too.
        shape: The shape of one input, for a bijector of vectors or matrices. The default is a small
            shape that the bijector accepts.
        key: The random key that determines the test points. The default is a fixed key.

    >>> class Double(bijectors.Bijector):
    ...     def _forward_and_log_det(self, x):
    ...         return 2 * x, 0.0
    ...
    ...     def _inverse_and_log_det(self, y):
    ...         return y / 2, -jnp.log(2.0)
    >>> vn.testing.check_bijector(Double())  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: Double fails 1 check.
    - forward log-determinant: it is 0, but the Jacobian gives 0.69315, at x = ...
    """
    if not isinstance(bijector, Bijector):
        raise TypeError(
            f"check_bijector takes a bijector, such as bijectors.Exp(), not {bijector!r}."
        )
    if any(map(is_traced, jax.tree.leaves(bijector))):
        raise TypeError("check_bijector needs concrete parameters. Call it outside jit.")
    if 0 in bijector.batch_shape:
        raise ValueError(
            f"{bijector!r} is empty, so there is nothing to check. Give it a batch with at least "
            "one member."
        )
    if shape is not None and len(shape := as_shape(shape)) != bijector.domain.event_rank:
        raise ValueError(
            f"One x of this {type(bijector).__name__} has {bijector.domain.event_rank} axes, but "
            f"shape is {shape}. Give the shape of one x."
        )
    seed = 0 if key is None else np.asarray(jax.random.key_data(checked_key(key)))
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"), jax.debug_nans(False):
        report(bijector, _findings(bijector, shape, rng))


def _findings(bijector: Bijector, shape: Shape | None, rng: Any) -> Iterator[Finding]:
    if faults := [*structure.undeclared_arrays(bijector, "bijector")]:
        yield from faults
        return
    indices = spaced_indices(bijector.batch_shape, _MOST_MEMBERS)
    try:
        shape = _accepted_shape(bijector[indices[0]]) if shape is None else shape
        yield from maps.check_maps(bijector, indices, shape, rng)
    except Exception as error:
        yield Finding(
            "tracing",
            f"it raises {described(error)}",
            "Hooks must work under jit, vmap and grad, in float32 and float64, with any batch "
            "axes. For a bijector of vectors or matrices, pass the shape= of one x.",
        )


def _accepted_shape(member: Bijector) -> Shape:
    """A shape that the bijector accepts, or else one with which to show its error."""
    allowed = []
    for shape in dict.fromkeys((size,) * member.domain.event_rank for size in _SIZES):
        like = jax.ShapeDtypeStruct(shape, jnp.float32)
        with contextlib.suppress(ValueError, TypeError, IndexError):
            member._forward_shape(shape)
            allowed.append(shape)
            jax.eval_shape(lambda b, x: b.unpack().forward(x), Packed(member), like)
            return shape
    return allowed[0] if allowed else (_SIZES[0],) * member.domain.event_rank
