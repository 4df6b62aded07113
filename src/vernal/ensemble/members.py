"""Many copies of a network, stacked."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import jit
from jaxtyping import PRNGKeyArray, PyTree

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.calling import call, checked_key, conventional, split_key
from vernal.core.copies import make_stacked, warn_if_identical
from vernal.core.counts import positive_count
from vernal.core.module import Module
from vernal.core.skeleton import split
from vernal.core.trees import is_traced
from vernal.data.columns import remember_columns, remembered_columns
from vernal.distributions import Categorical, Distribution, Mixture
from vernal.transforms.vmap import filter_vmap


@jit
def _take(arrays: list[Any], places: Any) -> list[Any]:
    return [array.at[places].get(mode="fill") for array in arrays]


class Ensemble(Module):
    """Networks of one architecture that are trained apart and predict together.

    `members` is one network whose arrays have a leading member axis. A call returns the
    equal-weight `Mixture` of the members' predictions.

    Args:
        make_member: Makes one network from a key. It is traced once, so all its randomness must
            come from that key.
        size: The number of members.
        key: Member i is `make_member(jax.random.split(key, size)[i])`.

    >>> ensemble = vn.Ensemble(lambda k: nn.Head(dist.Normal, 3, key=k), 5, key=key)
    >>> pred = vn.predict(ensemble, jnp.ones((7, 3)))
    >>> len(ensemble), pred.batch_shape, pred.components.batch_shape
    (5, (7,), (7, 5))
    """

    members: PyTree

    def __init__(
        self, make_member: Callable[[PRNGKeyArray], PyTree], size: Count, *, key: KeyLike
    ) -> None:
        self.members = make_stacked(make_member, positive_count(size, "size"), checked_key(key))
        if not split(self.members)[0]:
            raise ValueError("make_member returned nothing with arrays in it. Return a module.")
        warn_if_identical(self.members, "members of this Ensemble", "make_member")

    def __len__(self) -> int:
        return next(x.shape[0] for x in jax.tree.leaves(self.members) if hasattr(x, "shape"))

    def __getitem__(self, index: Count | slice | Numeric) -> PyTree:
        """One member for an integer; an ensemble of several for a slice or a list."""
        places: Any = index
        if not is_traced(places):
            places = np.arange(len(self))[places]  # NumPy checks the bounds that JAX would clamp.
        if np.size(places) == 0:
            raise IndexError(f"That index selects none of the {len(self)} members.")
        arrays, skeleton = split(self.members)
        chosen = skeleton.join(_take(arrays, places))
        chosen = self.replace(members=chosen) if np.ndim(places) else chosen
        remember_columns(chosen, remembered_columns(self))
        return chosen

    def __iter__(self) -> Iterator[PyTree]:
        return (self[index] for index in range(len(self)))

    def __call__(self, *args: PyTree, key: KeyLike | None = None, **kwargs: PyTree) -> PyTree:
        """The mixture for one example, and the new self if the members hold state."""
        each = filter_vmap(
            lambda member, key: call(member, *args, key=key, **kwargs), out_axes=(-1, 0)
        )
        outputs, members = each(self.members, split_key(key, len(self)))
        mixed = jax.tree.map(self._mix, outputs, is_leaf=lambda x: isinstance(x, Distribution))
        return conventional(mixed, self.replace(members=members))

    def _mix(self, predictions: Any) -> Mixture:
        if not isinstance(predictions, Distribution):
            raise TypeError(
                "An Ensemble mixes distributions, but its members return something else. End them "
                "with nn.Head, or get their raw outputs with "
                "vn.filter_vmap(lambda m: vn.predict(m, xs))(ensemble.members)."
            )
        return Mixture(Categorical(logits=np.zeros(len(self), np.float32)), predictions)
