import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.support import Net, assert_trees_equal, compilations, regression_data
from vernal import distributions as dist
from vernal import metrics, nn
from vernal.data import Windows
from vernal.posterior.density import Density

exhaustive = pytest.mark.exhaustive
KEY, NOISE = jax.random.key(0), 0.5


class Linear(vn.Module):
    weight: jax.Array = vn.field(converter=lambda x: jnp.asarray(x, jnp.float32))

    def __call__(self, x):
        return dist.Normal(x @ self.weight, NOISE)


def linear_data(units=1.0):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(50, 3)) + rng.normal(size=(50, 1))) * units
    return x, x @ [1.0, -2.0, 0.5] + rng.normal(0, NOISE, 50), rng.integers(0, 3, 50)


def exact(x, y, counts, scale):
    precision = (x.T * counts) @ x / NOISE**2 + np.eye(3) / scale**2
    return np.linalg.solve(precision, x.T @ (counts * y) / NOISE**2), np.linalg.inv(precision)


def members(*weights):
    return vn.Ensemble.from_members(list(map(Linear, weights)))


def sampled(model, data, **options):
    usual = {"key": KEY, "samples": 2000, "diagnostics": True, "progress": False}
    return vn.sample_posterior(model, data, **usual | options)


def assert_matches(posterior, mean, covariance):
    white = np.linalg.solve(np.linalg.cholesky(covariance), (posterior.members.weight - mean).T)
    assert_allclose(white.mean(1), 0, atol=0.12)
    assert_allclose(np.cov(white), np.eye(3), atol=0.15)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("units", "scale", "options"),
    [
        (1.0, 0.3, {}),
        (np.array([1e3, 1, 1e-2]), 100.0, {}),
        (1.0, 0.3, {"batch_size": 16, "steps": 40_000}),
        (np.array([1e3, 1, 1e-2]), 100.0, {"batch_size": 16, "steps": 40_000}),
    ],
)
def test_a_weighted_linear_regression_has_its_closed_form_posterior(units, scale, options):
    data = linear_data(units)
    mean, covariance = exact(*data, scale)
    starts = mean + np.outer([-4, -1, 1, 4], np.sqrt(np.diag(covariance)))
    posterior, found = sampled(members(*starts), data, prior=dist.Normal(0.0, scale), **options)
    assert_matches(posterior, mean, covariance)
    assert_array_equal(found.chains, np.repeat(range(4), 500))
    assert np.nanmax(found.rhat) < 1.03
    assert 500 < np.nanmedian(found.ess) < 3000
    assert "R-hat 1.00 between chains" in str(found)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("wild", [np.nan, 1e30, 1e12, 1e6])
def test_a_chain_that_diverges_is_dropped_and_the_others_make_up_for_it(wild):
    data = linear_data()
    mean, covariance = exact(*data, 0.3)
    with pytest.warns(UserWarning, match=r"members \[1\] diverged .* the other 3"):
        posterior, found = sampled(
            members(mean, [wild] * 3, mean, mean), data, prior=dist.Normal(0.0, 0.3)
        )
    assert (len(posterior), set(found.chains), [*found.dropped]) == (2000, {0, 2, 3}, [1])
    assert_matches(posterior, mean, covariance)


@exhaustive
def test_steps_too_large_for_every_chain_are_an_error():
    with pytest.raises(FloatingPointError, match=r"Every chain diverged.*smaller step_size"):
        sampled(members(*np.zeros((4, 3))), linear_data(), batch_size=16, step_size=50.0)


@exhaustive
def test_a_prior_may_be_a_function_and_a_changed_one_compiles_nothing():
    def run(scales):
        prior = lambda params: -((params.weight / scales) ** 2).sum() / 2  # noqa: E731
        return sampled(model, data, prior=prior)[0]

    model, data = members(*np.zeros((4, 3))), linear_data()
    run(np.ones(3, np.float32))
    with compilations() as seen:
        posterior = run(scales := np.array([0.1, 1, 10], np.float32))
    assert seen == []
    assert_matches(posterior, *exact(*data, scales))


class Rate(vn.Module):
    rate: jax.Array

    def __call__(self):
        return dist.Poisson(self.rate)


@exhaustive
def test_one_positive_parameter_of_one_model_has_its_conjugate_posterior():
    posterior, _ = sampled(Rate(jnp.ones(())), np.array([0, 1, 0]), prior=dist.Gamma(1.5, 2.0))
    assert stats.kstest(posterior.members.rate, stats.gamma(2.5, scale=1 / 5).cdf).statistic < 0.04


class Squared(vn.Module):
    root: jax.Array

    def __call__(self, x):
        return dist.Normal(self.root**2 + 0.02 * self.root * x, 0.1)


@exhaustive
def test_chains_are_compared_by_their_predictions_and_not_their_weights():
    model = vn.Ensemble.from_members([Squared(jnp.array(sign)) for sign in (-2.0, 2.0)])
    y = np.random.default_rng(0).normal(4, 0.1, 40)
    posterior, alike = sampled(model, (np.zeros(40), y))
    assert_array_equal(np.sign(posterior.members.root), 2 * alike.chains - 1)
    assert alike.rhat.max() < 1.02
    # Opposite inputs let the two modes predict differently, while each chain stays in its own.
    _, apart = sampled(model, (np.resize([-1.0, 1.0], 40), y))
    assert np.median(apart.rhat) > 1.3 > 1.02 > apart.chain_rhat.max()


