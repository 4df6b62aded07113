import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scoringrules
from scipy import optimize, stats
from sklearn import metrics as sk

import vernal as vn
from tests.metrics import predictions as p
from vernal import distributions as dist
from vernal import metrics, nn


def test_the_public_names():
    scores = "nll rmse crps coverage interval_width pit accuracy brier calibration_error evaluate"
    others = "decompose_variance decompose_entropy fit_conformal Conformal fit_temperature"
    more = "apply_temperature energy_score interval_score pinball_loss"
    assert metrics.__all__ == sorted(f"{scores} {others} {more}".split())
    assert vn.plot.__all__ == ["bands", "calibration", "training_curves"]


@pytest.mark.exhaustive
def test_the_scores_of_a_student_mixture_match_scipy():
    def quantile(row, level):
        def excess(x):
            return stats.t.cdf(x, p.DF[row], p.LOC[row], p.SCALE[row]) @ p.WEIGHTS - level

        return optimize.brentq(excess, -50, 50, xtol=1e-7)

    low, high = (np.array([quantile(row, q) for row in range(p.ROWS)]) for q in (0.1, 0.9))
    scores = metrics.evaluate(p.NUMBERS, p.Y, 0.8)
    expected = {
        "nll": -np.log(p.EACH.pdf(p.Y[:, None]) @ p.WEIGHTS).mean(),
        "rmse": sk.root_mean_squared_error(p.Y, p.LOC @ p.WEIGHTS),
        "coverage": np.mean((low <= p.Y) & (high >= p.Y)),
        "interval_width": np.mean(high - low),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=2e-6)
    assert all(type(value) is float for value in scores.values())
    rows = [line.rsplit(None, 1) for line in str(scores).splitlines()]
    names = ["nll", "rmse", "crps", "coverage (80%)", "interval_width (80%)", "calibration_error"]
    assert rows == [[name, f"{v:.4f}"] for name, v in zip(names, scores.values(), strict=True)]
    assert str(pickle.loads(pickle.dumps(scores))) == str(scores)


@pytest.mark.parametrize(
    ("pred", "probs", "y"), [(p.CLASSES, p.PROBS, p.LABELS), (p.COINS, p.CHANCES, p.FLIPS)]
)
def test_the_scores_of_labels_match_scikit_learn(pred, probs, y):
    scores = metrics.evaluate(pred, pd.Series(y))
    assert list(scores) == ["nll", "accuracy", "brier", "calibration_error"]
    guesses = probs.argmax(1) if probs.ndim == 2 else probs > 0.5
    expected = sk.log_loss(y, probs), sk.accuracy_score(y, guesses), sk.brier_score_loss(y, probs)
    assert tuple(scores.values())[:3] == pytest.approx(expected, rel=2e-6)


def test_two_classes_score_the_same_in_either_family():
    pred = dist.Categorical(probs=np.stack([1 - p.CHANCES, p.CHANCES], 1))
    expected = metrics.evaluate(p.COINS, p.FLIPS)
    assert metrics.evaluate(pred, p.FLIPS) == pytest.approx(expected, rel=2e-6)


@pytest.mark.exhaustive
def test_an_ensemble_of_vectors_has_a_joint_nll_and_other_scores_by_coordinate(key):
    def member(key):
        return nn.Head(dist.MultivariateNormal, 3, event_size=2, key=key)

    pred = vn.predict(vn.filter_jit(vn.Ensemble)(member, 3, key=key), p.LOC)
    y, loc, tril = p.LOC[:, :2], *jax.device_get((pred.components.loc, pred.components.scale_tril))
    covariance = tril @ tril.mT
    densities = np.vectorize(stats.multivariate_normal.pdf, signature="(d),(d),(d,d)->()")
    loc_each, scale_each = loc.mT, np.sqrt(np.diagonal(covariance, 0, -2, -1)).mT
    levels = stats.norm.cdf(y[..., None], loc_each, scale_each).mean(-1)
    expected = {
        "nll": -np.log(densities(y[:, None], loc, covariance).mean(1)).mean(),
        "rmse": np.sqrt(np.mean((loc.mean(1) - y) ** 2)),
        "crps": scoringrules.crps_mixnorm(y, loc_each, scale_each).mean(),
        "coverage": np.mean(abs(levels - 0.5) <= 0.45),
    }
    scores = metrics.evaluate(pred, y)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=2e-6)


def test_an_interval_of_counts_includes_its_ends():
    low, high = stats.geom(0.25, loc=-1).interval(0.4)
    y = [low - 1, low, high, high + 1]
    assert metrics.coverage(dist.Geometric(probs=0.25), y, 0.4) == 0.5


