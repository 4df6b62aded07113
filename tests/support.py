"""Assertions and small models that tests in several folders use."""

import contextlib
import os

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import vernal as vn
from vernal import distributions as dist
from vernal import nn


def assert_trees_close(actual, expected, rtol=1e-5, atol=1e-6):
    """Equal structure, static leaves, shapes and dtypes, and close arrays."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for (path, a), b in zip(
        jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True
    ):
        place = jax.tree_util.keystr(path)
        if not eqx.is_array(b):
            assert a == b, place
            continue
        a, b = jnp.asarray(a), jnp.asarray(b)
        assert (a.shape, a.dtype) == (b.shape, b.dtype), place
        if jnp.issubdtype(b.dtype, jax.dtypes.prng_key):
            a, b = jax.random.key_data(a), jax.random.key_data(b)
        if jnp.issubdtype(b.dtype, jnp.inexact):
            np.testing.assert_allclose(a, b, rtol=rtol, atol=atol, err_msg=place)
        else:
            np.testing.assert_array_equal(a, b, err_msg=place)


def assert_trees_equal(actual, expected):
    assert_trees_close(actual, expected, rtol=0, atol=0)


def shaken(model, size=0.3):
    """With noise on its parameters, so that layers which start as the identity are not."""
    (params, *rest), rng = vn.partition(model), np.random.default_rng(0)
    moved = jax.tree.map(lambda a: np.asarray(a) + size * rng.normal(size=a.shape), params)
    return vn.combine(
        jax.tree.map(lambda a, b: jnp.asarray(a.astype(b.dtype)), moved, params), *rest
    )


@contextlib.contextmanager
def compilations():
    """A list that grows by one for each program that JAX lowers inside the block."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            seen.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def child_environment():
    """For another process, which then shares the compilation cache of this one."""
    return os.environ | {
        "VERNAL_TYPECHECK": "0",  # It would take longer to import than most scripts take to run.
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.05",
    }


class Counter(vn.Module):
    """The smallest stateful module: it scales its input and counts its calls."""

    weight: jax.Array = vn.field(default=2.0, converter=jnp.asarray)
    calls: jax.Array = vn.state_field(default=0)

    def __call__(self, x):
        return self.weight * x, self.replace(calls=self.calls + 1)


class Net(vn.Module):
    """A regression network with both state and noise."""

    linear: eqx.nn.Linear
    norm: nn.BatchNorm
    dropout: eqx.nn.Dropout
    head: nn.Head

    def __init__(self, features=3, *, key):
        k1, k2 = jax.random.split(key)
        # A bias before a BatchNorm has a gradient of pure rounding, which Adam would amplify.
        self.linear = eqx.nn.Linear(features, 8, use_bias=False, key=k1)
        self.norm = nn.BatchNorm(8)
        self.dropout = eqx.nn.Dropout(0.25)
        self.head = nn.Head(dist.Normal, 8, key=k2)

    def __call__(self, x, *, key=None):
        h, norm = self.norm(self.linear(x))
        return self.head(self.dropout(jnp.tanh(h), key=key)), self.replace(norm=norm)


def regression_data(rows=40, features=3, seed=0):
    """y = x[:, 0] - 2 x[:, 1] + noise of standard deviation 0.1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)).astype(np.float32)
    return x, x[:, 0] - 2 * x[:, 1] + rng.normal(0, 0.1, rows).astype(np.float32)
