"""Finding the arrays that a file of revision 0 kept in another place or shape.

Then, the networks in a `Learnable` were frozen, with a copy at each level of a compound, and the
arrays in a distribution's or a bijector's ordinary fields had no batch axes of their own.
"""

from typing import Any, NamedTuple

import jax

from vernal.checkpoint.places import name_of
from vernal.core.batched import Batched
from vernal.core.renames import field_name_at
from vernal.core.trees import Path, children, has_shape


class Moves(NamedTuple):
    """`sources` has the stored name of each array that is not under its own; None if it is new."""

    sources: dict[str, str | None]
    reshaped: set[str]
    copies: set[str]  # Stored arrays that only repeat a source.

    def explains(self, name: str) -> bool:
        """Whether the setting of this name differs just because of the moves."""
        # A `Learnable` now has a part for each bijector that holds arrays. A `TrainState` repeats
        # that dict in each of its fields, whether or not the arrays are in that one.
        has_more_parts = bool(self.sources) and name.endswith("_parts")
        return has_more_parts or name in {*self.sources, *self.sources.values(), *self.copies}


def find_moves(like: Any, stored: dict[str, Any], stored_name: Any, revision: int) -> Moves:
    """`stored` is the manifest's entry for the arrays, and `stored_name` spells a path."""
    moves, names = Moves({}, set(), set()), set()
    for path, leaf in jax.tree.leaves_with_path(like) if revision == 0 else ():
        if not has_shape(leaf):
            continue
        names.add(name := stored_name(path))
        if stored.get(name, {}).get("shape") == list(leaf.shape):
            continue
        earlier = None if name in stored else _earlier_path(like, path)
        source = name if name in stored else earlier and name_of(earlier)
        if source != name and (source is None or source in stored):
            moves.sources[name] = source
        if source in stored and (source != name or _is_held(like, path)):
            sizes = ([n for n in s if n != 1] for s in (stored[source]["shape"], leaf.shape))
            moves.reshaped.update([name] if next(sizes) == next(sizes) else [])
    contents = {stored[source]["crc32"] for source in moves.sources.values() if source}
    moves.copies.update(n for n in stored.keys() - names if stored[n]["crc32"] in contents)
    return moves


def _child(node: Any, key: Any) -> Any:
    return dict(children(node) or ())[key]


def _earlier_path(node: Any, path: Path) -> Path | None:
    """Each node on the way may redirect it, with a `_path_in_revision_0` hook."""
    if not path:
        return path
    key, rest = path[0], path[1:]
    if (inner := _earlier_path(_child(node, key), rest)) is None:
        return None
    if isinstance(key, jax.tree_util.GetAttrKey):
        key = jax.tree_util.GetAttrKey(field_name_at(0, type(node), key.name))
    hook = getattr(node, "_path_in_revision_0", None)
    return hook((key, *inner), inner != rest) if hook else (key, *inner)


def _is_held(node: Any, path: Path) -> bool:
    if not path:
        return False
    is_here = isinstance(node, Batched) and path[0].name in dict(node._held_ranks)
    return is_here or _is_held(_child(node, path[0]), path[1:])
