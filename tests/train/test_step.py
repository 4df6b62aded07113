import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import (
    Counter,
    Net,
    assert_trees_close,
    assert_trees_equal,
    compilations,
    regression_data,
)
from vernal.objectives import nll

X, Y = regression_data()
SGD, ADAM = optax.sgd(0.1), optax.adam(0.1)
ONES = np.ones(2, np.float32)


def squared_error(model, batch, key):
    ys, model = vn.apply(model, batch[0], key)
    return jnp.mean((ys - batch[1]) ** 2), model


def one_step(model, objective, optimizer, batch=(ONES, ONES)):
    state = vn.TrainState.create(model, optimizer, jax.random.key(0))
    return vn.make_step(objective, optimizer)(state, batch)


def counters(key):
    return vn.Ensemble(lambda _: Counter(), 3, key=key)


def test_a_step_descends_the_gradient_and_keeps_the_new_state():
    state, logs = one_step(Counter(), squared_error, SGD, (3 * ONES, ONES))
    assert logs == {"loss": (2 * 3 - 1) ** 2, "skipped": False}
    assert state.model.weight == pytest.approx(2 - 0.1 * 2 * 5 * 3)
    assert (state.model.calls, state.step, state.skipped) == (1, 1, 0)


def test_a_complex_parameter_descends_too():
    state, _ = one_step({"z": jnp.array(1 + 2j)}, lambda m, *_: (jnp.abs(m["z"]) ** 2, m), SGD)
    assert_allclose(state.model["z"], 0.8 + 1.6j, rtol=1e-6)


@pytest.mark.exhaustive
def test_an_ensemble_trains_as_its_members_do_one_at_a_time(key):
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(0.01))
    step = vn.make_step(nll, optimizer)
    ensemble = vn.Ensemble(lambda k: Net(key=k), 3, key=jax.random.key(1))
    rows = np.random.default_rng(0).integers(40, size=(10, 3, 8))

    def train(model, key, rows):
        state, losses = vn.TrainState.create(model, optimizer, key), []
        for batch in rows:
            state, logs = step(state, (X[batch], Y[batch]))
            losses.append(logs["loss"])
        return state, np.array(losses)

    together, losses = train(ensemble, key, rows)
    for i, member_key in enumerate(jax.random.split(key, 3)):
        alone, own_losses = train(ensemble[i], member_key, rows[:, i])
        assert_trees_close(together.model[i], alone.model)
        assert_allclose(losses[:, i], own_losses, rtol=1e-5)
        assert alone.model.norm.count == 10
    assert_trees_equal(train(ensemble, key, rows)[0], together)


def test_the_noise_is_new_for_each_step_and_member_and_the_same_for_a_legacy_key(key):
    step = vn.make_step(
        lambda m, _, key: (0 * m["w"] + jax.random.uniform(key), m), SGD, shared_batch=True
    )
    ensemble = vn.Ensemble(lambda _: {"w": jnp.ones(())}, 3, key=key)

    def draws(key):
        state = vn.TrainState.create(ensemble, SGD, key)
        return jax.lax.scan(step, state, length=20)[1]["loss"]

    typed = draws(key)
    assert len(np.unique(typed)) == 60
    assert_array_equal(draws(jax.random.PRNGKey(0)), typed)


def test_weight_decay_moves_neither_frozen_arrays_nor_state():
    class Parts(vn.Module):
        weight: jax.Array
        frozen: jax.Array = vn.frozen_field()
        average: jax.Array = vn.state_field()

    def objective(model, batch, key):
        moved = model.replace(frozen=model.frozen + 1, average=model.average + 1)
        return 0 * model.weight + model.frozen, moved

    model = Parts(*[jnp.array(2.0)] * 3)
    with pytest.warns(UserWarning, match="model.frozen"):
        model = one_step(model, objective, optax.adamw(0.1, weight_decay=0.5))[0].model
    assert (model.frozen, model.average) == (2, 3)
    assert model.weight == pytest.approx(2 * (1 - 0.1 * 0.5))


def test_multi_transform_trains_a_plain_equinox_model_by_label(key):
    model = eqx.nn.MLP(3, "scalar", 4, 1, key=key)
    labels = jax.tree.map(lambda _: "held", vn.partition(model)[0])
    labels = eqx.tree_at(lambda m: m.layers[1].bias, labels, "trained")
    optimizer = optax.multi_transform(
        {"held": optax.set_to_zero(), "trained": SGD}, lambda _: labels
    )
    state, _ = one_step(model, squared_error, optimizer, (X, Y))
    bias = model.layers[1].bias - 0.1 * 2 * np.mean(jax.vmap(model)(X) - Y)
    assert_trees_close(state.model, eqx.tree_at(lambda m: m.layers[1].bias, model, bias))