def test_under_jit_and_vmap_evaluate_gives_a_column_for_each_member():
    each = vn.filter_vmap(metrics.evaluate, in_axes=(1, None))
    scores = vn.filter_jit(each)(dist.Normal(p.LOC, p.SCALE), p.Y)
    y = p.Y[:, None]
    expected = {
        "nll": -stats.norm.logpdf(y, p.LOC, p.SCALE),
        "crps": scoringrules.crps_normal(y, p.LOC, p.SCALE),
        "coverage": abs(y - p.LOC) <= stats.norm.ppf(0.95) * p.SCALE,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(scores[name], values.mean(0), rtol=2e-6)
    assert str(scores).splitlines()[0].split() == ["nll", *(f"{v:.4f}" for v in scores["nll"])]


def test_evaluate_leaves_out_what_a_family_has_no_formula_for():
    class Bare(dist.Distribution):
        loc: jax.Array = dist.parameter(vn.constraints.real)
        support = vn.constraints.real

        def _log_prob(self, x):
            return -abs(x - self.loc) - np.log(2)

    assert metrics.evaluate(Bare(0.0), [1.0]) == {"nll": pytest.approx(1 + np.log(2))}


def test_rmse_holds_where_squares_overflow_or_underflow():
    sizes = np.array([1e-30, 1, 1e30], np.float32)
    each = jax.jit(jax.vmap(lambda s: metrics.rmse(dist.Normal(0.0, 1.0), s * np.array([1, 7]))))
    np.testing.assert_allclose(each(sizes), 5 * sizes, rtol=1e-6)


def test_what_is_invalid_under_jit_gives_nan_and_never_a_miss():
    @jax.jit
    @jax.vmap
    def scores(chance, label, scale, y):
        labels = metrics.evaluate(dist.Bernoulli(probs=chance), label)
        numbers = metrics.evaluate(dist.Normal(0.0, scale), y)
        return jnp.stack([*labels.values(), *numbers.values()])

    cases = [(0.5, 1, 1, 0), (1.5, 1, -1, 0), (0.5, 2, 1, np.nan)]
    sound, bad_parameters, bad_targets = np.asarray(scores(*np.transpose(cases)))
    assert np.isfinite(sound).all()
    assert np.isnan(bad_parameters).all()
    assert np.isfinite(bad_targets).sum() == 1  # The width, which takes no targets.


TAKE_TARGETS = "nll rmse crps coverage pit calibration_error evaluate fit_conformal"


@pytest.mark.parametrize("name", [*TAKE_TARGETS.split(), "accuracy", "brier", "fit_temperature"])
def test_a_column_of_targets_is_refused(name):
    pred, y = (p.NUMBERS, p.Y) if name in TAKE_TARGETS else (p.CLASSES, p.LABELS)
    for score in (getattr(metrics, name), jax.jit(getattr(metrics, name))):
        with pytest.raises(ValueError, match=r"broadcast to \(60, 60\).*y\[:, 0\]"):
            score(pred, y[:, None])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((p.NUMBERS, p.Y[:1]), ValueError, "one for each row"),
        ((p.NUMBERS, 1.0), ValueError, r"shape \(60,\)"),
        ((p.NUMBERS.components, p.Y), ValueError, r"shape \(60, 3\)"),
        ((dist.Normal(p.LOC[:, :1], 1.0), p.Y), ValueError, r"y\[:, None\]"),
        ((dist.Normal(0.0, 1.0), p.Y[:, None]), ValueError, r"y\[:, 0\]"),
        ((dist.Normal(0.0, 1.0), [0, np.nan]), ValueError, "NaN .* in row 1"),
        ((dist.Normal(0.0, 1.0), []), ValueError, "no rows"),
        ((p.CLASSES, np.eye(4)[p.LABELS]), ValueError, "not one-hot"),
        ((p.CLASSES, p.LABELS + 1), ValueError, "labels are 0 to 3"),
        ((p.COINS, 2 * p.FLIPS - 1), ValueError, "holds -1"),
        ((p.NUMBERS, p.Y, 90), ValueError, "pass 0.9"),
        ((p.NUMBERS, p.Y, p.Y), ValueError, "one number"),
        ((p.Y, p.NUMBERS), TypeError, "distribution first"),
        ((p.NUMBERS, p.NUMBERS), TypeError, "not a Mixture"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        metrics.evaluate(*arguments)


@pytest.mark.parametrize("score", [metrics.accuracy, metrics.brier, metrics.fit_temperature])
def test_scores_of_labels_refuse_numbers(score):
    with pytest.raises(TypeError, match="is a Mixture of StudentT"):
        score(p.NUMBERS, p.Y)


def test_targets_whose_variation_float32_rounds_away_get_a_warning():
    with pytest.warns(UserWarning, match="y varies too little"):
        metrics.rmse(dist.Normal(1.7e9, 10.0), 1.7e9 + np.arange(10.0))


def test_a_frozen_scipy_style_distribution_is_told_its_way_in():
    with pytest.raises(TypeError, match=r"norm\(.*\)\.distribution"):
        metrics.nll(vn.stats.norm(0.0, 1.0), [0.0])


def test_a_family_may_have_an_attribute_named_distribution():
    class Wrapper(dist.Normal):
        @property
        def distribution(self):
            return dist.Normal(self.loc, self.scale)

    assert metrics.rmse(Wrapper(0.0, 1.0), [2.0]) == 2


def test_each_of_several_targets_is_scored_in_its_own_units_on_request():
    units, weights = np.array([1e-3, 1, 10, 1e3]), np.arange(20) % 3
    y = np.sin(np.arange(80.0)).reshape(20, 4) * units
    pred = dist.MultivariateNormal(np.zeros(4), scale_tril=np.diag(units))
    scores = metrics.evaluate(pred, y, weights=weights, per_target=True)
    expected = {"rmse": np.average(y**2, 0, weights) ** 0.5, "interval_width": 3.28971 * units}
    expected["nll"] = -np.average(stats.norm.logpdf(y, 0, units), 0, weights)
    for name, values in expected.items():
        np.testing.assert_allclose(scores[name], values, rtol=1e-4)
    with pytest.raises(ValueError, match="single target"):
        metrics.evaluate(dist.Normal(), y[:, 0], per_target=True)


def test_the_nll_of_draws_warns_only_if_it_is_infinite():
    draws = dist.Empirical([1.0, 2.0, 2.0, 3.0])
    assert metrics.nll(draws, [2.0]) == pytest.approx(np.log(2))
    assert metrics.nll(draws, [2.0, 2.5], weights=[1, 0]) == pytest.approx(np.log(2))
    with pytest.warns(UserWarning, match="Empirical.*metrics.crps"):
        assert metrics.nll(draws, [2.0, 2.5]) == np.inf
    assert jax.jit(metrics.nll)(draws, jnp.array([2.5])) == np.inf
