import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.support import Net, assert_trees_close, compilations, shaken
from vernal import distributions as dist
from vernal import metrics, nn

matplotlib.use("agg")
exhaustive = pytest.mark.exhaustive
TINY = 1e-7  # A scale at which a draw is its mean.


class Walk(vn.Module):
    drift: jax.Array = vn.field(converter=jnp.asarray)
    scale: float = 1.0

    def __call__(self, y):
        return dist.Normal(y + self.drift, self.scale)


def walks(*drifts, scale=1.0):
    return vn.Ensemble.from_members([Walk(float(drift), scale) for drift in drifts])


def the_draw(inputs, draw):
    return draw


def test_two_walks_with_opposite_drifts_spread_as_t_plus_t_squared(key):
    forecast = vn.rollout(walks(-1, 1), [0], the_draw, steps=6, paths=8000, key=key)
    t, samples = np.arange(1, 7), np.asarray(forecast.samples[0])
    assert forecast.batch_shape == (1, 6)
    assert_allclose(samples.var(-1), t + t**2, rtol=0.04)
    # A sum over the horizon has the covariances min(s, t) + s t in it.
    expected = (np.minimum.outer(t, t) + np.outer(t, t)).sum()
    assert_allclose(samples.sum(0).var(), expected, rtol=0.04)


def test_a_linear_gaussian_model_with_known_inputs_has_its_exact_moments(key):
    a, q = np.array([[0.8, 0.3], [-0.4, 0.6]]), np.array([[1.0, 0.5], [0.5, 0.8]])
    starts = np.array([[1.0, -2.0], [3.0, 0.0]])
    xs = np.random.default_rng(0).normal(size=(2, 5, 2))
    forecast = vn.rollout(
        lambda y: dist.MultivariateNormal(a @ y, covariance_matrix=q),
        starts,
        lambda y, draw, x: draw + x,
        steps=3,
        paths=40_000,
        key=key,
        xs=xs,
    )
    assert forecast.batch_shape == (2, 3, 2)
    power = np.linalg.matrix_power
    loading = np.block([[power(a, t - s) * (s <= t) for s in range(3)] for t in range(3)])
    for start, known, samples in zip(starts, xs, np.asarray(forecast.samples), strict=True):
        means = [a @ start]
        for x in known[:2]:
            means.append(a @ (means[-1] + x))
        assert_allclose(samples.mean(-1), means, atol=0.03)
        covariance = loading @ np.kron(np.eye(3), q) @ loading.T
        assert_allclose(np.cov(samples.reshape(6, -1)), covariance, atol=0.06)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(("paths", "counts"), [(6, [1, 2, 1, 2]), (2, [0, 1, 0, 1]), (8, [2] * 4)])
def test_members_share_the_paths_evenly_and_keep_them(paths, counts, key):
    ensemble = walks(0, 1, 2, 3, scale=TINY)
    samples = vn.rollout(ensemble, [0.0], the_draw, steps=3, paths=paths, key=key).samples[0]
    assert_allclose(samples, np.outer([1, 2, 3], np.repeat(range(4), counts)), atol=1e-5)


def recurrent(key, cell=eqx.nn.GRUCell):
    head = nn.Head(dist.Normal, 4, key=key, fixed={"scale": TINY})
    return nn.Recurrent(cell(1, 4, key=key), readout=head)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(("cell", "length"), [(eqx.nn.GRUCell, 3), (eqx.nn.LSTMCell, 1)])
def test_recurrent_members_equal_a_loop_over_their_growing_history(cell, length, key):
    ensemble = vn.Ensemble(lambda k: recurrent(k, cell), 2, key=key)
    starts = np.random.default_rng(0).normal(size=(1, length, 1)).astype(np.float32)
    forecast = vn.rollout(ensemble, starts, lambda x, y: 3 * y[None], steps=3, paths=2, key=key)
    means = eqx.filter_jit(lambda member, xs: member(xs).loc)
    for member, samples in zip(ensemble, forecast.samples[0].T, strict=True):
        history = np.pad(starts[0], ((0, 3), (0, 0)))
        for t in range(length, length + 3):
            history[t] = 3 * np.asarray(means(member, history))[t - 1]
        assert_allclose(3 * samples, history[length:, 0], atol=1e-5)


