"""Random nested trees, and plain-Python arithmetic on them, for property-based tests.

A tree is drawn as a recipe: `build(value)` makes it from one float, so that the same recipe gives
every slice of an `xs`, and a gradient can be taken with respect to the floats.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

import vernal as vn
from tests.support import Counter
from vernal import distributions as dist


class Box(vn.Module):
    content: object
    setting: float = 0.5
    tag: str = vn.field(static=True, default="box")


class Pair(NamedTuple):
    left: object
    right: object


class Recipe(NamedTuple):
    kind: str
    parts: tuple = ()

    def build(self, value):
        return KINDS[self.kind](value, *(part.build(value + 1) for part in self.parts))


RAMP = jnp.array([0.5, 1.0, 1.5])
LEAVES = {
    "scalar": lambda v: v,
    "vector": lambda v: v * RAMP,
    "empty": lambda v: v * jnp.zeros(0),
    "integers": lambda v: jnp.arange(2) + jnp.floor(v).astype(int),
    "key": lambda v: jax.random.key(3),
    "string": lambda v: "text",
    "class": lambda v: dist.Normal,
    "function": lambda v: jnp.tanh,
    "none": lambda v: None,
    "module": lambda v: Counter(v),
    "method": lambda v: Counter(v).replace,
    "compact distribution": lambda v: dist.Normal(v * RAMP, 2.0),
    "event": lambda v: dist.Normal(v, RAMP[:, None] * jnp.ones(2)).to_event(1),
}
CONTAINERS = {
    "tuple": lambda v, a, b: (a, b),
    "list": lambda v, a, b: [a, v, b],
    "dict": lambda v, a, b: {"z": a, "a": b},
    "named tuple": lambda v, a, b: Pair(a, b),
    "box": lambda v, a, b: Box((a, b)),
}
KINDS = LEAVES | CONTAINERS

_any_tree = st.recursive(
    st.sampled_from(list(LEAVES)).map(Recipe),
    lambda inner: st.builds(Recipe, st.sampled_from(list(CONTAINERS)), st.tuples(inner, inner)),
    max_leaves=4,
)
# A list holds a float of its own, so there is always something to map and to differentiate.
recipes = st.builds(Recipe, st.just("list"), st.tuples(_any_tree, _any_tree))


def is_distribution(node):
    return isinstance(node, dist.Distribution)


def expanded(tree):
    """The tree with no shared parameters, in which form plain `jax.tree.map` is exact."""

    def expand(node):
        return node.expand(node.batch_shape) if is_distribution(node) else node

    return jax.tree.map(expand, tree, is_leaf=is_distribution)


def total(tree):
    """One smooth number that depends on every float in the tree, and on its position."""
    floats = [x for x in jax.tree.leaves(expanded(tree)) if eqx.is_inexact_array(x)]
    return _weighted_sines(floats) if floats else jnp.zeros(())


@jax.jit  # Traced and differentiated once for each list of shapes, not at every use.
def _weighted_sines(floats):
    weights = np.concatenate([1 + np.arange(x.size) / 8 for x in floats]) / 4
    return (jnp.sin(jnp.concatenate([x.ravel() for x in floats])) * weights).sum()


def nudged(tree, amount):
    """Scale every float by a positive factor, and count up every integer."""
    factor = 1 + jnp.tanh(amount) / 4

    def nudge(leaf):
        if eqx.is_inexact_array(leaf):
            return leaf * factor
        return leaf + 1 if eqx.is_array(leaf) and leaf.dtype == jnp.int32 else leaf

    return jax.tree.map(nudge, tree)


def stacked(trees):
    return jax.tree.map(lambda *xs: jnp.stack(xs) if eqx.is_array(xs[0]) else xs[0], *trees)
