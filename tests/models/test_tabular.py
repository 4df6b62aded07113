import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import assert_trees_equal, regression_data
from vernal import distributions as dist
from vernal import nn

X, Y = regression_data()
SMALL = {"key": jax.random.key(0), "width": 4, "depth": 1}


def test_the_standardisation_is_that_of_the_data_and_is_not_trained():
    model = nn.Regressor(X, Y, **SMALL)
    params, state, _ = vn.partition(model)
    expected = {"x_mean": X.mean(0), "x_scale": X.std(0), "y_shift": Y.mean(), "y_scale": Y.std()}
    for name, value in expected.items():
        assert getattr(params, name) is None
        assert_allclose(getattr(state, name), value, rtol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y, {}),
        (Y, {"family": dist.Normal, "components": 2}),
        (X[:, :2], {"components": 2}),
    ],
)
def test_a_change_of_units_changes_predictions_by_just_that(y, options):
    """With as many components as coordinates, a scale on the wrong axis would still broadcast."""
    shift, scale = (-70.0, 1e3) if y.ndim == 1 else (np.array([-70, 5e-3]), np.array([1e3, 1e-3]))

    @jax.jit
    def summary(d, y):
        return d.mean(), d.stddev(), d.log_prob(y)

    def predict(x, y):
        return summary(vn.predict(nn.Regressor(x, y, **SMALL, **options), x), y)

    mean, stddev, log_prob = predict(X, y)
    actual = predict(X * [1e4, 1, 1e-4] + [0, 9, 0], shift + scale * y)
    assert_allclose((actual[0] - shift) / scale, mean, atol=1e-5)
    assert_allclose(actual[1], stddev * scale, rtol=1e-5)
    assert_allclose(actual[2], log_prob - np.log(scale).sum(), atol=1e-4)


SIZED = ["Exponential", "Gamma", "HalfCauchy", "HalfNormal", "InverseGamma", "LogNormal", "Weibull"]


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("name", SIZED)
def test_a_family_of_positive_values_follows_the_units_of_each_coordinate(name):
    y, factor = np.exp(X[:, :2]), np.float32([1e5, 1e-4])
    options = SMALL | {"family": getattr(dist, name), "components": 2}
    plain, scaled = (
        vn.predict(nn.Regressor(X, each, **options), X).log_prob(each) for each in (y, y * factor)
    )
    assert_allclose(scaled, plain - np.log(factor).sum(), atol=1e-4)


@pytest.mark.parametrize("family", [dist.Geometric, dist.NegativeBinomial, dist.Poisson])
def test_the_mean_of_counts_follows_their_size(family):
    counts = np.arange(40) % 4
    plain, scaled = (
        vn.predict(nn.Regressor(X, y, family=family, **SMALL), X).mean()
        for y in (counts, 10_000 * counts)
    )
    assert_allclose(scaled, 10_000 * plain, rtol=1e-5)


def test_a_family_that_cannot_follow_the_data_is_named():
    with pytest.warns(UserWarning, match="cannot change the units of a Chi2"):
        nn.Regressor(X, 1e5 * np.exp(Y), family=dist.Chi2, **SMALL)
    with pytest.raises(TypeError, match=r"total_count of a Binomial.*template"):
        nn.Regressor(X, Y, family=dist.Binomial, **SMALL)
    with pytest.raises(TypeError, match=r"nn\.Classifier"):
        nn.Regressor(X, Y, family=dist.Categorical, **SMALL)


@pytest.mark.parametrize("form", [np.float64, np.ndarray.tolist, jnp.asarray, pd.DataFrame])
def test_the_form_of_the_data_does_not_change_the_network(form):
    made, expected = nn.Regressor(form(X), form(X), **SMALL), nn.Regressor(X, X, **SMALL)
    assert_trees_equal(jax.tree.leaves(made), jax.tree.leaves(expected))


@pytest.mark.parametrize("dtype", [int, np.uint8, bool, np.float16])
def test_inputs_are_cast(dtype):
    x = (X > 0).astype(np.float32)
    made, expected = (nn.Classifier(rows, 2, **SMALL) for rows in (x.astype(dtype), x))
    assert_trees_equal(made, expected)
    assert_allclose(
        vn.predict(made, x.astype(dtype)).logits, vn.predict(expected, x).logits, atol=1e-6
    )


@pytest.mark.parametrize("value", [0.0, 0.1, 1e30])
def test_a_constant_column_or_target_is_only_shifted(value):
    x = np.column_stack([X[:, :2], np.full(40, value)])
    model = nn.Regressor(x, x[:, 2], **SMALL)
    assert (model.x_scale[2], model.y_scale) == (1, 1)
    assert model.x_mean[2] == model.y_shift == np.float32(value)
    assert np.isfinite(vn.predict(model, x).scale).all()


