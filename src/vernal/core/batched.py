"""Values whose batch shape is read from their leaves."""

import abc
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.annotations import Self
from vernal.core.module import Module, copy_with
from vernal.core.trees import is_traced, path_name

Shape = tuple[int, ...]
ShapeLike = int | np.integer | Sequence[int | np.integer]


class Batched(Module):
    """A module whose arrays all begin with the same number of batch axes.

    Construction pads the arrays with leading size-1 axes until they do. It does not broadcast
    them, so that work on a shared parameter is done once. No shape is stored: an axis that
    `jax.vmap`, `lax.scan` or stacking adds is a batch axis like any other.

    A subclass implements `_core_ranks`.
    """

    @abc.abstractmethod
    def _core_ranks(self) -> dict[str, int]:
        """How many trailing axes of each field are not batch axes of this value.

        For an array these are array axes; for a `Batched` part, the batch axes consumed. A part
        in a tuple is named with its index, as "components[0]".
        """

    def _part(self, name: str) -> Any:
        field, index = _located(name)
        return getattr(self, field) if index is None else getattr(self, field)[index]

    def _with_parts(self, parts: Mapping[str, Any]) -> Self:
        """A copy with these parts changed, running no logic at all."""
        fields: dict[str, Any] = {}
        for name, part in parts.items():
            field, index = _located(name)
            old = fields.get(field, getattr(self, field))
            fields[field] = part if index is None else (*old[:index], part, *old[index + 1 :])
        return copy_with(self, fields)

    def __check_init__(self) -> None:
        self._prepare()

    def _prepare(self) -> None:
        """Establish the invariant, in place, on a value that nobody else has seen yet."""
        shapes = {name: shape for name, shape, _ in self._parts()}
        try:
            rank = len(np.broadcast_shapes(*shapes.values()))
        except ValueError:
            listed = ", ".join(f"{name.lstrip('_')} {shape}" for name, shape in shapes.items())
            raise ValueError(
                f"{type(self).__name__}: the batch shapes do not broadcast: {listed}. "
                "Give them equal trailing sizes, or add size-1 axes."
            ) from None
        padded = {name: _pad(self._part(name), rank - len(shape)) for name, shape in shapes.items()}
        vars(self).update(vars(self._with_parts(padded)))

    def replace(self, **fields: Any) -> Self:
        """Return a copy with these fields changed, converted, validated and padded again."""
        copy = super().replace(**fields)
        copy._prepare()
        return copy

    def _parts(self) -> Iterator[tuple[str, Shape, Shape]]:
        """Each field's name, its batch axes here and its other axes."""
        for name, core_rank in self._core_ranks().items():
            part = self._part(name)
            shape = part.batch_shape if isinstance(part, Batched) else _array_shape(part)
            if shape is None:
                raise TypeError(
                    f"{type(self).__name__}.{name} is {part!r}, not an array, so there is no "
                    "shape to read. Set fields with replace(), and rejoin partitions before use."
                )
            if len(shape) < core_rank:
                raise ValueError(
                    f"{type(self).__name__}.{name.lstrip('_')} needs at least {core_rank} "
                    f"trailing axes of its own, but has shape {shape}. Add the axes, and map or "
                    "index over batch axes only."
                )
            cut = len(shape) - core_rank
            yield name, tuple(shape[:cut]), tuple(shape[cut:])

    @property
    def batch_shape(self) -> Shape:
        """The axes along which this holds separate values."""
        shapes = {name: shape for name, shape, _ in self._parts()}
        if len({len(shape) for shape in shapes.values()}) > 1:
            raise ValueError(
                f"The fields of this {type(self).__name__} have unequal numbers of batch axes: "
                f"{shapes}. `eqx.tree_at`, `jax.tree.map` and per-leaf `in_axes` cannot line them "
                "up: use replace(), or treat every leaf alike."
            )
        return np.broadcast_shapes(*shapes.values())

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        """The full size of the axes consumed from a part, in which they have sizes `own`."""
        return own

    def _full_shapes(self, batch_shape: Shape) -> Self:
        """This value with, for each array, a stand-in broadcast to every batch axis it has."""
        fields = {}
        for name, _, core in self._parts():
            part = self._part(name)
            if isinstance(part, Batched):
                fields[name] = part._full_shapes(batch_shape + self._consumed_shape(name, core))
            elif hasattr(part, "shape"):
                weak = getattr(part, "weak_type", False)
                fields[name] = jax.ShapeDtypeStruct(batch_shape + core, part.dtype, weak_type=weak)
        return self._with_parts(fields)

    def _map_arrays(self, function: Callable[[Any], Any]) -> Self:
        return jax.tree.map(lambda x: function(x) if eqx.is_array(x) else x, self)

    def expand(self, shape: ShapeLike) -> Self:
        """Broadcast to this batch shape, making every array full.

        `d.expand(d.batch_shape)` is what plain `jax.vmap` and `lax.scan` need to map into `d`.
        """
        shape, current = as_shape(shape), self.batch_shape
        tail = shape[max(len(shape) - len(current), 0) :]
        if len(tail) < len(current) or any(
            size not in (1, target) for size, target in zip(current, tail, strict=True)
        ):
            raise ValueError(
                f"Cannot expand a {type(self).__name__} of batch_shape {current} to {shape}. "
                "Only new leading axes and axes of size 1 can grow."
            )
        return jax.tree.map(broadcast_like, self, self._full_shapes(shape))

    def reshape(self, shape: ShapeLike) -> Self:
        """Rearrange the batch axes. One size may be -1."""
        sizes = _integers(shape)
        try:
            new = _stand_in(self.batch_shape).reshape(sizes).shape
        except ValueError as error:
            raise ValueError(
                f"Cannot reshape a {type(self).__name__} of batch_shape {self.batch_shape} to "
                f"{shape}. Give a shape with the same number of elements."
            ) from error
        return self._rearrange(len(new), lambda x, core: x.reshape(new + core))

    def __getitem__(self, index: Any) -> Self:
        """Index the batch axes as NumPy would. A traced index out of range gives NaN."""
        index = tuple(map(_as_index, index if isinstance(index, tuple) else (index,)))
        # NumPy checks the bounds that JAX would silently clamp.
        concrete = tuple(np.zeros(i.shape, i.dtype) if is_traced(i) else i for i in index)
        try:
            rank = _stand_in(self.batch_shape)[concrete].ndim
        except IndexError as error:
            raise IndexError(
                f"Cannot index a {type(self).__name__} of batch_shape {self.batch_shape}: "
                f"{error}. An index counts batch axes only."
            ) from None
        return self._rearrange(
            rank, lambda x, core: x.at[index + (slice(None),) * len(core)].get(mode="fill")
        )

    def __iter__(self) -> Iterator[Self]:
        # Python would otherwise take the IndexError of an unbatched value for an empty loop.
        if not self.batch_shape:
            raise TypeError(
                f"Cannot iterate over a {type(self).__name__} with no batch axes. If it was "
                "unpacked as a pair, check what the function that made it returns."
            )
        return (self[index] for index in range(self.batch_shape[0]))

    def _rearrange(self, new_rank: int, move: Callable[[Any, Shape], Any]) -> Self:
        """Apply `move(array, core_shape)` to broadcast arrays, leaving shared ones compact."""
        batch_shape = self.batch_shape

        def rearranged(array: Any) -> Any:
            own, core = array.shape[: len(batch_shape)], array.shape[len(batch_shape) :]
            if math.prod(own) == 1 != math.prod(batch_shape):
                return array.reshape((1,) * new_rank + core)
            return move(jnp.broadcast_to(array, batch_shape + core), core)

        return self._map_arrays(rearranged)


