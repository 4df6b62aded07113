"""Validation, checkpoints, patience and skipping, seen through a model that follows a script."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import assert_trees_equal

ROWS = np.arange(20)
SGD = optax.sgd(1.0)
NEVER = 10**6


class Scripted(vn.Module):
    """Each step adds 1 to `position`, and the validation loss is lowest at `best`."""

    position: jax.Array
    best: jax.Array = vn.frozen_field()
    bad_row: jax.Array = vn.frozen_field()
    visits: jax.Array = vn.state_field()
    inference: bool = False


def objective(model, rows, key):
    if model.inference:
        return jnp.abs(model.position - model.best) + jnp.mean(rows**2.0), model
    is_bad = (rows == model.bad_row).any() | (model.bad_row == -1)
    loss = jnp.where(is_bad, jnp.nan, -model.position)
    return loss, model.replace(visits=model.visits.at[rows].add(1))


@pytest.fixture(scope="module")
def fit():
    blank = Scripted(*np.zeros(3, np.float32), np.zeros(20, np.int32))
    ensemble = vn.Ensemble(lambda _: blank, 3, key=jax.random.key(0))

    def fit(best=(50, 100, 175), bad_row=(NEVER,) * 3, **options):
        members = ensemble.members.replace(best=np.float32(best), bad_row=np.float32(bad_row))
        defaults = {"key": jax.random.key(0), "steps": 210, "batch_size": 1, "validation": 0.5}
        defaults |= {"objective": objective, "optimizer": SGD, "progress": False}
        return vn.fit(ensemble.replace(members=members), ROWS, **defaults | options)

    return fit


def test_each_member_validates_on_its_own_rows_and_trains_on_the_rest(fit):
    run = fit()
    visits = np.asarray(run.train_state.model.members.visits)
    assert_array_equal(np.sort(visits), [[0] * 10 + [21] * 10] * 3)
    assert len(np.unique(visits, axis=0)) == 3

    steps = [*range(25, 201, 25), 210]
    assert run.history["validation_step"].tolist() == steps
    held_out = [np.mean(ROWS[own == 0] ** 2) for own in visits]
    expected = np.abs(np.subtract.outer(steps, [50, 100, 175])) + held_out
    assert_allclose(run.history["validation_loss"], expected, rtol=1e-6)
    assert_array_equal(run.history["loss"], -np.arange(210)[:, None] * [1, 1, 1])


def test_the_key_decides_the_rows(fit):
    first = fit()
    assert_trees_equal(fit().train_state, first.train_state)
    other = fit(key=jax.random.key(1))
    assert (other.model.members.visits != first.model.members.visits).any()


def test_each_member_keeps_its_best_parameters_and_state(fit):
    run = fit(best=(50, 110, NEVER))
    assert run.history["best_step"].tolist() == [50, 100, 210]
    assert run.model.members.position.tolist() == [50, 100, 210]
    assert run.model.members.visits.sum(1).tolist() == [50, 100, 210]
    assert run.train_state.model.members.position.tolist() == [210] * 3
    assert repr(run) == "Run(model=Ensemble, steps=210, best_step=[50, 100, 210])"


@pytest.mark.parametrize(("patience", "wait"), [(1, 25), (50, 50), (51, 75)])
def test_patience_stops_each_member_and_then_the_run(fit, patience, wait):
    run = fit(steps=10**9, patience=patience)
    stops = np.array([50, 100, 175]) + wait
    assert_array_equal(run.train_state.step, stops)
    assert_array_equal(run.train_state.model.members.position, stops)
    assert_array_equal(run.train_state.model.members.visits.sum(1), stops)
    assert run.model.members.position.tolist() == [50, 100, 175]
    assert_array_equal(np.isnan(run.history["loss"]), np.arange(stops[-1])[:, None] >= stops)
    is_after = run.history["validation_step"][:, None] > stops
    assert_array_equal(np.isnan(run.history["validation_loss"]), is_after)
    assert run.history["skipped"].tolist() == [0, 0, 0]


def test_explicit_validation_rows_are_all_used_and_none_is_trained_on(fit):
    rows = np.arange(100, 119)  # Two whole pieces of validation, and part of a third.
    run = fit(validation=rows, steps=20)
    assert_array_equal(run.model.members.visits, np.ones((3, 20)))
    expected = np.array([[30, 80, 155]]) + np.mean(rows**2)
    assert_allclose(run.history["validation_loss"], expected, rtol=1e-6)


def test_without_validation_the_model_is_the_last(fit):
    run = fit(validation=None, steps=2100)
    assert_trees_equal(run.model, run.train_state.model)
    assert run.history["best_step"].tolist() == run.model.members.position.tolist() == [2100] * 3
    assert run.history["validation_loss"].shape == (0, 3)


def test_skipped_steps_are_counted_for_that_member_alone(fit):
    with pytest.warns(UserWarning, match="member 1 skip 5 of 100 steps"):
        run = fit(bad_row=(NEVER, 7, NEVER), validation=None, steps=100)
    assert run.history["skipped"].tolist() == np.isnan(run.history["loss"]).sum(0).tolist()
    assert run.history["skipped"].tolist() == [0, 5, 0]
    assert run.model.members.position.tolist() == [100, 95, 100]


@pytest.mark.parametrize(
    ("options", "tried"), [({"steps": 3}, 3), ({"steps": 10**9}, 500), ({"patience": 25}, 50)]
)
def test_a_member_that_never_trains_is_an_error(fit, options, tried):
    with pytest.raises(FloatingPointError, match=f"never updated member 2.* any of {tried} steps"):
        fit(bad_row=(NEVER, NEVER, -1), **options)


def test_a_member_without_a_finite_validation_loss_keeps_its_last_parameters(fit):
    with pytest.warns(UserWarning, match="validation loss of member 0 was never finite"):
        run = fit(best=(np.inf, 100, 175))
    assert run.model.members.position.tolist() == [210, 100, 175]


def test_the_progress_bar_shows_the_losses(fit, capsys):
    run = fit(steps=10, progress=True)
    shown = capsys.readouterr().err
    assert "10/10" in shown
    assert f"loss=-4.5, validation={run.history['validation_loss'].mean():.4g}" in shown


def test_the_progress_bar_tells_of_an_early_stop_and_can_be_turned_off(fit, capsys):
    fit(patience=25)
    assert capsys.readouterr() == ("", "")
    fit(patience=25, progress=True)
    assert "stopped early: 100%" in capsys.readouterr().err


def test_a_late_first_skip_leaves_no_trace_in_parameters_state_or_stopped_members(fit):
    def fails_once_far_along(model, rows, key):
        loss, updated = objective(model, rows, key)
        is_bad = ~np.bool_(model.inference) & (model.position == model.bad_row)
        return jnp.where(is_bad, jnp.nan, loss), updated

    # Member 0 stops at step 75, and so never reaches its bad position. Member 2 is stuck at its.
    with pytest.warns(UserWarning, match="member 2 skip 45 of 175 steps"):
        run = fit(bad_row=(80, NEVER, 130), objective=fails_once_far_along, patience=25)
    last = run.train_state.model.members
    assert last.position.tolist() == last.visits.sum(1).tolist() == [75, 125, 130]
    assert run.history["skipped"].tolist() == [0, 0, 45]
    assert_array_equal(run.history["loss"][:130, 2], -np.arange(130))