@exhaustive
def test_an_ensemble_scans_on_from_its_members_hidden_values(key):
    ensemble, xs = vn.Ensemble(recurrent, 2, key=key), jnp.arange(5.0)[:, None]
    first, hidden = ensemble.scan(xs[:2])
    second, hidden = ensemble.scan(xs[2:], hidden)
    assert (second.batch_shape, hidden.shape) == ((3,), (2, 4))
    joined = np.concatenate([first.components.loc, second.components.loc])
    assert_allclose(joined.T, [member(xs).loc for member in ensemble], atol=1e-6)
    with pytest.raises(TypeError, match="a Walk has no scan"):
        walks(0, 1).scan(xs)


class Summing(vn.Module):
    total: jax.Array = vn.state_field(default=0.0)

    def __call__(self, y):
        return dist.Normal(self.total + y, 1.0), self.replace(total=self.total + y)


@exhaustive
def test_each_path_has_its_own_state(key):
    samples = vn.rollout(Summing(), [0.0], the_draw, steps=3, paths=20_000, key=key).samples[0]
    # The draws are e1, e1 + e2, and 2 e1 + e2 + e3.
    assert_allclose(samples.var(-1), [1, 2, 6], rtol=0.05)


@exhaustive
def test_the_model_runs_in_inference_mode(key):
    net, starts = Net(key=key), np.ones((1, 3), np.float32)
    forecast = vn.rollout(net, starts, lambda x, y: x, steps=2, paths=2000, key=key)
    exact = vn.predict(net, starts)[0]
    standard = np.ravel((forecast.samples - exact.loc) / exact.scale)
    assert stats.kstest(standard, stats.norm().cdf).pvalue > 0.01


@exhaustive
def test_counts_feed_back_into_a_window_of_floats(key):
    def advance(window, draw):
        return jnp.append(window[1:], draw)

    def model(window):
        return dist.Poisson(1 + window.mean() / 2)

    forecast = vn.rollout(model, [[4.0, 8.0]], advance, steps=3, paths=20_000, key=key)
    assert_array_equal(forecast.samples, forecast.samples.round())
    assert_allclose(forecast.mean()[0], [4, 4, 3], rtol=0.02)


@exhaustive
def test_a_joint_gives_a_forecast_of_each_part_from_the_same_paths(key):
    def model(y):
        return dist.Joint({"a": dist.Normal(y["b"], TINY), "b": dist.Normal(y["b"], 1.0)})

    forecast = vn.rollout(model, {"a": [0], "b": [0]}, the_draw, steps=3, paths=5, key=key)
    assert_allclose(forecast["a"].samples[:, 1:], forecast["b"].samples[:, :-1], atol=1e-5)


def test_the_gradient_of_a_cost_reaches_a_policy_and_the_model(key):
    def cost(gain, drift):
        options = {"steps": 3, "paths": 4, "key": key, "record": lambda y, draw: draw**2}
        control = lambda y, draw: gain * draw  # noqa: E731
        return vn.rollout(Walk(drift, TINY), [1.0], control, **options).mean()[0, -1]

    g, d = 0.5, 2.0
    last = g**2 * (1 + d) + g * d + d
    expected = 2 * last * (2 * g * (1 + d) + d), 2 * last * (g**2 + g + 1)
    assert_allclose(jax.jit(jax.grad(cost, (0, 1)))(g, d), expected, rtol=1e-5)


@exhaustive
@pytest.mark.parametrize("place", ["model", "advance"])
def test_an_eager_gradient_reaches_what_a_function_closes_over(place, key):
    def last(factor):
        a, b = (factor, 1.0) if place == "model" else (1.0, factor)
        model, advance = lambda y: dist.Normal(a * y, TINY), lambda y, draw: b * draw
        return vn.rollout(model, [1.0, 2.0], advance, steps=3, paths=2, key=key).mean()[1, -1]

    assert_allclose(jax.grad(last)(2.0), 24 if place == "model" else 8, rtol=1e-5)


