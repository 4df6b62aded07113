import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from optax import contrib

import vernal as vn
from tests.support import assert_trees_close, regression_data

X, Y = regression_data(40)
KEY, START = jax.random.key(0), {"w": jnp.zeros(3), "b": jnp.ones(())}


def loss(params, batch=(X, Y)):
    return jnp.mean((batch[0] @ params["w"] + params["b"] - batch[1]) ** 2)


def squares(model, batch, key):
    return loss(model, batch), model


fit = functools.partial(vn.fit, key=KEY, objective=squares, validation=None, progress=False)


def by_hand(optimizer, steps, **extra):
    def step(carry, _):
        params, state = carry
        updates, state = optimizer.update(jax.grad(loss)(params), state, params, **extra)
        return (optax.apply_updates(params, updates), state), None

    return jax.lax.scan(step, (START, optimizer.init(START)), length=steps)[0]


@pytest.mark.exhaustive
def test_lbfgs_reaches_the_least_squares_solution_for_each_member():
    ensemble = vn.Ensemble.from_members([START, jax.tree.map(lambda x: x + 1, START)])
    run = fit(ensemble, (X, Y), optimizer=optax.lbfgs(), steps=15)
    expected = np.linalg.lstsq(np.c_[X, np.ones(40)], Y)[0]
    assert_allclose(
        np.c_[run.model.members["w"], run.model.members["b"]], [expected] * 2, atol=1e-3
    )


@pytest.mark.exhaustive
def test_accumulating_over_halves_is_a_step_on_the_whole():
    halves = [(X[:20], Y[:20]), (X[20:], Y[20:])]
    run = fit(START, halves, optimizer=optax.MultiSteps(optax.adam(0.1), 2), steps=10)
    assert_trees_close(run.model, by_hand(optax.adam(0.1), 5)[0], atol=1e-5)


ASCENT = optax.chain(contrib.normalize(), optax.sgd(0.05))


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("wrap", [lambda o: optax.chain(optax.clip(100.0), o), lambda o: o])
@pytest.mark.parametrize("is_opaque", [False, True])
def test_sam_trains_and_is_never_returned_part_way_up_its_ascent(wrap, is_opaque, tmp_path):
    optimizer = contrib.sam(optax.adam(0.1), ASCENT, opaque_mode=is_opaque)
    run = fit(START, (X, Y), optimizer=wrap(optimizer), steps=11, checkpoint=tmp_path)
    grad_fn = lambda params, _: jax.grad(loss)(params)  # noqa: E731
    expected = by_hand(optimizer, 11 if is_opaque else 10, grad_fn=grad_fn)[0]
    assert_trees_close(run.model, expected, atol=1e-5)


@pytest.mark.exhaustive
def test_sophia_is_given_the_objective():
    optimizer = contrib.sophia(0.01)
    run = fit(START, (X, Y), optimizer=optimizer, steps=5)
    assert_trees_close(run.model, by_hand(optimizer, 5, obj_fn=loss)[0], atol=1e-5)


def test_a_schedule_free_method_is_validated_and_returned_at_its_evaluation_weights():
    optimizer = contrib.schedule_free_adamw(0.1)
    run = fit(START, (X, Y), optimizer=optimizer, steps=10, validation=(X, Y))
    params, state = by_hand(optimizer, 10)
    expected = contrib.schedule_free_eval_params(state, params)
    assert_trees_close((run.model, run.train_state.model), (expected, params), atol=1e-5)
    assert_allclose(run.history["validation_loss"], loss(expected), rtol=1e-5)


@pytest.mark.exhaustive
def test_a_schedule_free_method_may_train_a_part_of_the_model():
    parts = {"free": contrib.schedule_free_sgd(0.1), "fixed": optax.set_to_zero()}
    optimizer = optax.multi_transform(parts, {"w": "free", "b": "fixed"})
    run = fit(START, (X, Y), optimizer=optimizer, steps=10)
    params, state = by_hand(optimizer, 10)
    z = optax.tree.get(state, "z")["w"]
    assert_trees_close(run.model, {"w": (params["w"] - 0.1 * z) / 0.9, "b": START["b"]}, atol=1e-5)


