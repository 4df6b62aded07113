import copy
import pickle

import equinox as eqx
import jax.numpy as jnp
import pytest

from tests.support import assert_trees_equal
from vernal.core.skeleton import split


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_skeleton_still_rebuilds_its_tree(clone, key):
    tree = {"layer": eqx.nn.Linear(2, 1, key=key), "activation": abs, "rate": 0.5}
    arrays, skeleton = split(tree)
    assert clone(skeleton) == skeleton
    assert_trees_equal(clone(skeleton).join(arrays), tree)


def test_skeletons_differ_by_static_values_and_not_by_arrays():
    assert split((jnp.zeros(2), 1))[1] == split((jnp.ones(5), 1))[1]
    assert split((jnp.zeros(2), 1))[1] != split((jnp.zeros(2), 1.0))[1]
