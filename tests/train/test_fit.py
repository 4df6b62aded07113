import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.support import (
    Counter,
    Net,
    assert_trees_close,
    assert_trees_equal,
    compilations,
    regression_data,
)
from vernal import distributions as dist
from vernal import nn
from vernal.data.shuffling import MemberRows, seeds
from vernal.objectives import nll

X, Y = regression_data(200)
KEY = jax.random.key(1)
ADAM = optax.adam(0.01)
SMALL = {"width": 8, "depth": 1}


def fit(model, data, **options):
    return vn.fit(model, data, **{"key": KEY, "progress": False} | options)


def everything(run):
    return jax.tree.leaves((run.model, run.history, run.train_state))


@pytest.fixture(scope="module")
def nets():
    return vn.Ensemble(lambda k: Net(key=k), 2, key=jax.random.key(0))


def fit_nets(nets, **options):
    return fit(nets, (X, Y), **{"optimizer": ADAM, "steps": 30, "batch_size": 16} | options)


def test_fit_equals_a_loop_of_make_step_over_each_member_alone(nets):
    run, step = fit_nets(nets), vn.make_step(nll, ADAM)
    for i, key in enumerate(jax.random.split(KEY, 2)):
        rows = MemberRows(seeds(key)[0], 200, 20, 16)
        state, losses = vn.TrainState.create(nets[i], ADAM, key), []
        for batch in rows.batches(0, 30):
            state, logs = step(state, (X[batch], Y[batch]))
            losses.append(logs["loss"])
        assert_trees_close(run.train_state.model[i], state.model)
        assert_allclose(run.history["loss"][:, i], losses, rtol=1e-5)

        d = vn.predict(state.model, X[rows.validation])
        expected = -stats.norm(d.loc, d.scale).logpdf(Y[rows.validation]).mean()
        assert run.history["validation_loss"][-1, i] == pytest.approx(expected, rel=1e-5)


def test_the_same_key_gives_the_same_bits_and_a_second_fit_compiles_nothing(nets):
    first = fit_nets(nets)
    with compilations() as seen:
        second, other = (
            fit_nets(nets),
            fit_nets(nets, key=jax.random.wrap_key_data(np.uint32([0, 2]))),
        )
        fit_nets(first.model, steps=77, patience=30)
    assert seen == []
    assert_trees_equal(everything(second), everything(first))
    assert (other.history["loss"] != first.history["loss"]).all()


def test_a_trained_model_can_be_put_in_inference_mode_and_called(nets):
    model = fit_nets(nets).model
    prediction, _ = vn.filter_jit(eqx.nn.inference_mode(model))(X[0])
    assert_allclose(prediction.components.loc, vn.predict(model, X).components.loc[0], atol=1e-6)


class TestRegressor:
    """With the defaults, on a table that has a constant column and targets far from 0."""

    x = np.column_stack([X[:, :2] * [1e3, 1e-3] + 0.1, np.full(200, 0.1), X[:, 2] > 0])
    y = 1000 + 50 * Y.astype(np.float64)

    def fit(self, x, y, **options):
        return fit(nn.Regressor(x, y, key=KEY, **SMALL), (x, y), **options)

    def test_it_finds_the_function_and_the_noise(self):
        run = self.fit(self.x, self.y)
        assert run.history["loss"].shape == (3000,)
        d = vn.predict(run.model, self.x)
        truth = 1000 + 50 * (X[:, 0] - 2 * X[:, 1])
        assert np.sqrt(np.mean((d.loc - truth) ** 2)) < 5
        assert 4 < np.median(d.stddev()) < 7
        assert_allclose(run.model.x_mean, self.x.mean(0), rtol=1e-5)

    @pytest.mark.parametrize("form", [np.float32, np.ndarray.tolist, jnp.asarray])
    def test_every_form_of_the_data_gives_the_same_bits_without_compiling(self, form):
        expected = self.fit(self.x, self.y, steps=40)
        x, y = form(self.x), form(self.y)
        with compilations() as seen:
            actual = self.fit(x, y, steps=40)
            self.fit(x, y, steps=50)
        assert seen == []
        assert_trees_equal(everything(actual), everything(expected))

    @pytest.mark.parametrize("dtypes", [{3: bool}, {0: "Float64", 2: object, 3: "boolean"}])
    def test_pandas_gives_the_same_bits(self, dtypes):
        frame = pd.DataFrame(self.x, index=range(200, 0, -1)).astype(dtypes)
        actual = self.fit(frame, pd.Series(self.y, dtype="Float64"), steps=40)
        assert_trees_equal(everything(actual), everything(self.fit(self.x, self.y, steps=40)))


