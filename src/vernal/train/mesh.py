"""Spreading members and batches over devices."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import vmap
from jax.lax import with_sharding_constraint
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from vernal.core.annotations import Count
from vernal.core.counts import positive_count
from vernal.core.explicit_axes import explicit_mesh
from vernal.core.placement import from_every_process, moved
from vernal.core.trees import is_none

_AXES = MEMBERS, DATA = "members", "data"


def make_mesh(*, members: Count | None = None, data: Count | None = None) -> Mesh:
    """Make a mesh of devices, to pass to `fit` as `mesh`.

    If only one size is given, the other is 1. If neither is given, each batch is split over all
    devices.

    Args:
        members: The number of devices to split the members of an ensemble over.
        data: The number of devices to split each batch over.

    >>> dict(vn.make_mesh(members=1).shape)
    {'members': 1, 'data': 1}
    """
    available = jax.device_count()
    if members is None and data is None:
        data = available
    sizes = tuple(
        1 if size is None else positive_count(size, name)
        for name, size in zip(_AXES, (members, data), strict=True)
    )
    needed = sizes[0] * sizes[1]
    if needed > available or (needed < available and jax.process_count() > 1):
        raise ValueError(
            f"members={sizes[0]} by data={sizes[1]} takes {needed} devices, but JAX has "
            f"{available}. "
            + (
                "A mesh over several processes must use them all."
                if jax.process_count() > 1
                else "Ask for fewer, or set JAX_NUM_CPU_DEVICES before JAX starts, to split a CPU."
            )
        )
    # JAX's default of explicit axes rejects `x[index]`, and vmap over fresh keys.
    return jax.make_mesh(sizes, _AXES, (AxisType.Auto,) * 2, devices=jax.devices()[:needed])


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a run's arrays lie. Without a mesh, nothing is moved or constrained."""

    mesh: Any

    @staticmethod
    def checked(mesh: Any, members: int | None) -> "Layout":
        if mesh is None:
            return Layout(None)
        is_ours = isinstance(mesh, Mesh) and set(mesh.axis_names) == set(_AXES)
        if not (is_ours and set(mesh.axis_types) == {AxisType.Auto}):
            raise TypeError(
                f"mesh must have the Auto axes {_AXES}, not be {mesh!r}. "
                "Make it with vn.make_mesh(members=, data=)."
            )
        parts = mesh.shape[MEMBERS]
        if members is None and parts > 1:
            raise ValueError(
                f"The mesh splits members over {parts} devices, but the model is not an Ensemble. "
                f"Use vn.make_mesh(data={mesh.size})."
            )
        if members is not None and members % parts:
            raise ValueError(
                f"An ensemble of {members} does not divide over members={parts} devices. Use "
                f"{-(-members // parts) * parts} members, or give those devices to data=."
            )
        return Layout(mesh)

    @property
    def spans_processes(self) -> bool:
        return self.mesh is not None and self.mesh.is_multi_process

    @property
    def is_first_process(self) -> bool:
        return not self.spans_processes or jax.process_index() == 0

    def vmap(self, function: Callable[..., Any], in_axes: Any = 0) -> Callable[..., Any]:
        """Map over the members. A lone one is called as it is, so its `cond`s stay branches."""

        def mapped(*args: Any) -> Any:
            if len(jax.tree.leaves(args)[0]) > 1:
                axis = None if self.mesh is None else MEMBERS
                return vmap(function, in_axes, spmd_axis_name=axis)(*args)

            def own(axis: int | None, tree: Any) -> Any:
                return tree if axis is None else jax.tree.map(lambda array: array.squeeze(0), tree)

            result = function(*jax.tree.map(own, in_axes, args, is_leaf=is_none))
            return jax.tree.map(lambda array: jnp.expand_dims(array, 0), result)

        return mapped

    def _sharding(self, axes: tuple[str | None, ...]) -> NamedSharding:
        # An axis of one device splits nothing.
        names = [axis if axis and self.mesh.shape[axis] > 1 else None for axis in axes]
        while names and names[-1] is None:
            names.pop()
        return NamedSharding(self.mesh, PartitionSpec(*names))

    def place(self, tree: Any, *axes: str | None) -> Any:
        """Put arrays that every process holds on the devices, split along their leading axes."""
        if self.mesh is not None:
            return moved(tree, self._sharding(axes))
        return moved(tree) if explicit_mesh(jax.tree.leaves(tree)) else jax.device_put(tree)

    def constrain(self, tree: Any, *axes: str | None) -> Any:
        """`place` under jit. Sizes need not divide, since the compiler pads them."""
        return tree if self.mesh is None else with_sharding_constraint(tree, self._sharding(axes))

    def divides_batches_of(self, rows: int) -> bool:
        return self.mesh is not None and rows % self.mesh.shape[DATA] == 0

    def within_reach(self, tree: Any) -> Any:
        """Arrays that this process can read by itself."""
        return moved(tree) if self.spans_processes else tree

    def compare(self, numbers: Any) -> np.ndarray:
        """These numbers, in a row for each process of the run."""
        return from_every_process(numbers) if self.spans_processes else np.asarray([numbers])
