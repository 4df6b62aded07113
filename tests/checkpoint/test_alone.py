"""`load` with no `like`."""

import collections
import copy
import enum
import functools
import json
import random
import subprocess
import sys
import zlib

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors
import safetensors.numpy

import vernal as vn
from tests.checkpoint import released, test_version_1
from tests.support import assert_trees_equal
from tests.tables import mixed_table
from vernal import nn
from vernal.checkpoint import catalog
from vernal.checkpoint.file import DEEPEST

KEY = jax.random.key(0)
FRAME, Y = mixed_table()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tree.safetensors"


def on_a_table():
    def member(key):
        return nn.Classifier(FRAME, np.where(Y > 3, "høy", "lav"), key=key, width=2, noise=0.1)

    return vn.Ensemble(member, 2, key=KEY)


def equinox_layers():
    return [
        eqx.nn.MLP(2, "scalar", 3, 1, key=KEY),
        eqx.nn.MLP(2, 1, 3, 1, jnp.tanh, jax.nn.softplus, key=KEY),
        eqx.nn.Sequential([eqx.nn.Conv2d(1, 2, 3, key=KEY), eqx.nn.Lambda(jax.nn.silu)]),
        eqx.nn.MaxPool2d(2),
        eqx.nn.Dropout(0.25),
        eqx.nn.LayerNorm(2),
        eqx.nn.MultiheadAttention(1, 2, key=KEY),
        vn.Frozen(eqx.nn.Embedding(2, 2, key=KEY)),
        functools.partial(jax.nn.gelu, approximate=False).keywords,
        collections.OrderedDict(b=jnp.asarray(1.0), a=np.float32(2), c={1: float("inf")}),
        jax.random.key(1, impl="rbg"),
    ]


@pytest.mark.exhaustive_after(3)
@pytest.mark.parametrize(
    "build",
    [on_a_table, equinox_layers, test_version_1.layers, test_version_1.values, *released.GROUPS],
)
def test_a_tree_comes_back_whole(path, build):
    vn.save(path, tree := build())
    loaded = vn.load(path)
    assert jax.tree.structure(loaded) == jax.tree.structure(tree)
    assert_trees_equal(loaded, tree)
    assert [*map(type, jax.tree.leaves(loaded))] == [*map(type, jax.tree.leaves(tree))]


def test_a_partial_of_an_activation_keeps_its_arguments(path):
    vn.save(path, nn.Sequential([functools.partial(jax.nn.leaky_relu, negative_slope=0.25)]))
    assert vn.load(path)(-4.0) == -1


class Mode(enum.Enum):
    DOUBLE = 2


def scaled(x, mode):
    return mode.value * x


class Own(vn.Module):
    weight: jax.Array
    function: object
    mode: Mode = vn.field(static=True)

    def __init__(self):
        self.weight, self.function, self.mode = jnp.ones(2), scaled, Mode.DOUBLE


def test_ones_own_classes_and_functions_are_asked_for_by_name(path):
    vn.save(path, Own())
    for known, missing in [([], "Own"), ([Own], "scaled"), ([Own, scaled], "Mode")]:
        with pytest.raises(ValueError, match=rf"classes=\[{missing}\]"):
            vn.load(path, classes=known)
    assert_trees_equal(vn.load(path, classes=[Own, scaled, Mode]), Own())


def test_a_train_state_needs_the_classes_of_its_optimiser(path):
    state = vn.TrainState.create(eqx.nn.MLP(2, 1, 3, 1, key=KEY), optax.adam(0.1), KEY)
    vn.save(path, state)
    assert_trees_equal(vn.load(path, classes=[optax.ScaleByAdamState, optax.EmptyState]), state)


def test_what_cannot_be_described_is_saved_all_the_same(path):
    deep = functools.reduce(lambda inner, _: [inner], range(DEEPEST + 1), jnp.ones(1))
    for tree, what in [(nn.Sequential([lambda x: x]), "a lambda"), (deep, "more than 64 levels")]:
        vn.save(path, tree)
        with pytest.raises(ValueError, match=rf"{what}.*load\(path, like\)"):
            vn.load(path)
        assert_trees_equal(vn.load(path, tree), tree)


