import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import vernal as vn
from tests.support import assert_trees_close, assert_trees_equal, compilations, regression_data
from vernal import distributions as dist
from vernal import metrics, nn
from vernal.data.shuffling import MemberRows, seeds
from vernal.objectives import beta_nll, nll
from vernal.train.targets import check_targets

X, Y = regression_data(30)
WEIGHTS = np.arange(30) % 4
REPEATED = np.repeat(np.arange(30), WEIGHTS)
KEY = jax.random.key(0)
HEAD = nn.Head(dist.Normal, 3, key=KEY)
fit = functools.partial(vn.fit, key=KEY, optimizer=optax.sgd(0.1), steps=3, progress=False)


def gradient(objective, model, batch):
    return vn.filter_jit(vn.filter_value_and_grad(lambda m, b: objective(m, b, KEY)[0]))(
        model, batch
    )


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize("objective", [nll, beta_nll(0.5)], ids=["nll", "beta"])
@pytest.mark.parametrize("filler", [np.nan, np.inf, 1e30])
def test_whole_weights_give_the_gradient_of_repeated_rows(objective, filler):
    weighted = gradient(objective, HEAD, (X, np.where(WEIGHTS, Y, filler), WEIGHTS))
    assert_trees_close(weighted, gradient(objective, HEAD, (X[REPEATED], Y[REPEATED])))


def test_a_full_batch_fit_with_weights_is_the_fit_to_repeated_rows():
    data, repeated = (X, np.where(WEIGHTS, Y, np.nan), WEIGHTS), (X[REPEATED], Y[REPEATED])
    runs = [fit(HEAD, own, validation=own) for own in (data, repeated)]
    assert_trees_close(*((run.model, run.history) for run in runs))
    with compilations() as seen:
        fit(HEAD, jax.tree.map(lambda array: array[:21], data), validation=data)
    assert seen == []


def test_a_batch_without_any_weight_has_no_loss_and_no_gradient():
    state = vn.TrainState.create(HEAD, sgd := optax.sgd(0.1), KEY)
    state, logs = vn.make_step(nll, sgd)(state, (X, Y * np.nan, 0 * WEIGHTS))
    assert (logs["loss"], logs["skipped"]) == (0, False)
    assert_trees_equal(state.model, HEAD)


@pytest.mark.exhaustive
def test_a_stream_may_begin_with_a_batch_without_weight_but_hold_no_negative_one():
    batches = [(X, Y * np.nan, 0.0 * WEIGHTS), (X, Y, 1.0 * WEIGHTS)]
    assert fit(HEAD, batches).history["loss"][0] == 0
    with pytest.raises(ValueError, match=r"batch 2\[2\] holds the negative weight -1.0 in row 0"):
        fit(HEAD, [*batches, (X, Y, WEIGHTS - 1.0)])


def test_a_rare_heavy_row_counts_in_full_in_small_batches():
    y, weights = np.r_[10.0, np.zeros(199)], np.r_[199.0, np.ones(199)]
    model = nn.Learnable(dist.Normal(0.0, 1.0), fixed={"scale": 1.0})
    options = {"optimizer": optax.sgd(0.005), "batch_size": 8, "steps": 3000, "average": 0.998}
    run = fit(model, (None, y, weights), validation=None, **options)
    assert_allclose(run.model().loc, 5, rtol=0.03)


@pytest.mark.exhaustive
@pytest.mark.parametrize("reads_its_batch", [False, True])
def test_each_member_is_validated_on_the_weighted_mean_of_its_own_rows(reads_its_batch):
    class Model(vn.Module):
        loc: jax.Array

        def __call__(self, x):
            shift = 0 * jax.lax.pmean(x[0], vn.BATCH_AXIS) if reads_its_batch else 0
            return dist.Normal(self.loc + shift, 1.0)

    ensemble = vn.Ensemble.from_members([Model(jnp.array(loc)) for loc in (0.0, 1.0)])
    weights = np.exp(3 * X[:, 0])
    run = fit(ensemble, (X, Y, weights), validation=0.7, batch_size=2, optimizer=optax.sgd(0.0))
    for loc, seed in enumerate(seeds(jax.random.split(KEY))):
        rows = MemberRows(seed, 30, 21, 2).validation
        expected = np.average(-stats.norm(loc).logpdf(Y[rows]), weights=weights[rows])
        assert_allclose(run.history["validation_loss"][0, loc], expected, rtol=1e-5)


@pytest.mark.exhaustive
def test_padding_in_sequences_is_masked_whatever_label_it_has():
    head = nn.Head(dist.Categorical, 1, num_classes=4, key=KEY)
    model = vn.filter_vmap(head)
    labels, is_real = np.arange(90).reshape(30, 3) % 4, np.arange(3) < WEIGHTS[:, None]
    run = fit(model, (X[..., None], np.where(is_real, labels, -100), is_real), validation=None)
    flat = fit(head, (X[is_real][:, None], labels[is_real]), validation=None)
    assert_trees_close(run.history, flat.history)


@pytest.mark.parametrize(
    ("value", "message"),
    [(-1, "negative weight -1.0 in row 7"), (np.nan, "NaN .*row 7"), (np.inf, "inf.*row 7")],
)
def test_bad_weights_are_refused_with_their_row(value, message):
    bad = X, Y, np.where(np.arange(30) == 7, value, 1.0)
    with pytest.raises(ValueError, match=rf"data\[2\] holds .*{message}"):
        fit(HEAD, bad)
    with pytest.raises(ValueError, match=rf"validation\[2\] holds .*{message}"):
        fit(HEAD, (X, Y, WEIGHTS), validation=bad)


