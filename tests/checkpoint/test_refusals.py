import functools
from collections import deque

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import safetensors.numpy

import vernal as vn
from vernal import distributions as dist
from vernal import nn

A = np.arange(3, dtype=np.float32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tree.safetensors"


def mlp(activation):
    return eqx.nn.MLP(2, 1, 3, 1, activation, key=jax.random.key(0))


def leaky(slope):
    def activation(x):
        return jax.nn.leaky_relu(x, slope)

    return activation


def in_training(model):
    return vn.TrainState.create(model, optax.sgd(0.1), jax.random.key(0))


PAIRS = {
    r"missing the arrays \['b'\]": lambda: ({"a": A}, {"a": A, "b": A}),
    r"extra arrays \['b'\]": lambda: ({"a": A, "b": A}, {"a": A}),
    r"\['b'\].*\['a'\].*renamed": lambda: ({"a": A}, {"b": A}),
    r"shape of \[0\] is \(3,\) in the file but \(1, 3\)": lambda: ([A], [A[None]]),
    "dtype .* float32 in the file but float16": lambda: ([A], [A.astype(np.float16)]),
    "key<fry> in the file but uint32": lambda: (jax.random.key(0), np.uint32(0)),
    "activation is tanh in the file but relu": lambda: (mlp(jnp.tanh), mlp(jax.nn.relu)),
    "activation.*tanh.*sin": lambda: (mlp(lambda x: jnp.tanh(x)), mlp(lambda x: jnp.sin(x))),
    r"activation\(0.1\) .*activation\(0.2\)": lambda: (mlp(leaky(0.1)), mlp(leaky(0.2))),
    "alpha=1.*alpha=2": lambda: [mlp(functools.partial(jax.nn.elu, alpha=a)) for a in (1, 2)],
    "_static.activation is tanh": lambda: [in_training(mlp(f)) for f in (jnp.tanh, jnp.sin)],
    "p is 0.5 in the file but 0.1": lambda: (eqx.nn.Dropout(0.5), eqx.nn.Dropout(0.1)),
    "eps is 0.1": lambda: (eqx.nn.LayerNorm(2, eps=0.1), eqx.nn.LayerNorm(2)),
    "a Normal in the file but a Laplace": lambda: (dist.Normal(), dist.Laplace()),
    "Normal.*Laplace": lambda: [
        nn.Head(family, 2, key=jax.random.key(0)) for family in (dist.Normal, dist.Laplace)
    ],
    "sequence of 1 in the file but a sequence of 2": lambda: ([A], [A, jnp.tanh]),
}


@pytest.mark.parametrize("cause", PAIRS)
def test_another_tree_is_refused_with_the_file_and_the_cause(path, cause):
    saved, like = PAIRS[cause]()
    vn.save(path, saved)
    with pytest.raises(ValueError, match=f"tree.safetensors.*{cause}"):
        vn.load(path, like)
    vn.load(path, PAIRS[cause]()[0])


def test_settings_come_from_like_if_they_are_not_checked(path):
    vn.save(path, (A, eqx.nn.Dropout(0.5)))
    array, dropout = vn.load(path, (0 * A, eqx.nn.Dropout(0.1)), check_settings=False)
    assert (array.tolist(), dropout.p) == ([0, 1, 2], 0.1)


def test_no_flipped_bit_and_no_cut_goes_unnoticed(path):
    tree = {"a": A, "b": A + 1, "n": 5}
    vn.save(path, tree)
    whole = path.read_bytes()
    flipped = [
        whole[:i] + bytes([byte ^ 1 << i % 7]) + whole[i + 1 :] for i, byte in enumerate(whole)
    ]
    for content in [*flipped, *(whole[:i] for i in range(0, len(whole), 7)), whole + b"\0"]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"tree.safetensors (is damaged|has format version)"):
            vn.load(path, tree)


@pytest.mark.parametrize(
    ("metadata", "cause"), [({"vernal": "3"}, "version 3.*Upgrade"), (None, "not a Vernal")]
)
def test_a_newer_or_foreign_file_is_refused(path, metadata, cause):
    safetensors.numpy.save_file({"a": A}, path, metadata)
    with pytest.raises(ValueError, match=f"tree.safetensors.*{cause}"):
        vn.load(path, A)


def test_float64_is_never_narrowed(path):
    vn.save(path, np.array([0.1]))
    with pytest.raises(ValueError, match="jax_enable_x64"):
        vn.load(path, jax.ShapeDtypeStruct((1,), np.float64))


def test_bad_arguments_are_named(path):
    with pytest.raises(FileNotFoundError, match=r"tree\.safetensors"):
        vn.load(path, A)
    with pytest.raises(IsADirectoryError, match="is a folder"):
        vn.save(path.parent, A)
    with pytest.raises(TypeError, match="path first"):
        vn.save(A, path)
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(lambda array: vn.save(path, array))(A)
    with pytest.raises(TypeError, match="abstract"):
        vn.save(path, jax.eval_shape(lambda: A))
    with pytest.raises(TypeError, match="Only numbers"):
        vn.save(path, np.array(["text"]))
    assert not path.exists()


class Trainer:
    def __init__(self, model):
        self._parts = {"model": model}


def as_run(model):
    return vn.Run(model, {}, in_training(model))


@pytest.mark.parametrize(
    "wrap",
    [pd.Series, pd.DataFrame, Trainer, as_run, lambda a: deque([a])],
)
def test_arrays_inside_what_is_no_pytree_are_not_dropped(path, wrap):
    with pytest.raises(TypeError, match=r"tree\['a'\] is a \w+, which is not a pytree"):
        vn.save(path, {"a": wrap(A)})
    assert not path.exists()


def test_an_object_without_arrays_is_a_setting(path):
    vn.save(path, (A, Trainer("name"), optax.adam(0.1)))
    assert vn.load(path, (0 * A, Trainer("name"), optax.adam(0.1)))[0].tolist() == [0, 1, 2]