def slope(model, batch, key):
    return -model["b"] + 0 * batch[1].sum(), model


def test_a_plateau_schedule_counts_each_members_validation_checks():
    def judge(model, batch, key):  # It improves until b is 60.
        return jnp.maximum(100 - model["b"], 40) + 0 * batch[1].sum(), model

    plateau = contrib.reduce_on_plateau(factor=0.5, patience=2)
    optimizer = optax.chain(optax.sgd(1.0), vn.on_validation(plateau))
    ensemble = vn.Ensemble.from_members([{"b": jnp.array(b)} for b in (0.0, 100.0)])
    options = {"objective": slope, "validation_objective": judge, "validation": 0.1, "steps": 200}
    state = fit(ensemble, (X, Y), optimizer=optimizer, **options).train_state
    # The best checks are the third and the first, and every second one after them halves the rate.
    expected = [25 * (5 + 2 / 2 + 1 / 4), 100 + 25 * (3 + 2 / 2 + 2 / 4 + 1 / 8)]
    assert_allclose(state.model.members["b"], expected)
    assert optax.tree.get(state.opt_state, "scale").tolist() == [1 / 4, 1 / 8]
    with pytest.raises(ValueError, match="on_validation needs a validation loss"):
        fit(START, (X, Y), optimizer=optimizer)


@pytest.mark.exhaustive
def test_a_loop_of_ones_own_feeds_the_plateau_schedule_through_its_state():
    plateau = vn.on_validation(contrib.reduce_on_plateau(factor=0.5, patience=1))
    optimizer = optax.chain(optax.sgd(1.0), plateau)
    state, step = vn.TrainState.create(START, optimizer, KEY), vn.make_step(slope, optimizer)
    for _ in range(3):
        state = step(step(state, (X, Y))[0], (X, Y))[0]
        fed = optax.tree.set(state.opt_state, validation_loss=jnp.float32(1))
        state = state.replace(opt_state=fed)
    assert state.model["b"] == 1 + 2 + 2 + 1


@pytest.mark.exhaustive
def test_a_rate_that_the_losses_of_batches_have_collapsed_is_reported():
    optimizer = optax.chain(optax.adam(0.1), contrib.reduce_on_plateau(patience=5))
    with pytest.warns(UserWarning, match=r"each batch.*vn\.on_validation"):
        fit(START, (X, Y), optimizer=optimizer, steps=200, batch_size=4, validation=0.1)


def test_an_optimizer_that_needs_more_than_is_offered_fails_with_its_own_error():
    def update(updates, state, params, *, hessian, **others):
        return updates, state

    optimizer = optax.GradientTransformationExtraArgs(lambda _: (), update)
    with pytest.raises(TypeError, match="hessian"):
        fit(START, (X, Y), optimizer=optimizer)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": optax.adam(0.1), "average": 0.9},
        {"optimizer": contrib.schedule_free_adamw(0.1)},
        {"optimizer": contrib.sam(optax.adam(0.1), ASCENT)},
    ],
    ids=["average", "schedule-free", "SAM"],
)
def test_the_weights_to_use_follow_those_that_are_swapped_in(options):
    run = fit(vn.Ensemble.from_members([START] * 2), (X, Y), steps=5, **options)
    members = run.train_state.model.members | {"b": jnp.array([7.0, 8.0])}
    swapped = run.train_state.replace(model=vn.Ensemble.from_members(members))
    assert_trees_close(swapped.averaged_model.members, run.model.members | {"b": members["b"]})


def test_clipping_that_a_schedule_free_method_would_not_obey_is_reported():
    optimizer = contrib.schedule_free_adamw(0.1)
    step = vn.make_step(squares, optimizer, after_step=lambda m, _: m | {"w": m["w"].clip(0, 1)})
    with pytest.warns(UserWarning, match=r"changes model\['w'\], but a schedule-free"):
        jax.eval_shape(step, vn.TrainState.create(START, optimizer, KEY), (X, Y))
