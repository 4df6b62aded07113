"""One of NumPyro's distributions that cannot be taken apart, such as a transformed one.

Nothing says which axes of its arrays are batch axes. So it is held whole, as a network is, and an
index says which element of its batch each element here is. Axes that it gains later are mapped.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions
from jaxtyping import Array, PRNGKeyArray

from vernal import constraints
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.core.skeleton import Skeleton, split
from vernal.core.trees import children
from vernal.distributions import parameter
from vernal.distributions.compound.choosing import pick
from vernal.interop.borrowed import Borrowed
from vernal.interop.supports import from_support


class NumPyroDistribution(Borrowed):
    """Each element evaluates the whole batch that NumPyro was given, and keeps its own result."""

    family: str = field(static=True)
    _arrays: dict[str, Any] = field(repr=False)
    _bounds: tuple[Any, ...] = field(repr=False)  # The arrays of the support.
    _skeleton: Skeleton = field(static=True, repr=False)
    _support: Skeleton = field(static=True, repr=False)
    _bound_rank: int = field(static=True, repr=False)
    _event_shape: Shape = field(static=True, repr=False)
    _is_reparameterized: bool = field(static=True, repr=False)
    _index: Any = parameter(constraints.nonnegative_integer)

    def __init__(self, d: Any) -> None:
        # Integers may be sizes, and stay as they are.
        d = jax.tree.map(lambda x: jnp.asarray(x) if isinstance(x, float | np.ndarray) else x, d)
        _check_shape(d)
        arrays, self._skeleton = split(d)
        self.family, self._arrays = type(d).__name__, dict(zip(_names(d), arrays, strict=True))
        self._index = np.arange(math.prod(d.batch_shape)).reshape(d.batch_shape)
        self._event_shape, self._is_reparameterized = tuple(d.event_shape), bool(d.has_rsample)
        support = from_support(d.support)
        bounds, self._support = split(support)
        core = self._event_shape if support._is_box else ()
        self._bounds = tuple(jnp.broadcast_to(b, (*d.batch_shape, *core)) for b in bounds)
        self._bound_rank = len(core)

    def _core_ranks(self) -> dict[str, int]:
        bounds = {f"_bounds[{i}]": self._bound_rank for i in range(len(self._bounds))}
        return super()._core_ranks() | bounds

    def _held_fields(self, ordinary: list[str]) -> list[str]:
        return ["_arrays"]

    @property
    def _never_learned(self) -> tuple[str, ...]:  # pyright: ignore
        raise TypeError(
            f"The parameters of NumPyro's {self.family} cannot be identified, so they cannot be "
            "learned or predicted here. Build the distribution in your own module, from arrays "
            "that the module holds or computes, or use one of Vernal's compound distributions, "
            "such as dist.Transformed."
        )

    @property
    def event_shape(self) -> Shape:
        return self._event_shape

    @property
    def support(self) -> constraints.Constraint:
        return self._support.join(self._bounds)

    @property
    def reparameterized(self) -> bool:
        return self._is_reparameterized

    def _original(self) -> Any:
        blank = self._skeleton.join(itertools.repeat(np.zeros(())))
        return self._skeleton.join(self._arrays[name] for name in _names(blank))

    def _own(self, every: Array, shape: Shape, core: Shape, d: Any) -> Array:
        """From results of `shape`, then NumPyro's batch axes and then `core`: those at `_index`."""
        every = jnp.broadcast_to(every, (*shape, *d.batch_shape, *core))
        every = every.reshape(*shape, math.prod(d.batch_shape), *core)
        full = jnp.broadcast_shapes(shape, self._index.shape)
        every = jnp.expand_dims(every, range(len(full) - len(shape)))
        return pick(every, jnp.broadcast_to(self._index, full))

    def _at(self, method: str, x: Array) -> Array:
        d = self._original()
        cut = x.ndim - len(self._event_shape)
        every = getattr(d, method)(jnp.expand_dims(x, range(cut, cut + len(d.batch_shape))))
        return self._own(every, x.shape[:cut], (), d)

    def _read(self, read: Callable[[Any], Any], event_copies: int) -> Array:
        d = self._original()
        return self._own(read(d), (), self._event_shape * event_copies, d)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        d = self._original()
        return self._own(d.sample(key, shape), shape, self._event_shape, d)


def _check_shape(d: Any) -> None:
    arrays, skeleton = split(d)
    x = jax.ShapeDtypeStruct(d.shape(), np.int32 if d.support.is_discrete else np.float32)
    shape = jax.eval_shape(lambda own, x: skeleton.join(own).log_prob(x), arrays, x).shape
    if len(shape) > len(d.batch_shape) or shape != d.batch_shape[len(d.batch_shape) - len(shape) :]:
        raise stale_shape(d)


def stale_shape(d: Any) -> ValueError:
    return ValueError(
        f"This {type(d).__name__} has batch_shape {d.batch_shape}, but arrays with more axes, as "
        "after vmap or scan. Call from_numpyro inside the function that is mapped."
    )


def _names(node: Any, prefix: str = "") -> Iterator[str]:
    """One for each array. NumPyro's order of fields differs from one process to the next."""
    if (pairs := children(node)) is None:
        yield from [prefix[1:]] * eqx.is_array(node)
        return
    is_named = isinstance(node, numpyro.distributions.Distribution)
    fields = type(node).gather_pytree_data_fields() if is_named else ()
    names = fields if len(fields) == len(pairs) else range(len(pairs))
    for name, (_, child) in zip(names, pairs, strict=True):
        yield from _names(child, f"{prefix}.{name}")