@pytest.mark.exhaustive
@pytest.mark.parametrize("form", [np.int32, np.ndarray.tolist, pd.Series])
def test_an_ensemble_of_classifiers_learns_its_labels(form):
    labels = np.digitize(X[:, 0], [-0.5, 0.5])
    model = vn.Ensemble(lambda k: nn.Classifier(X, 3, key=k, **SMALL), 2, key=KEY)
    run = fit(model, [X, form(labels)], steps=500)
    logits = np.asarray(vn.predict(run.model, X).components.logits)
    assert np.mean(logits.argmax(-1) == labels[:, None]) > 0.95


@pytest.mark.exhaustive
def test_a_mixture_head_finds_two_modes_of_a_vector_target():
    rng = np.random.default_rng(0)
    modes = np.array([[-50.0, 1], [50, 3]])
    y = modes[np.arange(200) % 2] + rng.normal(size=(200, 2)) * [5, 0.1]
    model = nn.Regressor(X, y, key=KEY, family=dist.Normal, components=2, **SMALL)
    d = vn.predict(fit(model, (X, y), steps=600).model, X)
    found = np.median(d.components.base.loc, axis=0)
    assert_allclose(found[found[:, 0].argsort()], modes, rtol=0.05)


def test_tokens_in_a_dict_stay_integers_with_a_legacy_key_and_an_oversized_batch():
    class Lookup(eqx.Module):
        table: eqx.nn.Embedding

        def __call__(self, x):
            return dist.Normal(self.table(x["token"])[0] + x["offset"], 1.0)

    x, y = {"token": [0, 1, 0, 1], "offset": pd.Series([0.0, 0, 1, 1])}, [1, 10, 4, 21]
    run = fit(
        Lookup(eqx.nn.Embedding(2, 1, key=KEY)),
        (x, y),
        key=jax.random.PRNGKey(0),
        optimizer=optax.sgd(2.0),  # The inverse curvature: one step on all rows is exact.
        steps=1,
        batch_size=1000,
        validation=({"token": [1], "offset": [2.0]}, [18]),
    )
    assert_allclose(run.model.table.weight, [[2], [15]], rtol=1e-6)
    assert_allclose(run.history["validation_loss"], [-stats.norm.logpdf(1)], rtol=1e-5)


def test_with_x64_a_plain_model_and_objective_reach_weighted_least_squares(x64):
    def objective(model, batch, key):
        errors = jax.vmap(model)(batch["x"]) - batch["y"]
        return jnp.mean(batch["weight"] * errors**2), model

    x, y, root = np.float64(X) / 1.1, np.float64(Y) / 1.1, np.linspace(0.5, 1.5, 200)
    model = eqx.nn.Linear(3, "scalar", use_bias=False, key=KEY)
    options = {"optimizer": optax.sgd(0.3), "steps": 200, "batch_size": 200, "validation": None}
    run = fit(model, {"x": x, "y": y.tolist(), "weight": root**2}, objective=objective, **options)
    expected = np.linalg.lstsq(root[:, None] * x, root * y)[0]
    assert_allclose(run.model.weight[0], expected, rtol=1e-12)


@pytest.mark.exhaustive
def test_with_x64_the_defaults_train_an_ensemble_in_float64(x64):
    model = vn.Ensemble(lambda k: Net(key=k), 2, key=KEY)
    run = fit(model, (X, Y.astype(np.float64)), steps=100)
    assert run.model.members.norm.running_mean.dtype == run.history["loss"].dtype == np.float64
    assert (run.history["loss"][-1] < run.history["loss"][0] - 1).all()


def total(model, batch, key):
    ys, model = vn.apply(model, batch[0], key)
    return ys.sum(), model