def test_an_optimiser_that_needs_the_loss_gets_it():
    state, _ = one_step(Counter(), squared_error, optax.polyak_sgd())
    assert state.model.weight == pytest.approx(2 - 1 / 2**2 * 2)


def test_steps_from_a_weakly_typed_parameter_trace_once(key):
    traces = []

    def objective(model, batch, key):
        traces.append(None)
        return squared_error(model, batch, key)

    assert Counter().weight.weak_type
    state, step = vn.TrainState.create(Counter(), ADAM, key), vn.make_step(objective, ADAM)
    state, _ = step(state, (ONES, ONES))
    with compilations() as seen:
        for _ in range(4):
            state, _ = step(state, (ONES, ONES))
    assert (len(traces), seen, state.step) == (1, [], 5)


def fragile(model, batch, key):
    """Row 0 of the batch reaches the loss, row 1 the gradient alone, row 2 the state alone."""
    loss = (
        model.weight
        + batch[0]
        + jnp.sqrt(model.weight - jax.lax.stop_gradient(model.weight) + batch[1])
    )
    return loss, model.replace(calls=model.calls + batch[2])


FRAGILE_STEP = vn.make_step(fragile, ADAM)


@pytest.mark.parametrize("bad", [[np.nan, 1, 1], [np.inf, 1, 1], [1, 0, 1], [1, 1, np.nan]])
def test_a_step_that_is_not_finite_is_skipped_for_that_member_alone(key, bad):
    ensemble = vn.Ensemble(lambda _: Counter(calls=0.0), 3, key=key)
    start = vn.TrainState.create(ensemble, ADAM, key)
    state, logs = FRAGILE_STEP(start, np.float32([[1, 1, 1], bad, [1, 1, 1]]))
    assert logs["skipped"].tolist() == [False, True, False]
    assert (state.skipped.tolist(), state.step.tolist()) == ([0, 1, 0], [1, 1, 1])
    assert_allclose(state.model.members.weight, [1.9, 2, 1.9], rtol=1e-5)
    assert state.model.members.calls.tolist() == [1, 0, 1]
    assert [leaf.tolist()[1] for leaf in jax.tree.leaves(state.opt_state)] == [0, 0, 0]


def test_an_ensemble_takes_a_batch_for_each_member_unless_it_is_shared(key):
    state = vn.TrainState.create(counters(key), SGD, key)
    with pytest.raises(ValueError, match="shared_batch=True"):
        vn.make_step(squared_error, SGD)(state, (ONES, ONES))
    _, logs = vn.make_step(squared_error, SGD, shared_batch=True)(state, (ONES, ONES))
    assert logs["loss"].tolist() == [1, 1, 1]


def test_state_that_is_never_updated_gets_a_warning_naming_it():
    def drops_the_new_model(model, batch, key):
        return squared_error(model, batch, key)[0], model

    with pytest.warns(UserWarning, match=r"never updates the state in model\.calls"):
        one_step(Counter(), drops_the_new_model, SGD)


@pytest.mark.parametrize(
    ("objective", "error", "message"),
    [
        (lambda m, *_: m.weight, TypeError, r"\(loss, model\)"),
        (lambda m, *_: (m, m.weight), TypeError, r"\(loss, model\)"),
        (lambda m, *_: (m.weight * ONES, m), ValueError, r"shape \(2,\)"),
        (lambda m, *_: (m.weight, m.replace(calls=ONES)), ValueError, r"shape of model\.calls"),
        ("nll", TypeError, "must be a function"),
    ],
)
def test_a_faulty_objective_is_explained(objective, error, message):
    with pytest.raises(error, match=message):
        one_step(Counter(), objective, SGD)


def test_misuse_is_explained(key):
    step = vn.make_step(squared_error, ADAM)
    with pytest.raises(TypeError, match=r"TrainState\.create"):
        step(Counter(), (ONES, ONES))
    with pytest.raises(ValueError, match="another kind of optimiser"):
        step(vn.TrainState.create(Counter(), SGD, key), (ONES, ONES))
    with pytest.raises(TypeError, match="Optax optimiser"):
        vn.make_step(squared_error, optax.adam)
