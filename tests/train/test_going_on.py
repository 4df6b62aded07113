import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import Net, assert_trees_equal
from tests.train.runs import ADAM, everything, fit, nets

KEY = jax.random.key(0)


def test_two_runs_end_where_one_of_both_their_lengths_does():
    first, whole = fit(steps=25), fit()
    more = fit(model=first.train_state, steps=35)
    assert_trees_equal(more.train_state, whole.train_state)
    assert_array_equal(more.history["loss"], whole.history["loss"][25:])
    assert_array_equal(more.history["validation_loss"], whole.history["validation_loss"][1:])
    assert (more.first_step, more.history["validation_step"].tolist()) == (25, [50, 60])
    assert set(more.history["best_step"].tolist()) <= {50, 60}


def mean_of_batch(model, y, key):
    return 0 * model["w"] + y.mean(), model


@pytest.mark.exhaustive
@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_another_key_gives_other_batches_but_keeps_the_validation_rows(make_key):
    options = {"data": np.arange(200.0), "objective": mean_of_batch, "steps": 5}
    first = fit(model={"w": jnp.ones(())}, key=make_key(1), **options)
    same, other = (fit(model=first.train_state, key=make_key(n), **options) for n in (1, 2))
    assert not np.array_equal(same.history["loss"], other.history["loss"])
    assert first.history["validation_loss"] == other.history["validation_loss"]


def test_the_default_optimizer_begins_a_new_schedule_and_keeps_its_moments():
    def slope(model, y, key):
        return model["w"] + 0 * y.sum(), model

    options = {"data": np.ones(4), "objective": slope, "optimizer": None, "validation": None}
    first = fit(model={"w": jnp.zeros(())}, **options)
    more = fit(model=first.train_state, **options)
    # Under a constant gradient Adam moves by its rate, and a cosine's mean is half its peak.
    assert_allclose(first.model["w"], -0.005 * 60, rtol=0.06)
    assert_allclose(more.model["w"], 2 * first.model["w"], rtol=1e-4)
    assert more.train_state.opt_state[1][0].count == more.train_state.step == 120


@pytest.mark.exhaustive
def test_members_that_stopped_apart_go_on_together_and_can_be_resumed(tmp_path):
    state = fit(steps=25, average=0.9).train_state
    state = state.replace(step=state.step + jnp.array([0, 1000]))
    more = fit(model=state, patience=50)
    assert np.isfinite(more.history["loss"]).all()
    assert more.train_state.step.tolist() == [85, 1085]
    assert (
        set(more.history["best_step"]) <= set(more.history["validation_step"]) == {1050, 1075, 1085}
    )
    options = {"model": state, "patience": 50, "checkpoint": tmp_path}
    fit(callback=lambda progress: True, **options)
    assert_trees_equal(everything(fit(**options)), everything(more))


def test_another_kind_of_optimizer_and_a_whole_run_are_refused():
    state = vn.TrainState.create(nets(), ADAM, KEY)
    for optimizer in (None, optax.sgd(0.1)):
        with pytest.raises(ValueError, match="another kind of optimiser"):
            fit(model=state, optimizer=optimizer)
    with pytest.raises(TypeError, match=r"run\.train_state"):
        fit(model=vn.Run(nets(), {}, state))


def test_a_model_is_swapped_in_and_all_else_stays():
    state = vn.TrainState.create(nets(), ADAM, KEY).replace(step=jnp.array([3, 4]))
    other = jax.tree.map(lambda leaf: 0.5 if isinstance(leaf, float) else leaf, nets(seed=1))
    swapped = state.replace(model=other)
    assert_trees_equal(swapped.model, other)
    assert_trees_equal((swapped.opt_state, swapped.step), (state.opt_state, state.step))
    with pytest.raises(ValueError, match="does not match this model's parameters"):
        state.replace(model=Net(key=KEY))