def is_batched(node: Any) -> bool:
    """Whether `node` is a whole `Batched` value; one half of a partition is a plain pytree."""
    return isinstance(node, Batched) and all(
        is_batched(part) or _array_shape(part) is not None
        for part in map(node._part, node._core_ranks())
    )


def _located(name: str) -> tuple[str, int | None]:
    field, _, index = name.partition("[")
    return field, int(index[:-1]) if index else None


def _array_shape(leaf: Any) -> Shape | None:
    return () if isinstance(leaf, int | float) else getattr(leaf, "shape", None)


def _as_index(index: Any) -> Any:
    if not isinstance(index, list | tuple | range):
        return index
    if any(map(is_traced, jax.tree.leaves(index))):
        return jnp.asarray(index)
    return np.asarray(index or np.zeros(0, int))


def _integers(shape: Any) -> Shape:
    try:
        return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise TypeError(
            f"A shape is an integer or a tuple of integers, not {shape!r}. Pass Python integers; "
            "under jit, make them static."
        ) from None


def as_shape(shape: Any) -> Shape:
    sizes = _integers(shape)
    if min(sizes, default=0) < 0:
        raise ValueError(f"The shape {shape} has a negative size. Give every size in full.")
    return sizes


def broadcast_like(leaf: Any, like: Any) -> Any:
    is_narrower = eqx.is_array(leaf) and leaf.shape != like.shape
    return jnp.broadcast_to(leaf, like.shape) if is_narrower else leaf


def full_shapes(tree: Any) -> Any:
    """`tree`, with the arrays of its `Batched` values replaced by fully broadcast stand-ins."""

    def widen(node: Any) -> Any:
        return node._full_shapes(node.batch_shape) if is_batched(node) else node

    return jax.tree.map(widen, tree, is_leaf=is_batched)


def owners(tree: Any, root: str) -> list[tuple[str, Batched | None]]:
    """For each leaf: the outermost `Batched` value it is in, if any, and that value's path."""
    return [
        (path_name(root, path), node if is_batched(node) else None)
        for path, node in jax.tree.leaves_with_path(tree, is_leaf=is_batched)
        for _ in jax.tree.leaves(node)
    ]


def padded_to(value: Any, rank: int) -> Any:
    """A `Batched` value with leading size-1 axes added, if it has fewer than `rank`."""
    return _pad(value, max(rank - len(value.batch_shape), 0))


def _pad(part: Any, count: int) -> Any:
    if count == 0:
        return part
    if isinstance(part, Batched):
        return part._map_arrays(lambda array: _pad(array, count))
    return part.reshape((1,) * count + part.shape)


def _stand_in(shape: Shape) -> Any:
    """An array of this shape that takes no memory."""
    return np.empty(shape, dtype=np.dtype([]))