@exhaustive
def test_draws_of_a_network_keep_its_state_and_serve_as_any_ensemble(tmp_path, capsys):
    x, y = regression_data(60)
    frame = pd.DataFrame(x, columns=[*"abc"])
    ensemble = vn.Ensemble(lambda k: Net(key=k), 2, key=KEY)
    ensemble = vn.fit(ensemble, (x, y), key=KEY, steps=300, progress=False).model
    posterior = vn.sample_posterior(ensemble, (frame, y), key=KEY, samples=6)
    assert "R-hat" in capsys.readouterr().err
    assert_trees_equal(vn.partition(posterior)[1:], vn.partition(ensemble[[0, 0, 0, 1, 1, 1]])[1:])
    assert len(np.unique(posterior.members.linear.weight[:, 0, 0])) == 6
    assert metrics.rmse(vn.predict(posterior, frame), y) < 0.15
    with pytest.raises(ValueError, match="columns"):
        vn.predict(posterior, frame[[*"cba"]])
    vn.save(tmp_path / "posterior", posterior)
    assert_trees_equal(vn.load(tmp_path / "posterior", classes=[Net]), posterior)
    forecast = vn.rollout(posterior, x[:1], lambda x, y: x, steps=1, paths=600, key=KEY)
    assert_allclose(forecast.mean()[0], vn.predict(posterior, x[:1]).mean(), atol=0.03)


@exhaustive
@pytest.mark.parametrize("sequence", [False, True])
def test_windows_count_each_target_once(sequence):
    series = np.random.default_rng(0).normal(size=(53, 3))
    if sequence:
        windows, (x, y) = Windows(series, 3, target=0, sequence=True), (series[2:-1], series[3:, 0])
    else:
        x, y = (windows := Windows(series[:, 0], 3))[:]
    posterior, _ = sampled(members(*np.zeros((4, 3))), windows, batch_size=16)
    assert_matches(posterior, *exact(x, y, np.ones(50), 1.0))


@exhaustive
def test_weights_of_coordinates_count_each_coordinate_that_many_times():
    model = nn.Learnable(dist.Normal(np.zeros(2), 1.0).to_event(1))
    y, weights = np.array([[1.0, np.nan], [2.0, 3.0]]), np.array([[2.0, 0.0], [1.0, 3.0]])
    density = Density(model, None)
    found = eqx.filter_jit(density.log_likelihoods)(density.origin(), (None, y, weights))
    assert_allclose(found, np.nansum(weights * stats.norm.logpdf(y), 1), rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"prior": dist.Uniform(-1.0, 1.0)},
            "zero or undefined density.* member 1.*Give a prior whose support",
        ),
        (
            {"prior": lambda params: jnp.log(1 - params.weight[0])},
            "zero or undefined density.* member 1",
        ),
        ({"prior": lambda params: -(params.weight**2)}, "must return one number"),
        ({"prior": dist.Normal(np.zeros(3), 1.0)}, "pass a function"),
        ({"prior": dist.Poisson(1.0)}, "continuous distribution"),
        ({"prior": 1.0}, r"pass dist.Normal\(0.0, s\)"),
        ({"data": [linear_data()]}, "needs all its data"),
        ({"data": (np.ones((2, 3)), [1.0, np.nan])}, "NaN"),
        ({"model": "run"}, "Pass run.model"),
        ({"step_size": 0.1}, "Drop step_size"),
        ({"samples": 0}, "samples must be at least 1"),
    ],
)
def test_bad_input_gets_its_cause_and_fix(changes, message):
    usual = {"model": members([0, 0, 0], [2, 0, 0]), "data": linear_data()}
    with pytest.raises((TypeError, ValueError), match=message):
        sampled(**usual | changes)


def test_a_missing_blackjax_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "blackjax", None)
    with pytest.raises(ImportError, match=r"pip install 'vernal\[posterior\]'"):
        sampled(Linear(np.zeros(3)), linear_data())


@exhaustive
def test_chains_that_start_thousands_of_deviations_away_arrive():
    data = linear_data(units=100.0)
    posterior, _ = sampled(members(*np.zeros((4, 3))), data, prior=dist.Normal(0.0, 0.3))
    assert_matches(posterior, *exact(*data, 0.3))


@exhaustive
def test_chains_that_still_drift_get_a_warning():
    with pytest.warns(UserWarning, match="still drifting.*raise warmup"):
        sampled(members(*np.zeros((4, 3))), linear_data(100.0), batch_size=16, step_size=1e-4)


@exhaustive
@pytest.mark.usefixtures("x64")
def test_float32_members_stay_so_when_float64_is_on():
    data = linear_data()
    posterior, _ = sampled(members(*np.zeros((4, 3))), data)
    assert posterior.members.weight.dtype == np.float32
    assert_matches(posterior, *exact(*data, 1.0))
