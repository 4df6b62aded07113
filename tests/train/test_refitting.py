"""A second fit, with other data or new functions, compiles nothing and is never stale."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.support import assert_trees_close, assert_trees_equal, compilations, regression_data
from vernal import distributions as dist
from vernal import nn
from vernal.data import shuffling
from vernal.objectives import beta_nll, nll
from vernal.train import feeds, validation

X, Y = regression_data(900)
KEY = jax.random.key(0)
SGD = optax.sgd(0.1)


class Level(vn.Module):
    level: jax.Array = vn.field(default=np.float32(0.5), converter=jnp.asarray)


class Noisy(Level):
    """It is random in inference mode too."""

    def __call__(self, x, *, key):
        return dist.Normal(self.level * x[0] + jax.random.normal(key), 1.0)


class Centred(Level):
    def __call__(self, x):
        return dist.Normal(self.level * (x[0] - jax.lax.pmean(x[0], vn.BATCH_AXIS)), 1.0)


class CountsRows(Level):
    def __call__(self, x):
        try:
            rows = jax.lax.axis_size(vn.BATCH_AXIS)
        except NameError:
            rows = 1
        return dist.Normal(self.level * x[0] / rows, 1.0)


def fit(model, data, **options):
    usual = {"key": KEY, "optimizer": SGD, "steps": 2, "progress": False}
    return vn.fit(model, data, **usual | options)


def squared_error(model, y, key):
    return jnp.mean((y - model.level) ** 2), model


def test_the_number_of_rows_and_new_but_equal_functions_compile_nothing():
    def refit(rows, held_out=0.1):
        make = lambda k: nn.Sequential([lambda x: 2 * x, nn.Head(dist.Normal, 3, key=k)])  # noqa: E731
        fit(
            vn.Ensemble(make, 2, key=KEY),
            (X[:rows], Y[:rows]),
            optimizer=optax.adam(0.01),
            validation=held_out,
        )

    def refit_by_lambda(rows, held_out):
        objective = lambda model, y, key: squared_error(model, y, key)  # noqa: E731
        fit(Level(), Y[:rows], objective=objective, validation=held_out)

    refit(8)
    refit_by_lambda(100, 0.1)
    with compilations() as seen:
        for rows, held_out in [(11, 0.1), (200, 0.3), (900, 0.8)]:
            refit(rows, held_out)
        for rows, held_out in [(103, 0.2), (900, 0.8), (70, Y[:7])]:
            refit_by_lambda(rows, held_out)
    assert seen == []


def test_an_objective_reads_the_values_outside_it_anew():
    def objective(model, y, key):
        return weight * scales[0] * squared_error(model, y, key)[0], model

    scales = np.ones(2, np.float32)
    for weight, scales[0] in [(1.0, 1), (100.0, 1), (100.0, 3)]:
        run = fit(Level(), Y[:20], objective=objective, validation=Y[20:25], steps=1)
        losses = [(Y[:20] - 0.5) ** 2, (Y[20:25] - run.model.level) ** 2]
        actual = [run.history[name][0] for name in ("loss", "validation_loss")]
        assert_allclose(actual, [weight * scales[0] * loss.mean() for loss in losses], rtol=1e-5)


def test_a_model_reads_the_values_outside_it_anew():
    class Scaled(Level):
        def __call__(self, x):
            return dist.Normal(self.level * x[0], scale * factors[0])

    factors = np.ones(2, np.float32)
    for scale, factors[0] in [(1.0, 1), (5.0, 1), (5.0, 3)]:
        run = fit(Scaled(), (X[:20], Y[:20]), validation=(X[20:25], Y[20:25]), steps=1)
        errors = Y[:20] - 0.5 * X[:20, 0], Y[20:25] - run.model.level * X[20:25, 0]
        expected = [-stats.norm.logpdf(e, 0, scale * factors[0]).mean() for e in errors]
        actual = [run.history[name][0] for name in ("loss", "validation_loss")]
        assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "objective"),
    [(Noisy(), nll), (CountsRows(), nll), (Centred(), nll), (Noisy(), beta_nll(0.5))],
)
@pytest.mark.exhaustive_after(2)
def test_padding_shows_in_no_loss_gradient_or_key(model, objective):
    data, held_out = (X[:11], Y[:11]), (X[20:25], Y[20:25])
    run = fit(model, data, objective=objective, validation=held_out, steps=1)
    state, logs = vn.make_step(objective, SGD)(vn.TrainState.create(model, SGD, KEY), data)
    assert_trees_close(run.train_state, state)
    assert_allclose(run.history["loss"], [logs["loss"]], rtol=1e-5)
    expected, _ = jax.jit(objective)(state.model, held_out, jax.random.fold_in(KEY, 0))
    assert_allclose(run.history["validation_loss"], [expected], rtol=1e-5)


@pytest.mark.parametrize(
    "loss",
    [
        lambda errors, key: errors.var(),
        lambda errors, key: jnp.mean(errors**2) + 1e-3 / len(errors),
        lambda errors, key: jnp.mean((errors + jax.random.normal(key, errors.shape)) ** 2),
        lambda errors, key: jnp.log(errors.std()),
    ],
)
@pytest.mark.exhaustive_after(2)
def test_an_objective_that_couples_rows_is_validated_on_the_true_rows(loss):
    def objective(model, y, key):
        return loss(y * model.level, key), model

    run = fit(Level(), Y[:20], objective=objective, validation=Y[20:27], steps=1)
    expected, _ = jax.jit(objective)(run.model, Y[20:27], jax.random.fold_in(KEY, 0))
    assert_allclose(run.history["validation_loss"], [expected], rtol=1e-6)


def test_data_that_reach_the_devices_in_small_parts_give_the_same_bits(monkeypatch):
    options = {"objective": squared_error, "batch_size": 8, "steps": 70, "validation": 0.2}
    expected = fit(Level(), Y, **options)
    monkeypatch.setattr(feeds, "_WINDOW_BYTES", 300)
    monkeypatch.setattr(validation, "_KEPT_BYTES", 0)
    actual = fit(Level(), Y, **options)
    assert_trees_equal((actual.model, actual.history), (expected.model, expected.history))


def test_a_resumed_run_keeps_its_way_of_shuffling(monkeypatch, tmp_path):
    options = {"objective": squared_error, "batch_size": 8, "steps": 50}
    listed = fit(Level(), Y, **options)
    fit(Level(), Y, **options | {"steps": 25}, checkpoint=tmp_path)
    monkeypatch.setattr(shuffling, "_MOST_LISTED_ROWS", 100)
    assert (fit(Level(), Y, **options).history["loss"] != listed.history["loss"]).all()
    resumed = fit(Level(), Y, **options, checkpoint=tmp_path)
    assert_array_equal(resumed.history["loss"], listed.history["loss"])


def test_a_healthy_run_makes_no_nan():
    with jax.debug_nans(True):
        run = fit(Level(), Y[:100], objective=squared_error, steps=30)
    assert np.isfinite(run.history["validation_loss"]).all()
