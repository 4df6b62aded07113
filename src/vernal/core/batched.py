"""Values whose batch shape is read from their leaves."""

import abc
import dataclasses
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.annotations import Count, Self, Size
from vernal.core.held import HeldRanks, held_batch_shapes, holds_all_arrays, map_held
from vernal.core.indexing import (
    Index,
    as_entry,
    compact_entries,
    indexed_shape,
    is_shared,
    stand_in_for,
    take,
)
from vernal.core.kernels import standard_promotion
from vernal.core.module import Module, copy_with, methods_as_pytrees
from vernal.core.skeleton import split
from vernal.core.trees import has_shape, is_symbolic, is_traced, path_name

Shape = tuple[Size, ...]
ShapeLike = Size | Count | Sequence[Count]


class Batched(Module):
    """A module that holds a batch of values, and can be indexed and reshaped like an array.

    All of its arrays begin with the same number of batch axes. The constructor adds leading axes of
    size 1 to make this so. It does not broadcast the arrays, so work on a shared parameter is done
    only once. The batch shape is read from the arrays and never stored, so an axis added by
    `jax.vmap`, `lax.scan` or stacking is a batch axis like any other.

    A subclass implements `_core_ranks`.

    >>> class Point(vn.Batched):
    ...     place: jax.Array
    ...     mass: jax.Array
    ...
    ...     def _core_ranks(self):
    ...         return {"place": 1, "mass": 0}
    >>> points = Point(jnp.zeros((5, 3)), jnp.ones(()))
    >>> points.batch_shape, points.mass.shape
    ((5,), (1,))
    """

    # A subclass that may hold modules makes this a static field, and fills it in `_prepare`.
    if TYPE_CHECKING:
        _held_ranks: HeldRanks = dataclasses.field(init=False)
    else:
        _held_ranks = ()
        # A call reads dozens of private methods, and none needs to be a pytree.
        __getattribute__ = methods_as_pytrees(unless="_")

    @abc.abstractmethod
    def _core_ranks(self) -> dict[str, int]:
        """Return a dict that gives, for each field, how many trailing axes are not batch axes.

        For an array, the number counts array axes. For a field that is itself `Batched`, it counts
        the trailing batch axes of that field which this value consumes. An element of a tuple is
        named with its index, as in "components[0]".
        """

    def _part(self, name: str) -> Any:
        if name[-1] != "]":
            return getattr(self, name)
        field, index = located(name)
        return getattr(self, field)[index]

    def _with_parts(self, parts: Mapping[str, Any]) -> Self:
        """A copy with these parts changed, running no logic at all."""
        fields: dict[str, Any] = {}
        for name, part in parts.items():
            field, index = located(name)
            old = fields.get(field, getattr(self, field))
            fields[field] = part if index is None else (*old[:index], part, *old[index + 1 :])
        return copy_with(self, fields)

    @standard_promotion()
    def __check_init__(self) -> None:
        self._prepare()

    def _prepare(self) -> None:
        """Establish the invariant, in place, on a value that nobody else has seen yet."""
        shapes = {name: shape for name, shape, _ in self._parts()}
        every = shapes | dict(held_batch_shapes(self))
        try:
            rank = len(broadcast_shapes(*every.values()))
        except ValueError:
            listed = ", ".join(f"{public_name(name)} {shape}" for name, shape in every.items())
            raise ValueError(
                f"{type(self).__name__}: the batch shapes do not broadcast: {listed}. "
                "Give them equal trailing sizes, or add size-1 axes."
            ) from None
        missing = {name: rank - len(shape) for name, shape in shapes.items() if len(shape) < rank}
        if missing or self._held_ranks:
            padded = {name: _pad(self._part(name), count) for name, count in missing.items()}
            held = map_held(self, lambda array, own: _pad(array, rank + len(own) - array.ndim))
            vars(self).update(vars(held._with_parts(padded)))

    def replace(self, **fields: object) -> Self:
        """Return a copy with the given fields replaced.

        The fields are converted, validated and given leading batch axes, as in the constructor.
        """
        copy = super().replace(**fields)
        with standard_promotion():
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
                    f"{type(self).__name__}.{public_name(name)} needs at least {core_rank} "
                    f"trailing axes of its own, but has shape {shape}. Add the axes, and map or "
                    "index over batch axes only."
                )
            cut = len(shape) - core_rank
            yield name, tuple(shape[:cut]), tuple(shape[cut:])

    @property
    def batch_shape(self) -> Shape:
        """The shape of the batch, which is the broadcast of the batch axes of all fields."""
        shapes = {name: shape for name, shape, _ in self._parts()}
        shapes.update(held_batch_shapes(self))
        if len({len(shape) for shape in shapes.values()}) > 1:
            raise ValueError(
                f"The fields of this {type(self).__name__} have unequal numbers of batch axes: "
                f"{shapes}. `eqx.tree_at`, `jax.tree.map` and per-leaf `in_axes` cannot line them "
                "up: use replace(), or treat every leaf alike."
            )
        return broadcast_shapes(*shapes.values())

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        """The full size of the axes consumed from a part, in which they have sizes `own`."""
        return own

    def _full_shapes(self, batch_shape: Shape) -> Self:
        """This value with, for each array, a stand-in broadcast to every batch axis it has."""

        def full(array: Any, core: Shape) -> jax.ShapeDtypeStruct:
            weak = getattr(array, "weak_type", False)
            return jax.ShapeDtypeStruct(batch_shape + core, array.dtype, weak_type=weak)

        fields = {}
        for name, _, core in self._parts():
            part = self._part(name)
            if isinstance(part, Batched):
                fields[name] = part._full_shapes(batch_shape + self._consumed_shape(name, core))
            elif hasattr(part, "shape"):
                fields[name] = full(part, core)
        return map_held(self, full)._with_parts(fields)

    def _is_movable(self) -> bool:
        """Whether every array in it is known to begin with the batch axes."""
        parts = map(self._part, self._core_ranks())
        inner = [part for part in parts if isinstance(part, Batched)]
        own = (
            len(self._core_ranks()) - len(inner) + sum(len(ranks) for _, ranks in self._held_ranks)
        )
        is_counted = len(split(self)[0]) == own + sum(len(split(part)[0]) for part in inner)
        return is_counted and all(part._is_movable() for part in inner)

    def _map_arrays(self, function: Callable[[Any], Any]) -> Self:
        return jax.tree.map(lambda x: function(x) if eqx.is_array(x) else x, self)

    def expand(self, shape: ShapeLike) -> Self:
        """Broadcast to a batch shape, so that every array has the full size on each batch axis.

        Use `d.expand(d.batch_shape)` before mapping over `d` with plain `jax.vmap` or `lax.scan`.

        Args:
            shape: The new batch shape. It may add leading axes, and enlarge axes of size 1.

        >>> dist.Normal(0.0, 1.0).expand((2, 3)).scale.shape
        (2, 3)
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
        """Return the same values with a different batch shape.

        Args:
            shape: The new batch shape, with the same number of elements. One size may be -1.

        >>> dist.Normal(jnp.zeros(6), 1.0).reshape((2, -1)).batch_shape
        (2, 3)
        """
        sizes, old = _integers(shape), self.batch_shape
        try:
            new = stand_in_for(old).reshape(sizes).shape
        except ValueError as error:
            raise ValueError(
                f"Cannot reshape a {type(self).__name__} of batch_shape {old} to "
                f"{shape}. Give a shape with the same number of elements."
            ) from error

        def reshaped(array: Any) -> Any:
            core = array.shape[len(old) :]
            if is_shared(array, old):
                return array.reshape((1,) * len(new) + core)
            return jnp.broadcast_to(array, old + core).reshape(new + core)

        return self._map_arrays(reshaped)

    def __getitem__(self, index: Index) -> Self:
        """Index the batch axes as NumPy would. A traced index out of range gives NaN."""
        old = self.batch_shape
        entries = tuple(map(as_entry, index if isinstance(index, tuple) else (index,)))
        try:
            new = indexed_shape(old, entries)
        except IndexError as error:
            raise IndexError(
                f"Cannot index a {type(self).__name__} of batch_shape {old}: "
                f"{error}. An index counts batch axes only."
            ) from None

        def indexed(array: Any, is_held: bool) -> Any:
            core = array.shape[len(old) :]
            if is_shared(array, old):
                return array.reshape((1,) * len(new) + core)
            if is_held:
                return take(jnp.asarray(array), compact_entries(entries, array.shape, old), core)
            return take(jnp.broadcast_to(array, old + core), entries, core)

        arrays, skeleton = split(self)
        chosen = skeleton.join(map(indexed, arrays, held_flags(self)))
        return spread(chosen, new)

    def __iter__(self) -> Iterator[Self]:
        # Python would otherwise take the IndexError of an unbatched value for an empty loop.
        if not self.batch_shape:
            raise TypeError(
                f"Cannot iterate over a {type(self).__name__} with no batch axes. If it was "
                "unpacked as a pair, check what the function that made it returns."
            )
        return (self[index] for index in range(self.batch_shape[0]))


def broadcast_shapes(*shapes: Shape) -> Shape:
    """As in NumPy, but sizes may be symbolic too, as they are under `jax.export`."""
    if len(set(shapes)) == 1:
        return shapes[0]
    return cast(Shape, jnp.broadcast_shapes(*shapes))


def is_batched(node: Any) -> bool:
    """Whether `node` is a whole `Batched` value; one half of a partition is a plain pytree."""
    return (
        isinstance(node, Batched)
        and all(
            is_batched(part) or _array_shape(part) is not None
            for part in map(node._part, node._core_ranks())
        )
        and holds_all_arrays(node)
    )


def held_flags(tree: Any) -> list[bool]:
    """For each array of a tree, whether a `Batched` value holds it in an ordinary field."""

    def marked(node: Any) -> Any:
        if not is_batched(node):
            return node
        parts = {name: marked(node._part(name)) for name in node._core_ranks()}
        return map_held(node, lambda *_: ...)._with_parts(parts)

    marks = jax.tree.leaves(jax.tree.map(marked, tree, is_leaf=is_batched))
    pairs = zip(jax.tree.leaves(tree), marks, strict=True)
    return [mark is ... for leaf, mark in pairs if has_shape(leaf)]


def spread(value: Any, shape: Shape) -> Any:
    """`value.expand(shape)` without the copies: only one small array is broadcast."""
    if value.batch_shape == shape:
        return value
    arrays, skeleton = split(padded_to(value, len(shape)))
    sizes = [math.prod(array.shape[len(shape) :]) for array in arrays]
    if costs := list(zip(held_flags(value), sizes, strict=True)):
        least = costs.index(min(costs))
        arrays[least] = jnp.broadcast_to(arrays[least], shape + arrays[least].shape[len(shape) :])
    return skeleton.join(arrays)


def public_name(field: str) -> str:
    """A private field's name without its underscores. `_mean_` leaves room for the hook `_mean`."""
    return field.strip("_") if field.startswith("_") else field