def test_rounding_noise_in_a_constant_column_is_not_magnified():
    x = np.ones(40, np.float32)
    x[0] = np.nextafter(x[0], 2)
    model = nn.Regressor(x, [0.1 + 0.2, 0.3] * 20, **SMALL)
    assert (x[0] - model.x_mean) / model.x_scale <= 1


@pytest.mark.parametrize("dtype", [float, int, np.int32])
def test_a_column_is_centred_before_it_is_rounded(dtype):
    seconds = np.arange(400) * 3
    far, near = (
        pd.DataFrame({"a": seconds % 7, "t": (t + seconds).astype(dtype)}) for t in (1.7e9, 0)
    )
    models = [nn.Regressor(x, seconds, **SMALL, bins=0) for x in (far, near)]
    # The centre is a float32 too, so the two differ by an offset of the column.
    near["t"] = near["t"] + (float(models[1].x_mean[1]) + 1.7e9 - float(models[0].x_mean[1]))
    assert_allclose(vn.predict(models[0], far).loc, vn.predict(models[1], near).loc, rtol=1e-4)
    with pytest.warns(UserWarning, match="y varies too little"):
        nn.Regressor(X, (1.7e9 + np.arange(40)).astype(dtype), **SMALL)


def test_an_objective_of_ones_own_gets_such_columns_as_one_array(key):
    def objective(model, batch, key):
        return vn.objectives.nll(model, (1 * batch[0], batch[1]), key)

    x = 1.7e9 + np.arange(40.0)
    options = {"objective": objective, "steps": 1, "validation": None, "progress": False}
    assert np.isfinite(
        vn.fit(nn.Regressor(x, Y, **SMALL), (x, Y), key=key, **options).history["loss"]
    )


@pytest.mark.filterwarnings("ignore:.* taken for outliers")
@pytest.mark.parametrize("wild", [[99999], [-1e30], [50, -400, 3000, 1e4, 1e5], [-999] * 10])
def test_wild_values_take_no_part_in_the_scaling(wild):
    tame = np.sin(np.arange(1000.0))
    values = np.append(tame, wild)
    model = nn.Regressor(values, values, **SMALL)
    assert_allclose([model.x_scale, model.y_scale], tame.std(), rtol=1e-5)
    assert_allclose([model.x_mean, model.y_shift], tame.mean(), atol=1e-6)
    traced = jax.jit(lambda v: nn.Regressor(v, v, **SMALL).y_scale)(values.astype(np.float32))
    assert_allclose(traced, tame.std(), rtol=1e-4)


@pytest.mark.parametrize(("count", "effect"), [(8, "taken for outliers"), (60, "modelled")])
def test_a_group_of_far_targets_is_reported_and_a_large_one_is_kept(count, effect):
    y = np.append(5000.0 + np.arange(count), np.sin(np.arange(1000 - count)))
    with pytest.warns(UserWarning, match=f"{count} of the 1000 targets .* 5000. They are {effect}"):
        model = nn.Regressor(y, y, **SMALL)
    assert_allclose(model.y_scale, y[count if count < 10 else 0 :].std(), rtol=1e-5)
    assert_allclose(model.x_mean, model.y_shift, atol=1e-6)


def test_a_long_tail_and_a_second_peak_are_not_wild():
    rng = np.random.default_rng(0)
    y = np.column_stack([rng.lognormal(0, 1.5, 1000), rng.normal(50 * (np.arange(1000) < 50))])
    assert_allclose(nn.Regressor(y, y, **SMALL).y_scale, y.std(0), rtol=1e-5)


def test_a_rare_flag_or_count_is_not_magnified():
    x = np.zeros((3000, 2))
    x[0], x[1, 1] = 1, 2
    model = nn.Classifier(x, 2, **SMALL)
    assert_allclose(((x - model.x_mean) / model.x_scale).max(0), [1, 8], rtol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("wild", "bins"), [("y", None), ("x", 0), ("x", None)])