def test_no_two_classes_of_the_list_share_a_name():
    names = [catalog.spelled(cls, 1) for cls in catalog.vernal_classes()]
    assert len(names) == len(set(names))


def contents(path):
    with safetensors.safe_open(path, "np") as file:
        return safetensors.numpy.load_file(path), json.loads(file.metadata()["manifest"])


def rewrite(path, arrays, manifest):
    """With a right checksum, as someone would who meant harm."""
    text = manifest if isinstance(manifest, str) else json.dumps(manifest)
    metadata = {"vernal": "2", "manifest": text, "crc32": str(zlib.crc32(text.encode()))}
    safetensors.numpy.save_file(arrays, path, metadata)


def nested(depth):
    return '["list",' * depth + "0" + "]" * depth


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ('["entry", "os.system"]', "names 'os.system'"),
        ('["entry", "vernal.save"]', "names 'vernal.save'"),
        ('["record", "subprocess.Popen", {"args": "true"}]', "names 'subprocess.Popen'"),
        ('["record", "jax.nn.relu", {}]', "not a module"),
        (
            '["record", "vernal.ensemble.Ensemble", {"members": 1, "__class__": 2}]',
            "field __class__",
        ),
        ('["dtype", "(999999999,)f8"]', "not a dtype"),
        ('["list", ["array", ".", "jax"], ["array", ".", "jax"]]', "malformed"),
        (nested(DEEPEST + 1), "nests more than 64"),
        (nested(100_000), "nests more than 64"),
    ],
    ids=lambda value: value[:30],
)
def test_a_structure_outside_the_rules_is_refused(path, structure, message):
    vn.save(path, jnp.ones(2))
    arrays, manifest = contents(path)
    rewrite(path, arrays, json.dumps(manifest | {"structure": "?"}).replace('"?"', structure))
    with pytest.raises(ValueError, match=message):
        vn.load(path)


def test_a_claim_of_more_bytes_than_there_are_is_refused(path):
    vn.save(path, jnp.ones(2))
    arrays, manifest = contents(path)
    manifest["arrays"]["."]["shape"] = [2**40]
    rewrite(path, arrays, manifest)
    with pytest.raises(ValueError, match=r"lists a shape or dtype for .* that differs"):
        vn.load(path)


JUNK = [None, True, -1, 2**70, 1e308, "", "os.system", "x" * 5000, [], {}, [[]], [2**40] * 3]
JUNK += [
    ["slot"],
    ["entry", "jax.nn.relu"],
    ["entry", "vernal.ensemble.Ensemble"],
    json.loads(nested(200)),
]


def mutated(manifest, rng):
    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    every = [*slots(manifest := copy.deepcopy(manifest))]
    (node, key), (other, other_key) = rng.choice(every), rng.choice(every)
    match rng.randrange(4):
        case 0:
            del node[key]
        case 1:
            node[key] = copy.deepcopy(other[other_key])
        case _:
            node[key] = rng.choice(JUNK)
    return manifest


def load_mutations(path, count):
    """Each loads, or is refused by a ValueError that names the file, within the caps."""
    import resource
    import time

    arrays, manifest = contents(path)
    vn.load(path)
    before, refused = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, 0
    for seed in range(count):
        rewrite(path, arrays, mutated(manifest, random.Random(seed)))
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10, -1))
        try:
            vn.load(path)
        except ValueError as error:
            refused += 1
            if str(path) not in str(error):
                raise
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    assert growth < 200 * 2 ** (20 if sys.platform == "darwin" else 10)
    assert refused > count / 3


@pytest.mark.exhaustive
@pytest.mark.skipif(sys.platform == "win32", reason="It has no caps on a process.")
def test_mutated_manifests_are_refused_or_harmless_under_caps_on_time_and_memory(path):
    estimator = vn.estimators.EnsembleClassifier(members=2, width=2, steps=1)
    tree = [
        estimator.fit(FRAME[["age", "city", "when"]], Y > 3),
        released.heads()["Normal mixture"],
    ]
    vn.save(path, [*tree, vn.distributions.Normal(0.0, 1.0).to_event(0), KEY, np.ones(2, complex)])
    code = f"import {__name__} as t, sys; t.load_mutations(sys.argv[1], 1500)"
    subprocess.run([sys.executable, "-c", code, path], check=True, timeout=600)