@exhaustive
def test_advance_and_record_draw_the_same_action(key):
    def acted(y, draw, *, key):
        return jax.random.normal(key)

    options = {"steps": 3, "paths": 500, "key": key}
    actions = vn.rollout(Walk(0.0, TINY), [0.0], acted, record=acted, **options).samples
    states = vn.rollout(Walk(0.0, TINY), [0.0], acted, **options).samples
    assert_allclose(states[:, 1:], actions[:, :-1], atol=1e-5)
    assert_allclose(actions.std(), 1, rtol=0.1)


@exhaustive
@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_jit_and_chunks_of_rows_draw_the_same_paths(make_key):
    def forecast(model, starts, key):
        advance = lambda y, draw, x: draw + x  # noqa: E731
        return vn.rollout(model, starts, advance, steps=2, paths=2000, key=key, xs=[5.0, 0.0])

    arguments = walks(0, 1), np.arange(5.0), make_key(1)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert_trees_close(forecast(*arguments), eqx.filter_jit(forecast)(*arguments), atol=1e-5)


def test_other_rows_and_outer_values_compile_nothing_and_are_not_stale(key):
    def model(y):
        return dist.Normal(y + outer["drift"], TINY)

    def paths(rows, gain):
        advance, starts = lambda y, draw: gain * draw, np.ones(rows, np.float32)
        return np.asarray(vn.rollout(model, starts, advance, steps=2, paths=1, key=key).samples)

    outer = {"drift": 0.5}
    paths(2, 2.0)
    outer["drift"] = 1.0
    with compilations() as seen:
        assert_allclose(paths(7, 3.0)[..., 0], [[2, 7]] * 7, atol=1e-5)
    assert seen == []


@exhaustive
def test_it_is_one_scan_and_no_path_has_a_copy_of_the_weights(key):
    def make(key):
        return nn.Sequential([eqx.nn.Linear(64, 64, key=key), nn.Head(dist.Normal, 64, key=key)])

    def forecast(starts):
        advance = lambda x, y: jnp.append(x[1:], y)  # noqa: E731
        return vn.rollout(ensemble, starts, advance, steps=5, paths=1000, key=key)

    ensemble, starts = vn.Ensemble(make, 4, key=key), np.zeros((3, 64), np.float32)
    assert str(jax.make_jaxpr(forecast)(starts)).count("scan[") == 1
    memory = jax.jit(forecast).lower(starts).compile().memory_analysis().temp_size_in_bytes
    assert memory < 8 * (3 * 1000 * 64 * 4)


@exhaustive
def test_a_forecast_is_scored_and_drawn_as_the_exact_one_is(key):
    forecast = vn.rollout(Walk(0.0), np.zeros(4), the_draw, steps=3, paths=20_000, key=key)
    exact = dist.Normal(np.zeros((4, 1)), np.sqrt([1, 2, 3]))
    y = np.random.default_rng(0).normal(size=(4, 3))
    scores, expected = metrics.evaluate(forecast, y), metrics.evaluate(exact, y)
    assert set(expected) - set(scores) == {"nll"}
    for name in ("rmse", "crps", "interval_width"):
        assert scores[name] == pytest.approx(expected[name], rel=0.02)
    median = vn.plot.bands(forecast[0], y[0], x=np.arange(3)).lines[0].get_ydata()
    assert_allclose(median, 0, atol=0.06)


@exhaustive
def test_counts_from_an_overflowing_rate_are_nan_with_a_warning(key):
    with pytest.warns(UserWarning, match="not finite, first at step 1 of row 1"):
        forecast = vn.rollout(
            lambda y: dist.Poisson(jnp.exp(y)), [-50.0, 7.0], the_draw, steps=2, paths=3, key=key
        )
    assert_array_equal(np.isnan(forecast.samples).all(-1), [[False, False], [False, True]])


@exhaustive
def test_an_ensemble_inside_the_model_gets_a_warning(key):
    with pytest.warns(UserWarning, match="a new member at each step"):
        vn.rollout(nn.Sequential([walks(-1, 1)]), [0.0], the_draw, steps=2, paths=2, key=key)