def located(name: str) -> tuple[str, int | None]:
    """The field of a part, and its index if that is a tuple."""
    field, _, index = name.partition("[")
    return field, int(index[:-1]) if index else None


def _array_shape(leaf: Any) -> Shape | None:
    return () if isinstance(leaf, int | float) else getattr(leaf, "shape", None)


def _integers(shape: Any) -> Shape:
    try:
        sizes = shape if np.iterable(shape) else [shape]
        return tuple(n if is_symbolic(n) else operator.index(n) for n in sizes)
    except TypeError:
        raise TypeError(
            f"A shape is an integer or a tuple of integers, not {shape!r}. Pass Python integers; "
            "under jit, make them static."
        ) from None


def as_shape(shape: Any) -> Shape:
    sizes = _integers(shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"The shape {shape} has a negative size. Give every size in full.")
    return sizes


def broadcast_like(leaf: Any, like: Any) -> Any:
    needs_broadcast = eqx.is_array(leaf) and leaf.shape != like.shape
    return jnp.broadcast_to(leaf, like.shape) if needs_broadcast else leaf


def full_shapes(tree: Any) -> Any:
    """`tree`, with the arrays of its `Batched` values replaced by fully broadcast stand-ins."""

    def broadcast(node: Any) -> Any:
        return node._full_shapes(node.batch_shape) if is_batched(node) else node

    return jax.tree.map(broadcast, tree, is_leaf=is_batched)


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
    if isinstance(part, jax.Array) and not is_traced(part):
        return _expanded(part, count)
    return part.reshape((1,) * count + part.shape)


# Called outside a trace, this takes a quarter of the time of `reshape`.
_expanded = jax.jit(
    lambda array, count: array.reshape((1,) * count + array.shape), static_argnums=1, inline=True
)
