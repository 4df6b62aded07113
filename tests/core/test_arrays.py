import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import vernal as vn
from tests.support import Net, regression_data
from vernal import distributions as dist


def test_cast_converts_floats_alone(key):
    tree = [
        np.ones(2),
        jnp.arange(2),
        key,
        jnp.ones(2, complex),
        0.5,
        dist.Normal(jnp.ones(2), 2.0),
    ]
    floats, *same, normal = vn.cast(tree, jnp.bfloat16)
    assert floats.dtype == normal.loc.dtype == normal.scale.dtype == jnp.bfloat16
    assert all(new is old for new, old in zip(same, tree[1:-1], strict=True))
    with pytest.raises(TypeError, match="another float dtype"):
        vn.cast(tree, jnp.int32)


def test_stop_gradient_takes_a_module_with_functions_in_it(key):
    def loss(mlp):
        return mlp(jnp.ones(2)) * vn.stop_gradient(mlp)(jnp.ones(2))

    mlp = eqx.nn.MLP(2, "scalar", 3, 1, key=key)
    assert vn.filter_grad(loss)(mlp).layers[1].bias[0] == pytest.approx(mlp(jnp.ones(2)))


def in_bfloat16(model, batch, key):
    params, *rest = vn.partition(model)
    model = vn.combine(vn.cast(params, jnp.bfloat16), *rest)
    return vn.objectives.nll(model, (vn.cast(batch[0], jnp.bfloat16), batch[1]), key)


def test_the_recipe_multiplies_in_bfloat16_and_keeps_weights_and_statistics_in_float32(key):
    data, net, adam = regression_data(200), Net(key=key), optax.adam(0.02)
    traced = eqx.filter_make_jaxpr(in_bfloat16)(net, data, key)[0]
    products = [eqn for eqn in traced.eqns if eqn.primitive.name == "dot_general"]
    assert [eqn.outvars[0].aval.dtype for eqn in products] == [jnp.bfloat16] * 2
    options = {"key": key, "optimizer": adam, "steps": 150, "validation": None, "progress": False}
    half, full = (
        vn.fit(net, data, objective=f, **options) for f in (in_bfloat16, vn.objectives.nll)
    )
    arrays = jax.tree.leaves(eqx.filter(half.train_state, eqx.is_inexact_array))
    assert {array.dtype for array in arrays} == {np.dtype(np.float32)}
    variance = half.model.norm.running_var
    assert (variance != variance.astype(jnp.bfloat16).astype(jnp.float32)).all()
    assert half.history["loss"][-20:].mean() == pytest.approx(
        full.history["loss"][-20:].mean(), abs=0.05
    )