@exhaustive
def test_a_draw_that_is_set_into_starts_of_integers_keeps_its_fraction(key):
    model, advance = lambda w: dist.Normal(w[0] + 0.5, TINY), lambda w, draw: w.at[0].set(draw)
    forecast = vn.rollout(model, [[1]], advance, steps=3, paths=1, key=key)
    assert_allclose(forecast.samples.ravel(), [1.5, 2, 2.5], atol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("wrap", [lambda advance: advance, jax.jit], ids=["plain", "jitted"])
def test_among_mixed_starts_only_integers_that_receive_a_draw_become_floats(wrap, key):
    starts = {"clock": [2**24 + 1], "drift": [0.5], "index": [0], "window": [[1, 0]]}

    def model(s):
        return dist.Normal(s["window"][s["index"]] + s["drift"], TINY)

    def advance(s, draw):
        return s | {"window": s["window"].at[s["index"]].set(draw), "clock": s["clock"] + 1}

    def record(s, draw):
        return draw, s["clock"] % 2

    draws, parity = vn.rollout(
        model, starts, wrap(advance), steps=3, paths=1, key=key, record=record
    )
    assert_allclose(draws.samples.ravel(), [1.5, 2, 2.5], atol=1e-5)
    assert_array_equal(parity.samples.ravel(), [1, 0, 1])


@exhaustive
def test_integer_starts_keep_the_fraction_of_a_draw_that_comes_with_a_count(key):
    def model(w):
        return dist.Joint({"size": dist.Normal(w[0] + 0.5, TINY), "count": dist.Poisson(1.0)})

    forecast = vn.rollout(
        model, [[1]], lambda w, draw: w.at[0].set(draw["size"]), steps=3, paths=1, key=key
    )
    assert_allclose(forecast["size"].samples.ravel(), [1.5, 2, 2.5], atol=1e-5)


@exhaustive
def test_a_model_with_a_schema_of_numbers_starts_from_a_frame_in_any_order(key):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    schema = vn.data.Schema(frame)
    model = shaken(nn.Regressor(frame, frame["a"], key=key, family=dist.Normal, schema=schema))
    starts = frame[["b", "a"]][:2]
    forecast = vn.rollout(model, starts, lambda x, y: x, steps=1, paths=4000, key=key)
    exact = vn.predict(model, starts)
    assert_allclose((forecast.mean()[:, 0] - exact.mean()) / exact.stddev(), 0, atol=0.06)


def with_x(y, draw, x):
    return draw


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"advance": lambda y, draw: jnp.append(y, draw)}, r"shape of inputs is \(\) going in but"),
        ({"advance": lambda y, draw: (y, draw)}, "structure of inputs"),
        ({"advance": with_x}, r"function of \(inputs, draw\), as there are no xs"),
        ({"xs": np.zeros(3)}, r"function of \(inputs, draw, x\)"),
        ({"advance": with_x, "xs": np.zeros((2, 2))}, r"3 steps. Give it the shape \(2, 3, ...\)"),
        ({"advance": with_x, "xs": np.zeros((3, 4))}, r"asarray\(xs\)\[None\]"),
        ({"advance": with_x, "xs": [0, np.nan, 0]}, "xs holds NaN"),
        ({"starts": [0.0, np.nan]}, "starts holds NaN"),
        ({"starts": 0.0}, "starts is a single number"),
        ({"model": lambda y: y}, "End it with nn.Head"),
        ({"model": "run"}, "Pass run.model"),
        ({"model": nn.Recurrent(the_draw, 0.0)}, r"\(rows, time, features\)"),
        ({"model": nn.Recurrent(the_draw, 0.0, reverse=True)}, "reads the future"),
        ({"record": lambda y, draw: dist.Normal(draw)}, "record must return arrays"),
        ({"paths": 0}, "paths must be at least 1"),
    ],
)
def test_bad_input_gets_its_cause_and_fix(changes, message, key):
    usual = {"model": Walk(0.0), "starts": [0.0, 1.0], "advance": the_draw, "paths": 2}
    with pytest.raises((TypeError, ValueError), match=message):
        vn.rollout(**usual | changes, steps=3, key=key)