def test_one_outlier_leaves_the_intervals_as_they_were(wild, bins):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1000)
    clean = {"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.1, 1000)}
    spoiled = clean | {wild: np.r_[99999, clean[wild][1:]]}
    grid = np.linspace(-1.9, 1.9, 50)

    def width(data, key):
        ensemble = vn.Ensemble(lambda k: nn.Regressor(**data, key=k, bins=bins), 5, key=key)
        pred = vn.predict(vn.fit(ensemble, (*data.values(),), key=key, progress=False).model, grid)
        assert np.std(pred.icdf(0.5) - np.sin(2 * grid)) < 0.04
        return np.mean(np.diff(pred.interval(0.9), axis=0))

    keys = [jax.random.key(seed) for seed in range(3)]
    without, with_it = ([width(data, key) for key in keys] for data in (clean, spoiled))
    assert_allclose(np.mean(without), 2 * 1.645 * 0.1, rtol=0.15)
    assert_allclose(with_it, without, rtol=0.15)


def test_statistics_of_huge_values_do_not_overflow():
    model = nn.Regressor(X * 1e30, Y, **SMALL)
    assert_allclose(model.x_scale, 1e30 * X.std(0), rtol=1e-5)


def test_one_feature_may_be_a_vector_or_a_column():
    model = nn.Regressor(X[:, 0], Y, **SMALL)
    assert_array_equal(vn.predict(model, X[:, :1]).loc, vn.predict(model, X[:, 0]).loc)


def test_shapes_do_not_depend_on_the_number_of_rows():
    few, many = (nn.Regressor(np.tile(X, (n, 1)), np.tile(Y, n), **SMALL) for n in (1, 300))
    assert eqx.tree_equal(*(eqx.filter_eval_shape(lambda m: m, model) for model in (few, many)))


def test_the_encoding_climbs_across_each_quantile_bin_that_holds_several_values():
    x = np.column_stack([np.arange(2001) ** 2, np.arange(2001) > 1900])
    encoding = nn.Classifier(x, 2, **SMALL, bins=4)._piecewise_linear
    actual = encoding(jnp.array([750.0**2, 1])).reshape(4, 2) / (2.001 / 4)
    means = np.array([7, 5, 3, 1]) / 8
    assert_allclose(actual[:, 0], [1, (750**2 - 500**2) / (1000**2 - 500**2), 0, 0] - means, 1e-5)
    assert_allclose(actual[:, 1], [0, 0, 0, 7 / 8], 1e-5)


def test_an_untrained_network_is_the_same_with_and_without_the_encoding():
    encoded, plain = (vn.predict(nn.Regressor(X, Y, **SMALL, bins=b), X) for b in (None, 0))
    assert_allclose(encoded.loc, plain.loc, atol=1e-5)
    with pytest.raises(ValueError, match="bins must be at least 0"):
        nn.Regressor(X, Y, **SMALL, bins=-1)


def test_a_network_made_under_jit_has_the_same_bins():
    traced = jax.jit(lambda x: nn.Regressor(x, Y, **SMALL)._piecewise_linear.edges)(X)
    assert_allclose(traced, np.quantile(X, np.linspace(0, 1, 33), axis=0), atol=1e-5)


def test_shapes_follow_the_options(key):
    model = nn.Classifier(X.reshape(10, 4, 3), 5, key=key, width=4, depth=2, bins=2)
    assert [layer.weight.shape for layer in model.body[::2]] == [(4, 36), (4, 4)]
    assert vn.predict(model, np.ones((2, 4, 3))).logits.shape == (2, 5)
    assert vn.predict(nn.Regressor(X, Y[:, None], **SMALL), X).event_shape == (1,)


@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        (X, Y[1:], ValueError, "unequal lengths"),
        (X[:0], Y[:0], ValueError, "no rows"),
        (X[:, :0], Y, ValueError, "no columns"),
        ([[1, np.inf]], [1], ValueError, r"x holds inf .* row 0, column 1"),
        ([1, 2], [1, None], ValueError, r"y holds NaN .* row 1"),
        (pd.DataFrame({"city": ["Oslo"] * 2}), ["a", "b"], TypeError, "y holds text"),
        ({"a": X}, Y, TypeError, "one table"),
        (X * 1j, Y, TypeError, "complex"),
        (X, X[:, None], ValueError, r"\(N, D\)"),
    ],
)
def test_bad_data_are_refused_at_construction(x, y, error, message):
    with pytest.raises(error, match=message):
        nn.Regressor(x, y, **SMALL)


def test_a_classifier_needs_a_number_of_classes():
    with pytest.raises(ValueError, match="at least 2"):
        nn.Classifier(X, 1, **SMALL)
    with pytest.raises(TypeError, match="num_classes must be an integer"):
        nn.Classifier(X, 2.5, **SMALL)


@pytest.mark.parametrize("xs", [X[:, :2], X[:, :1], X[0], X[None]])
def test_rows_of_another_shape_are_refused(xs):
    with pytest.raises(ValueError, match=r"takes rows of shape \(3,\)"):
        vn.predict(nn.Regressor(X, Y, **SMALL), xs)


def test_a_square_tuple_of_rows_is_not_read_as_its_transpose():
    with pytest.raises(TypeError, match="list of rows"):
        vn.predict(nn.Regressor(X, Y, **SMALL), ((1, 2, 3), (4, 5, 6), (7, 8, 9)))
