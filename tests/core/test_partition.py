import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter, assert_trees_equal
from vernal import distributions as dist


class Everything(vn.Module):
    weight: jax.Array
    from_numpy: np.ndarray
    index: jax.Array
    key: jax.Array
    prior: dist.Normal
    inner: Counter
    activation: object
    rate: float
    total: jax.Array = vn.state_field()
    fixed: object = vn.frozen_field()


@pytest.fixture
def model(key):
    return Everything(
        weight=jnp.ones(2),
        from_numpy=np.ones(2, np.float32),
        index=jnp.arange(2),
        key=key,
        prior=dist.Normal(0.0, 1.0),
        inner=Counter(),
        activation=jax.nn.relu,
        rate=0.5,
        total=0.0,
        fixed=[Counter(), "label"],
    )


def paths(tree):
    return {jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(tree)}


def test_each_leaf_goes_to_the_part_for_its_role(model):
    params, state, static = map(paths, vn.partition(model))
    assert params == {".weight", ".from_numpy", ".prior.loc", ".prior.scale", ".inner.weight"}
    frozen = {".fixed[0].weight", ".fixed[0].calls"}
    assert state == {".index", ".key", ".inner.calls", ".total"} | frozen
    assert static == {".activation", ".rate", ".fixed[1]"}


def test_combine_undoes_partition(model):
    assert_trees_equal(vn.combine(*vn.partition(model)), model)


def test_a_part_keeps_its_markers(model):
    _, state, _ = vn.partition(model)
    assert paths(vn.partition(state)[0]) == set()


def test_params_and_state_pass_through_plain_jit(model):
    params, state, static = vn.partition(model)

    @jax.jit
    def step(params, state, x):
        y, inner = vn.combine(params, state, static).inner(x)
        return y, inner.calls

    assert tuple(map(float, step(params, state, 3.0))) == (6.0, 1.0)


def test_a_plain_equinox_model_has_only_params(key):
    mlp = eqx.nn.MLP(2, 1, 4, 1, key=key)
    params, state, _ = vn.partition({"net": mlp})
    assert_trees_equal(params, {"net": eqx.filter(mlp, eqx.is_array)})
    assert jax.tree.leaves(state) == []


@pytest.mark.parametrize("transform", [vn.filter_jit, vn.filter_vmap, vn.filter_checkpoint])
def test_markers_survive_inside_a_transformed_module(transform, model):
    params, _, _ = vn.partition(transform(vn.Frozen(model.inner)))
    assert jax.tree.leaves(params) == []