def test_no_weight_at_all_and_a_missing_target_that_counts_are_refused():
    with pytest.raises(ValueError, match=r"All weights in data\[2\] are 0"):
        fit(HEAD, (X, Y, 0 * WEIGHTS))
    with pytest.raises(ValueError, match=r"data\[1\] holds NaN .* row 1;"):
        fit(HEAD, (X, Y * np.nan, WEIGHTS))


@pytest.mark.exhaustive
def test_a_third_array_is_a_weight_to_an_own_objective_only_if_it_takes_it_for_one():
    def with_offset(model, batch, key):
        return nll(model, (batch[0], batch[1] - batch[2]), key)

    expected = fit(HEAD, (X, Y + WEIGHTS), steps=2).history["loss"]
    assert_allclose(
        fit(HEAD, (X, Y, -WEIGHTS), objective=with_offset, steps=2).history["loss"], expected, 1e-5
    )
    with pytest.raises(ValueError, match="negative weight -1 in row 1"):
        fit(HEAD, (X, Y, -WEIGHTS), objective=lambda m, batch, key: nll(m, batch, key))


class Foreign:
    """Another library's normal, which is not even a pytree."""

    def __init__(self, loc, scale):
        self.loc, self.scale = loc, scale

    def log_prob(self, value):
        return jax.scipy.stats.norm.logpdf(value, self.loc, self.scale)


class ForeignHead(vn.Module):
    head: nn.Head

    def __call__(self, x):
        return Foreign((own := self.head(x)).loc, own.scale)


def test_anything_with_log_prob_trains_and_is_scored_as_our_own_is():
    data = X, np.where(WEIGHTS, Y, np.nan), WEIGHTS
    runs = [fit(model, data, validation=data) for model in (ForeignHead(HEAD), HEAD)]
    assert_trees_close(runs[0].history, runs[1].history)
    expected = np.average(-stats.norm(X[:, 0], 2).logpdf(Y), weights=WEIGHTS)
    assert_allclose(metrics.nll(Foreign(X[:, 0], 2.0), data[1], weights=WEIGHTS), expected, 1e-5)
    with pytest.raises(ValueError, match=r"Foreign, whose log_prob broadcasts them to \(30, 30\)"):
        metrics.nll(Foreign(X[:, 0], 2.0), Y[:, None])
    shaped = type("Shaped", (Foreign,), {"batch_shape": (), "event_shape": ()})
    with pytest.raises(
        ValueError, match=r"shape \(30, 3\), but the predicted Shaped takes \(30,\)"
    ):
        nll(lambda x: shaped(x[0], 1.0), (X, X))
    with pytest.raises(ValueError, match="30 rows but y has shape"):
        nll(ForeignHead(HEAD), (X, Y[:29]))


@pytest.mark.exhaustive
@pytest.mark.parametrize("wrap", [lambda f: f, vn.filter_jit], ids=["plain", "jit"])
def test_an_objective_that_hands_on_its_weights_trains_and_validates_as_nll_does(wrap):
    objective = wrap(lambda model, batch, key: (*nll(model, batch, key), {"one": 1}))
    validation = X, Y, np.where(np.arange(30) < 5, 1.0 + WEIGHTS, 0)
    options = {"validation": validation, "batch_size": 2, "optimizer": optax.sgd(0.01)}
    own, ours = (fit(HEAD, (X, Y, WEIGHTS), objective=f, **options) for f in (objective, nll))
    assert_trees_close(own.model, ours.model)
    assert_allclose(own.history["validation_loss"], ours.history["validation_loss"], rtol=1e-5)
    with pytest.raises(ValueError, match="All weights"):
        fit(HEAD, (X, Y, 0 * WEIGHTS), objective=objective)


@pytest.mark.exhaustive
def test_zeros_in_a_third_array_that_is_no_mask_excuse_no_missing_target():
    with pytest.raises(ValueError, match=r"data\[1\] holds NaN .* row 0"):
        fit(
            HEAD,
            (X, np.where(WEIGHTS, Y, np.nan), WEIGHTS),
            objective=lambda m, b, k: nll(m, b[:2], k),
        )


@pytest.mark.exhaustive
def test_a_stream_without_any_weight_is_refused_and_validation_needs_no_weights():
    with pytest.raises(ValueError, match="every batch were 0"):
        fit(HEAD, [(X, Y, 0.0 * WEIGHTS)])
    run = fit(HEAD, (X, vn.data.Between(Y, Y + 1), WEIGHTS), validation=(X, Y))
    assert_allclose(run.history["validation_loss"], metrics.nll(vn.predict(run.model, X), Y), 1e-5)


def test_a_regressor_takes_its_units_from_the_targets_that_count():
    for filler in (np.nan, -100):
        y = np.where(WEIGHTS, Y, filler)
        model = nn.Regressor(X, y, weights=WEIGHTS, width=2, depth=1, key=KEY)
        assert_allclose(model.y_scale, Y[WEIGHTS > 0].std(), rtol=0.1)


def test_weights_in_the_place_of_a_learnables_targets_are_pointed_out():
    with pytest.warns(UserWarning, match=r"\(None, y, weights\)"):
        check_targets(nn.Learnable(dist.Normal(0.0, 1.0)), nll, (Y, abs(Y)), "data")
