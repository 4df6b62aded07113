"""Many copies of a network, stacked."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jax import jit
from jaxtyping import PRNGKeyArray, PyTree

from vernal.core.annotations import Count, KeyLike, Numeric, Self
from vernal.core.calling import call, checked_key, conventional, split_key
from vernal.core.copies import make_stacked, warn_if_identical
from vernal.core.counts import positive_count
from vernal.core.module import Module, copy_with
from vernal.core.skeleton import split
from vernal.core.stacking import stack
from vernal.core.trees import has_shape, is_traced
from vernal.data.columns import Names, check_columns, naming_targets, remember, remembered
from vernal.distributions import Categorical, Distribution, Mixture
from vernal.transforms.vmap import filter_vmap


@jit
def _take(arrays: list[Any], places: Any) -> list[Any]:
    return [array.at[places].get(mode="fill") for array in arrays]


def has_log_prob(node: Any) -> bool:
    """Whether part of a model's output is a distribution, Vernal's or another library's."""
    return hasattr(node, "log_prob")


class Ensemble(Module):
    """Networks of one architecture that are trained independently and predict together.

    `members` is one network whose arrays have a leading member axis. A call returns the
    equal-weight `Mixture` of the members' predictions. Arrays that they return are stacked on a
    last axis. Each distribution in a dict or tuple is mixed separately, so return a `dist.Joint` to
    keep the dependence between them.

    Args:
        make_member: A function that makes one network from a key. It is traced once, so all its
            randomness must come from that key.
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

    @classmethod
    def from_members(cls, members: Iterable[PyTree] | PyTree) -> Self:
        """Make an ensemble of existing networks, such as ones that were trained separately.

        Args:
            members: A list or tuple of networks of one architecture, or one network whose arrays
                have a leading member axis, as from `stack`.

        >>> layers = [eqx.nn.Linear(2, 3, key=k) for k in jax.random.split(key)]
        >>> len(vn.Ensemble.from_members(layers))
        2
        """
        names = Names()
        if isinstance(members, list | tuple | Iterator | Ensemble):
            listed = list(members)
            members, names = stack(listed), remembered(listed[0])
            for index, member in enumerate(listed):
                check_columns(names.inputs, remembered(member).inputs, f"member {index}")
        sizes = {array.shape[:1] for array in split(members, has_shape)[0]}
        if len(sizes) != 1 or sizes & {(), (0,)}:
            raise ValueError(
                "members must be a list of networks, or a stack of them in which every array has "
                f"the same leading axis, but its arrays begin with {sorted(sizes)}. For an "
                "ensemble of one, pass [model]."
            )
        ensemble = copy_with(object.__new__(cls), {"members": members})
        remember(ensemble, names)
        return ensemble

    def map(self, function: Callable[..., PyTree], *args: PyTree) -> PyTree:
        """Call `function(member, *args)` for each member, and stack the results on a first axis.

        Args:
            function: The function to call on each member.
            *args: Further arguments with an entry for each member, such as keys or another
                ensemble. Close over those that all members share.

        >>> critics = vn.Ensemble(lambda k: eqx.nn.Linear(3, "scalar", key=k), 5, key=key)
        >>> critics.map(lambda critic: vn.predict(critic, jnp.ones((7, 3)))).shape
        (5, 7)
        """
        stacks = (arg.members if isinstance(arg, Ensemble) else arg for arg in (self, *args))
        return filter_vmap(function)(*stacks)

    @property
    def _reader(self) -> PyTree:
        return self.members

    def __len__(self) -> int:
        return next(x.shape[0] for x in jax.tree.leaves(self.members) if hasattr(x, "shape"))

    def __getitem__(self, index: Count | slice | Numeric) -> PyTree:
        """Return one member for an integer, or an `Ensemble` for a slice or a list."""
        places: Any = index
        if not is_traced(places):
            places = np.arange(len(self))[places]  # NumPy checks the bounds that JAX would clamp.
        if np.size(places) == 0:
            raise IndexError(f"That index selects none of the {len(self)} members.")
        arrays, skeleton = split(self.members)
        chosen = skeleton.join(_take(arrays, places))
        chosen = self.replace(members=chosen) if np.ndim(places) else chosen
        remember(chosen, remembered(self))
        return chosen

    def __iter__(self) -> Iterator[PyTree]:
        return (self[index] for index in range(len(self)))

    def __call__(self, *args: PyTree, key: KeyLike | None = None, **kwargs: PyTree) -> PyTree:
        """Return the mixture for one example, and the updated ensemble too if it holds state."""
        each = filter_vmap(
            lambda member, key: call(member, *args, key=key, **kwargs), out_axes=(-1, 0)
        )
        outputs, members = each(self.members, split_key(key, len(self)))
        return conventional(self._mixed(outputs), self.replace(members=members))

    def scan(self, xs: PyTree, hidden: PyTree = None, *, key: KeyLike | None = None) -> PyTree:
        """Run recurrent members, and return the mixture at every step and the last hidden states.

        Args:
            xs: One sequence.
            hidden: The hidden states from an earlier call, to continue from. Their first axis is
                the member axis.
            key: The random key, if the members are random.

        >>> make = lambda k: nn.Recurrent(eqx.nn.GRUCell(3, 8, key=k))
        >>> outputs, hidden = vn.Ensemble(make, 5, key=key).scan(jnp.ones((20, 3)))
        >>> outputs.shape, hidden.shape
        ((20, 8, 5), (5, 8))
        """
        if not hasattr(self.members, "scan"):
            raise TypeError(
                f"scan is for recurrent members, such as nn.Recurrent, but a "
                f"{type(self.members).__name__} has no scan. Call the ensemble, or use its map."
            )

        def scan(member: Any, hidden: Any, key: Any) -> Any:
            result, method = call(member.scan, xs, hidden, key=key)
            return *result, method.__self__

        each = filter_vmap(scan, out_axes=(-1, 0, 0))
        outputs, hidden, members = each(self.members, hidden, split_key(key, len(self)))
        return conventional((self._mixed(outputs), hidden), self.replace(members=members))

    def _mixed(self, outputs: Any) -> Any:
        mixed = jax.tree.map(self._mix, outputs, is_leaf=has_log_prob)
        return naming_targets(self, mixed)

    def _mix(self, predictions: Any) -> Any:
        if not has_log_prob(predictions):
            return predictions
        if not isinstance(predictions, Distribution):
            raise TypeError(
                "An Ensemble mixes Vernal's distributions, but its members return another "
                f"library's {type(predictions).__name__}. Have them wrap one of NumPyro's in "
                "vn.interop.from_numpyro. Or get each member's prediction with ensemble.map, or "
                "with a loop over the ensemble."
            )
        return Mixture(Categorical(logits=np.zeros(len(self), np.float32)), predictions)
