import functools
import gc
import itertools
import random
import threading
import time
import types

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import vernal as vn
from tests.support import Net, regression_data
from vernal import distributions as dist
from vernal.testing import check_pure

X = jnp.ones(3)
SETTINGS = {"calls": 0}
CONFIG = types.ModuleType("config")


def findings(function, *args, **kwargs):
    with pytest.raises(AssertionError, match="is not pure") as caught:
        check_pure(function, *args, **kwargs)
    return str(caught.value).split("\n- ")[1:]


def count_globally(x):
    SETTINGS["calls"] += 1
    return {"same": x, "counted": x * SETTINGS["calls"]}


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, vn.filter_jit, functools.partial])
def test_a_result_that_follows_a_global_is_named_through_wrappers_and_caches(wrap):
    function = wrap(lambda x: count_globally(x))
    function(X)
    changed, differs = findings(function, X)
    assert changed.startswith("It changes outside state: SETTINGS['calls'].")
    assert "differ in result['counted']: it depends on changing outside state" in differs


def test_state_in_a_closure_a_default_an_object_or_a_class_is_named():
    ticks, rng = itertools.count(), np.random.default_rng(0)

    def remembering(x, history=[]):  # noqa: B006
        history.append(1)
        return x

    class Model:
        instances = 0

        def __init__(self):
            self.calls = 0

        def forward(self, x):
            self.calls += 1
            Model.instances += 1
            return x

    assert "state: ticks." in findings(lambda x: x + next(ticks), X)[0]
    assert "state: rng." in findings(lambda x: x + rng.normal(), X)[0]
    assert "state: the default of history." in findings(remembering, X)[0]
    assert "__class__.instances, fn.__self__.calls." in findings(Model().forward, X)[0]


def test_a_source_that_cannot_be_named_still_shows_in_the_result():
    (finding,) = findings(lambda x: (x, time.perf_counter_ns()), X)
    assert "differ in result[1]: it depends on changing outside state" in finding


@pytest.mark.parametrize(
    ("function", "owner"),
    [
        (lambda x: x + np.random.normal(), "NumPy"),
        (lambda x: x + 0 * np.random.rand(), "NumPy"),
        (jax.jit(lambda x: x + np.random.rand()), "NumPy"),
        (lambda x: x + random.random(), "Python"),
    ],
)
def test_a_global_generator_is_named(function, owner):
    function(X)
    assert f"uses {owner}'s global generator" in findings(function, X)[0]


def test_a_mutated_argument_is_named_and_the_callers_copy_is_spared():
    def update(batch, *, log):
        batch["x"][0] = 0
        log.append("done")

    batch, log = {"x": np.ones(2), "y": np.ones(2)}, []
    (finding,) = findings(update, batch, log=log)
    assert "mutates its argument batch['x'], log." in finding
    assert (batch["x"].tolist(), log) == ([1, 1], [])


def test_a_module_mutated_behind_its_back_is_named(key):
    def cheat(net):
        object.__setattr__(net.dropout, "p", 0.0)

    assert "argument net.dropout.p." in findings(cheat, Net(key=key))[0]


def test_an_argument_that_cannot_be_copied_is_still_checked():
    assert "argument items." in findings(lambda items: items.append(1), [threading.Lock()])[0]


def test_a_leaked_tracer_is_named():
    kept = {}

    def leaky(x):
        kept["last"] = 2 * x
        return x

    (finding,) = findings(leaky, X)
    assert finding.startswith("It leaks a tracer into kept['last'].")


def test_a_tracer_leaked_from_an_inner_transform_is_found():
    def leaky(x):
        inside = []
        jax.lax.scan(lambda c, x: (c, inside.append(x)), None, x)
        return x + inside[0]

    assert findings(leaky, X)[0].startswith("It leaks a tracer")


def test_a_function_that_cannot_be_traced_gets_a_warning():
    with pytest.warns(UserWarning, match="could not look for leaked tracers"):
        check_pure(lambda x: x if x[0] > 0 else -x, X)


def test_the_functions_own_errors_pass_through():
    with pytest.raises(ZeroDivisionError):
        check_pure(lambda: 1 / 0)


def test_nan_caches_keys_and_fresh_closures_raise_no_alarm(key):
    cache = {}

    def pure(x, key, name):
        factor = cache.setdefault(name, 2.0)
        return x * jnp.nan, jax.random.split(key), lambda y: factor * y, object(), name

    assert check_pure(pure, X, key, name="a") is None


@pytest.mark.exhaustive
def test_the_library_is_pure(key):
    net, batch, optimizer = Net(key=key), regression_data(8), optax.adam(0.1)
    state, step = (
        vn.TrainState.create(net, optimizer, key),
        vn.make_step(vn.objectives.nll, optimizer),
    )

    def transforms(d):
        d = vn.filter_fori_loop(0, 2, lambda i, d: d.replace(scale=d.scale + d.loc), d)
        d = vn.filter_cond(True, lambda: dist.Normal(d.loc), lambda: d)
        return vn.filter_vmap(vn.filter_grad(lambda d: d.entropy()), out_axes=eqx.if_array(0))(d)

    assert check_pure(step, state, batch) is None
    assert check_pure(transforms, dist.Normal(X, 1.0)) is None


def test_a_slot_that_is_filled_on_first_use_is_a_leak():
    cache = {}
    assert "into cache['mean']" in findings(lambda x: x - cache.setdefault("mean", 2 * x), 1.0)[0]


def test_an_iterator_and_an_attribute_of_a_python_module_are_outside_state():
    def count(x):
        CONFIG.calls += 1
        return x

    CONFIG.calls = 0
    assert "state: CONFIG.calls." in findings(count, X)[0]
    items = iter([0] * 9)
    assert "state: items." in findings(lambda x: x + next(items), X)[0]


@pytest.mark.exhaustive
def test_a_jitted_closure_over_a_tracer_is_no_leak(request):
    # The tracer is followed back to one of JAX's caches, which the collector must be able to see.
    gc.unfreeze()
    request.addfinalizer(gc.freeze)
    assert check_pure(lambda x: vn.filter_jit(lambda y: x * y)(x), X) is None