def test_state_that_training_never_updates_gets_a_warning_naming_it():
    class Careless(vn.Module):
        kept: Counter
        dropped: Counter

        def __call__(self, x):
            y, kept = self.kept(self.dropped(x)[0])
            return y, self.replace(kept=kept)

    options = {"optimizer": ADAM, "objective": total, "steps": 3, "validation": None}
    with pytest.warns(UserWarning, match=r"the state in model\.dropped\.calls\. "):
        run = fit(Careless(Counter(), Counter()), [Y, Y], **options)
    assert run.model.kept.calls == 3


def test_a_model_that_forgets_its_new_self_is_an_error():
    class Forgetful(Net):
        def __call__(self, x, *, key=None):
            return super().__call__(x, key=key)[0]

    with pytest.raises(TypeError, match=r"Forgetful holds a state field.*new_self"):
        fit(Forgetful(key=KEY), (X, Y))


def test_parameters_that_the_optimiser_ruins_are_an_error():
    options = {"objective": total, "steps": 1, "validation": None}
    with pytest.raises(FloatingPointError, match="parameters of the model are not finite"):
        fit(Counter(), (Y, Y), optimizer=optax.sgd(np.inf), **options)


def spoilt(array, value):
    array = array.copy()
    array[(7, 2)[: array.ndim]] = value
    return array


@pytest.fixture(params=["single", "ensemble"])
def model(request, nets):
    return nets if request.param == "ensemble" else nets[0]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ((spoilt(X, np.nan), Y), ValueError, r"NAME\[0\] holds NaN .* row 7, column 2"),
        ((X, spoilt(Y, np.nan).tolist()), ValueError, r"NAME\[1\] holds NaN .* row 7"),
        ((X, pd.Series(spoilt(Y, -np.inf))), ValueError, r"NAME\[1\] holds -inf .* row 7"),
        ((pd.DataFrame(X).assign(city="Oslo"), Y), TypeError, r"NAME\[0\], column 'city'.*text"),
        ((X, ["yes"] * 200), TypeError, r"NAME\[1\] holds text"),
        ((X, Y[1:]), ValueError, r"unequal lengths: NAME\[0\] has 200, NAME\[1\] has 199"),
        ((X[:0], Y[:0]), ValueError, "NAME has no rows"),
    ],
)
def test_bad_data_are_refused_before_anything_is_compiled(model, data, error, message):
    with compilations() as seen:
        with pytest.raises(error, match=message.replace("NAME", "data")):
            fit(model, data)
        with pytest.raises(error, match=message.replace("NAME", "validation")):
            fit(model, (X, Y), validation=data)
    assert seen == []


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"steps": 0}, ValueError, "steps must be at least 1"),
        ({"steps": 1e3}, TypeError, "steps must be an integer"),
        ({"steps": 2**31}, ValueError, "steps must be at most"),
        ({"batch_size": -1}, ValueError, "batch_size"),
        ({"patience": 0}, ValueError, "patience"),
        ({"patience": 5, "validation": None}, ValueError, "needs a validation loss"),
        ({"validation": 20}, ValueError, "between 0 and 1"),
        ({"validation": True}, ValueError, "between 0 and 1"),
        ({"validation": np.nan}, ValueError, "between 0 and 1"),
        ({"validation": 0.999}, ValueError, "no rows to train on"),
        ({"validation": (X[:, :2], Y)}, ValueError, "same form"),
        ({"validation": (X, Y[:, None])}, ValueError, "same form"),
        ({"validation": X}, ValueError, "same form"),
        ({"key": 0}, TypeError, r"jax\.random\.key"),
        ({"objective": "nll"}, TypeError, "must be a function"),
    ],
)
def test_bad_options_are_refused(nets, options, error, message):
    with pytest.raises(error, match=message):
        fit(nets, (X, Y), **options)


def test_misuse_is_explained(nets):
    with pytest.raises(TypeError, match="model first"):
        fit((X, Y), nets)
    with pytest.raises(TypeError, match="cannot run under jit"):
        jax.jit(lambda x: fit(nets, (x, Y)))(X)


def test_the_data_and_the_model_given_are_left_as_they_were(nets):
    before = jax.tree.map(np.array, (vn.partition(nets)[:2], X))
    fit_nets(nets)
    jax.tree.map(assert_array_equal, (vn.partition(nets)[:2], X), before)
