"""The library never uses a key twice, by JAX's own checker.

The checker wrongly flags `vmap` of `cond`, so no case here has a mapped branch.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
import pytest

import vernal as vn
from tests.support import Net, regression_data
from vernal import distributions as dist
from vernal import nn

X, Y = regression_data(8)
MIXTURE = dist.Mixture(dist.Categorical(probs=[1, 3]), dist.Normal([0.0, 1.0]))


def noisy(x, *, key):
    return x + jax.random.normal(key, x.shape)


def noisy_cell(x, hidden, *, key):
    return noisy(x + hidden, key=key)


def two_steps(init_key, key):
    ensemble, optimizer = vn.Ensemble(lambda k: Net(key=k), 2, key=init_key), optax.sgd(0.1)
    step = vn.make_step(vn.objectives.nll, optimizer, shared_batch=True)
    state = vn.TrainState.create(ensemble, optimizer, key)
    return step(step(state, (X, Y))[0], (X, Y))


USES = {
    "normal": lambda a, b: (dist.Normal().sample(a, 3), dist.Normal().sample_and_log_prob(b)),
    "student": lambda a, b: dist.StudentT(jnp.ones(2)).to_event(1).sample(a),
    "multivariate": lambda a, b: dist.MultivariateNormal(X[0], scale_tril=jnp.eye(3)).sample(a),
    "nested mixture": lambda a, b: dist.Mixture(MIXTURE.mixing, MIXTURE.expand(2)).sample(a),
    "ready-made": lambda a, b: (nn.Regressor(X, Y, key=a), nn.Classifier(X, 2, key=b)),
    "sequential": lambda a, b: vn.apply(nn.Sequential([noisy, vn.Frozen(noisy)]), X, a),
    "predict": lambda a, b: vn.predict(noisy, X, a, batch_size=4),
    "predict in uneven chunks": lambda a, b: vn.predict(noisy, X, a, batch_size=3),
    "ensemble": lambda a, b: vn.apply(vn.Ensemble(lambda k: Net(key=k), 2, key=a), X, b),
    "stacked": lambda a, b: nn.Stacked(
        lambda k: nn.Sequential([eqx.nn.Linear(3, 3, key=k), noisy]), 2, key=a, remat=True
    )(X[0], key=b),
    "recurrent": lambda a, b: nn.Recurrent(noisy_cell, X[0], readout=noisy)(X, key=a),
    "training": two_steps,
}


def check(use):
    keys = tuple(jax.random.split(jax.random.key(0)))
    with jax.debug_key_reuse(True):
        return eqx.filter_jit(lambda a, b: use(a, b))(*keys)


@pytest.mark.exhaustive_after(3)
@pytest.mark.parametrize("name", USES)
def test_no_key_is_used_twice(name):
    assert jax.tree.leaves(check(USES[name]))


@pytest.mark.parametrize("name", ["normal", "sequential", "stacked"])
def test_the_checker_does_see_a_key_that_is_given_twice(name):
    with pytest.raises(jax.errors.KeyReuseError):
        check(lambda a, b: (USES[name](a, b), USES[name](a, b)))
