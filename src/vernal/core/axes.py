"""Mapping over an axis of a pytree, where an axis of a `Batched` value is a batch axis."""

import operator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from vernal.core.annotations import Size
from vernal.core.batched import Batched, owners
from vernal.core.skeleton import split
from vernal.core.trees import is_none


class Site(NamedTuple):
    """An array, and the axis of it that is mapped (None if none is)."""

    array: Any
    axis: int | None
    name: str
    owner: Batched | None


class MappedArrays:
    """The arrays of a tree that vary along a mapped axis, and the way back from their slices.

    An array of a `Batched` value that has size 1 on that axis is shared by all slices, so it
    stays out of the transform and stays compact.
    """

    def __init__(self, tree: Any, axes: Any, root: str) -> None:
        self._skeleton = split(tree)[1]
        self._shared: list[Any] = []
        self.arrays: list[Any] = []
        self.axes: list[int] = []
        self.sizes: dict[str, int] = {}
        for site in sites(tree, axes, root, adding=False):
            self._shared.append(site.array if site.axis is None else self._take(site, site.axis))

    def _take(self, site: Site, axis: int) -> Any:
        """Record an array as mapped and return None, or return what all slices share."""
        size = (site.array.shape if site.owner is None else site.owner.batch_shape)[axis]
        self.sizes[site.name] = size
        if site.array.shape[axis] != size:
            return jnp.squeeze(site.array, axis)
        self.arrays.append(site.array)
        self.axes.append(axis)
        return None

    def join(self, slices: Any) -> Any:
        supply = iter(slices)
        return self._skeleton.join(next(supply) if x is None else x for x in self._shared)

    def size(self, caller: str, given_as: str = "", given: Any = None) -> Size:
        """The length of the mapped axis, on which all arrays and the argument `given` agree."""
        sizes = ({} if given is None else {given_as: operator.index(given)}) | self.sizes
        if not sizes:
            option = f", or {given_as}=" if given_as else ""
            raise ValueError(f"{caller} found no array to map over. Pass one{option}.")
        (name, size), *others = sizes.items()
        for other, other_size in others:
            if other_size != size:
                raise ValueError(
                    f"{caller}: the mapped axis has length {size} in {name} but {other_size} in "
                    f"{other}. Give them equal lengths, or close over the arrays that should not "
                    "be mapped."
                )
        return size


def sites(tree: Any, axes: Any, root: str, *, adding: bool) -> list[Site]:
    """Resolve a prefix tree of axes to one non-negative axis, or None, for each array.

    `adding` says that the axis is to be inserted, not taken out.
    """
    found = []
    for leaf, axis, (name, owner) in zip(
        jax.tree.leaves(tree), _leaf_axes(tree, axes, root), owners(tree, root), strict=True
    ):
        if eqx.is_array(leaf):
            site = Site(leaf, axis, name, owner)
            found.append(site if axis is None else site._replace(axis=_place(site, axis, adding)))
    return _with_whole_owners(found, adding)


def _leaf_axes(tree: Any, axes: Any, root: str) -> list[int | None]:
    specs, spec_def = jax.tree.flatten(axes, is_leaf=is_none)
    try:
        subtrees = spec_def.flatten_up_to(tree)
    except ValueError as error:
        raise ValueError(
            f"The axes {axes!r} are not a prefix of {root}: {error} Give one entry for each "
            "element, or a single axis for all."
        ) from None
    resolved: list[Any] = [
        spec(leaf) if callable(spec) else spec
        for spec, subtree in zip(specs, subtrees, strict=True)
        for leaf in jax.tree.leaves(subtree)
    ]
    for axis in resolved:
        if axis is not None and (isinstance(axis, bool) or not hasattr(axis, "__index__")):
            raise TypeError(f"An axis is an integer, None or a function of a leaf, not {axis!r}.")
    return [None if axis is None else int(axis) for axis in resolved]


def _place(site: Site, axis: int, adding: bool) -> int:
    shape = site.array.shape if site.owner is None else site.owner.batch_shape
    rank = len(shape) + adding
    if -rank <= axis < rank:
        return axis % rank
    choices = f"Use an axis from {-rank} to {rank - 1}" if rank else "Leave it unmapped"
    if site.owner is None:
        raise ValueError(
            f"Axis {axis} is out of range for {site.name}, of shape {shape}. {choices}."
        )
    raise ValueError(
        f"Axis {axis} is past the batch axes of {site.name}, a {type(site.owner).__name__} of "
        f"batch_shape {shape}. An axis counts batch axes only, never those of an event. {choices}."
    )


def _with_whole_owners(found: list[Site], adding: bool) -> list[Site]:
    """Keep the invariant where only some arrays of a `Batched` value are given an axis."""
    axis_of: dict[str, int] = {}
    for site in found:
        is_owned = site.owner is not None and site.axis is not None
        if is_owned and axis_of.setdefault(site.name, site.axis or 0) != site.axis:
            raise ValueError(
                f"The arrays of {site.name} are mapped over axes {axis_of[site.name]} and "
                f"{site.axis}. Give the whole {type(site.owner).__name__} one axis."
            )

    def aligned(site: Site) -> Site:
        if site.axis is not None or site.name not in axis_of:
            return site
        axis = axis_of[site.name]
        if adding:
            return site._replace(array=jnp.expand_dims(site.array, axis))
        if site.array.shape[axis] != 1:
            raise ValueError(
                f"An array of {site.name} is left unmapped but varies along batch axis {axis}. "
                f"Give the whole {type(site.owner).__name__} one axis."
            )
        return site._replace(array=jnp.squeeze(site.array, axis))

    return [aligned(site) for site in found]
