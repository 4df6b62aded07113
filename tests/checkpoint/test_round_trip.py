import os
import tracemalloc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import safetensors.numpy
from jax.sharding import NamedSharding, PartitionSpec

import vernal as vn
from tests.support import Net, assert_trees_equal, regression_data
from vernal import distributions as dist
from vernal import nn
from vernal.data import columns


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "tree.safetensors"


def test_a_train_state_loads_into_an_abstract_one(path):
    def create(key):
        ensemble = vn.Ensemble(lambda k: Net(key=k), 2, key=key)
        return vn.TrainState.create(ensemble, optax.adam(0.1), key)

    state = create(jax.random.key(3))
    vn.save(path, state)
    assert_trees_equal(vn.load(path, vn.filter_eval_shape(create, jax.random.key(0))), state)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
def test_keys_keep_their_type_and_words(path, impl):
    tree = {"k": jax.random.split(jax.random.key(7, impl=impl)), "legacy": jax.random.PRNGKey(7)}
    vn.save(path, tree)
    assert_trees_equal(vn.load(path, jax.eval_shape(lambda: tree)), tree)


def test_every_dtype_and_memory_layout_keeps_its_values(path):
    grid = np.arange(6).reshape(2, 3)
    dtypes = [bool, np.int8, np.uint64, np.float16, np.float64, np.complex64, np.complex128]
    dtypes += [jnp.bfloat16, jnp.float8_e4m3fn, jnp.int4, ">f4"]
    views = [
        lambda a: a,
        np.transpose,
        lambda a: a[:, ::-2],
        lambda a: a[:0],
        lambda a: a[1, 1, ...],
    ]
    tree = [view(grid.astype(dtype)) for dtype in dtypes for view in views]
    vn.save(path, tree)
    for loaded, array in zip(vn.load(path, tree), tree, strict=True):
        assert (loaded.dtype.name, loaded.shape) == (array.dtype.name, array.shape)
        assert loaded.tolist() == array.tolist()


@pytest.mark.parametrize("layout", ["plain", "transposed", "sharded"])
def test_saving_copies_at_most_one_array_at_a_time(path, layout):
    array = np.ones((512, 512), np.float32)
    over_devices = NamedSharding(vn.make_mesh(data=2), PartitionSpec("data"))
    make = {
        "plain": jax.device_put,
        "transposed": np.transpose,
        "sharded": lambda array: jax.device_put(array, over_devices),
    }[layout]
    tree = [make(array) for _ in range(8)]
    vn.save(path, tree[0].shape)  # The first call imports and caches.
    tracemalloc.start()
    try:
        vn.save(path, tree)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * array.nbytes


def test_the_file_is_laid_out_as_safetensors_would(path):
    dtypes = [bool, np.float16, np.int32, np.float64]
    vn.save(path, [np.arange(3).astype(dtype) for dtype in dtypes])
    ours = path.read_bytes()
    theirs = safetensors.numpy.save(safetensors.numpy.load(ours))
    starts = [8 + int.from_bytes(content[:8], "little") for content in (ours, theirs)]
    assert starts[0] % 8 == 0
    assert ours[starts[0] :] == theirs[starts[1] :]


def test_safetensors_alone_reads_the_arrays_under_their_paths(path, key):
    mlp = eqx.nn.MLP(2, 1, 3, 1, key=key, dtype=jnp.bfloat16)
    vn.save(path, mlp)
    arrays = safetensors.numpy.load_file(path)
    assert set(arrays) == {f"layers[{i}].{name}" for i in (0, 1) for name in ("weight", "bias")}
    assert arrays["layers[0].weight"].tolist() == mlp.layers[0].weight.tolist()


def test_python_numbers_outside_modules_are_restored(path):
    tree = {"epoch": 10**30, "loss": -np.inf, "rate": 1e-3, "done": True, "root": 1j, "two": 2.0}
    vn.save(path, tree)
    assert repr(vn.load(path, dict.fromkeys(tree, 0))) == repr(dict(sorted(tree.items())))


def test_a_weak_dtype_stays_weak(path):
    vn.save(path, jnp.full(2, 3.0))
    product = vn.load(path, jnp.full(2, 0.0)) * jnp.ones(2, jnp.bfloat16)
    assert (product.dtype, product.tolist()) == (jnp.bfloat16, [3, 3])


def test_arrays_take_the_sharding_of_like(path):
    two, four = (NamedSharding(vn.make_mesh(data=n), PartitionSpec("data")) for n in (2, 4))
    tree = (jnp.arange(8.0), jax.random.split(jax.random.key(0), 4))
    vn.save(path, jax.device_put(tree, four))
    loaded = vn.load(path, jax.device_put(tree, two))
    assert_trees_equal(loaded, tree)
    assert [len(array.sharding.device_set) for array in loaded] == [2, 2]


def test_a_model_that_wraps_equinox_state_loads_into_a_new_one(path):
    def build():
        model, state = eqx.nn.make_with_state(eqx.nn.BatchNorm)(2, vn.BATCH_AXIS, mode="batch")
        return nn.FromEquinox(model, state)

    _, model = vn.apply(build(), jnp.arange(6.0).reshape(3, 2))
    vn.save(path, model)
    loaded = vn.load(path, build())
    assert_trees_equal(jax.tree.leaves(loaded), jax.tree.leaves(model))


def test_a_loaded_model_still_knows_its_columns(path, key):
    x, y = regression_data()
    frame, head = pd.DataFrame(x, columns=list("abc")), nn.Head(dist.Normal, 3, key=key)
    run = vn.fit(head, (frame, y), key=key, steps=1, validation=None, progress=False)
    for tree, model_in in [
        (run.model, lambda tree: tree),
        ({"model": run.model}, lambda tree: tree["model"]),
        (run.train_state, lambda tree: tree.model),
    ]:
        vn.save(path, tree)
        with pytest.raises(ValueError, match="their order"):
            vn.predict(model_in(vn.load(path, tree)), frame[list("cba")])


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_failed_write_leaves_the_last_file_whole(path, monkeypatch, call):
    def fail(*args):
        raise OSError("No space left on device")

    vn.save(path, np.ones(3))
    monkeypatch.setattr(os, call, fail)
    with pytest.raises(OSError, match="still whole"):
        vn.save(path, np.zeros(3))
    assert vn.load(path, np.empty(3)).tolist() == [1, 1, 1]
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    vn.save(target, np.ones(1))
    target.chmod(0o600)
    link.symlink_to(target)
    vn.save(link, np.zeros(1))
    assert vn.load(target, np.empty(1)) == 0
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_model_that_is_no_module_keeps_its_columns_too(path):
    model = {"weight": jnp.ones(2)}
    names = columns.Names((("a", "b"),), ("height", "weight"))
    columns.remember(model, names)
    vn.save(path, model)
    assert columns.remembered(vn.load(path, model)) == names
    assert columns.remembered(vn.load(path)) == names
