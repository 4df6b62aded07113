import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import (
    check_do_not_raise_errors_in_init_or_set_params,
    check_estimator,
)

import vernal as vn
from tests.support import compilations
from tests.tables import mixed_table
from vernal.estimators import EnsembleClassifier, EnsembleRegressor, crps_scorer, nll_scorer

FRAME, Y = mixed_table(300)
LABELS = np.where(np.median(Y) < Y, "høy", "lav")
SMALL = {"members": 2, "width": 8, "depth": 1, "steps": 50, "random_state": 0}


@pytest.fixture(scope="module")
def regressor():
    return EnsembleRegressor(**SMALL, components=2).fit(FRAME, Y)


@pytest.fixture(scope="module")
def classifier():
    return EnsembleClassifier(**SMALL).fit(FRAME, LABELS)


def normals_of(regressor):
    mixtures = regressor.predict_distribution(FRAME).components
    shares = special.softmax(np.asarray(mixtures.mixing.logits, float), -1) / 2
    return shares, stats.norm(
        *map(np.asarray, (mixtures.components.loc, mixtures.components.scale))
    )


def test_means_quantiles_and_intervals_are_those_of_the_mixture(regressor):
    shares, normals = normals_of(regressor)
    assert_allclose(regressor.predict(FRAME), (shares * normals.mean()).sum((1, 2)), atol=1e-5)
    quantiles = regressor.predict_quantiles(FRAME, [0.1, 0.9])
    for level, ends in zip([0.1, 0.9], quantiles.T, strict=True):
        assert_allclose((shares * normals.cdf(ends[:, None, None])).sum((1, 2)), level, atol=1e-5)
    assert_allclose(regressor.predict_interval(FRAME, 0.8), quantiles.T, atol=1e-5)
    assert_array_equal(regressor.predict_quantiles(FRAME, 0.1), quantiles[:, 0])


def test_the_scorers_are_greater_for_better_predictions(regressor, classifier):
    shares, normals = normals_of(regressor)
    densities = (shares * normals.pdf(Y[:, None, None])).sum((1, 2))
    pipeline = make_pipeline(FunctionTransformer(lambda table: table[FRAME.columns]), regressor)
    assert_allclose(nll_scorer(pipeline, FRAME, Y), np.log(densities).mean(), rtol=1e-5)
    assert crps_scorer(regressor, FRAME, Y + 5) < crps_scorer(regressor, FRAME, Y) < 0
    chances = classifier.predict_proba(FRAME)[np.arange(300), (LABELS == "lav") * 1]
    assert_allclose(nll_scorer(classifier, FRAME, LABELS), np.log(chances).mean(), rtol=1e-5)


def test_a_classifier_answers_in_its_labels(classifier):
    assert classifier.classes_.tolist() == ["høy", "lav"]
    assert classifier.score(FRAME, LABELS) > 0.75


@pytest.mark.parametrize("library", [pl.from_pandas, pa.Table.from_pandas])
def test_another_library_and_order_give_the_same_predictions(regressor, library):
    untidy = library(FRAME[FRAME.columns[::-1]].assign(extra="x"))
    assert_array_equal(regressor.predict(untidy), regressor.predict(FRAME))
    assert regressor.feature_names_in_.tolist() == list(FRAME)


def test_a_seed_repeats_a_fit_and_a_weight_of_0_drops_a_row(regressor):
    extra = pd.concat([FRAME, FRAME[:5].assign(city="Bergen")])
    weights = np.append(np.ones(300), np.zeros(5))
    again = clone(regressor).fit(extra, np.append(Y, [np.nan] * 5), weights)
    assert again.schema_ == regressor.schema_
    assert_allclose(again.predict(FRAME), regressor.predict(FRAME), atol=1e-3)


def test_a_frame_of_one_target_is_that_target(regressor):
    again = clone(regressor).fit(FRAME, y := pd.DataFrame({"price": Y}))
    assert_array_equal(again.predict(FRAME), regressor.predict(FRAME), strict=True)
    assert nll_scorer(again, FRAME, y) == nll_scorer(regressor, FRAME, Y)


def test_a_fit_on_other_values_compiles_nothing(regressor):
    other = FRAME.assign(age=2 * FRAME["age"], city=FRAME["city"].str.upper())
    with compilations() as names:
        again = clone(regressor).fit(other, Y + 1)
    assert names == []
    assert_allclose(again.predict(other), regressor.predict(FRAME) + 1, atol=0.01)


def test_an_estimator_survives_a_pickle_and_a_file(regressor, classifier, tmp_path):
    for fitted in (regressor, classifier):
        vn.save(path := tmp_path / "model", fitted)
        for copy in (pickle.loads(pickle.dumps(fitted)), vn.load(path), vn.load(path, fitted)):
            assert copy.get_params() == fitted.get_params()
            assert_array_equal(copy.predict(FRAME), fitted.predict(FRAME), strict=True)


@pytest.mark.exhaustive
def test_a_file_loads_in_a_process_that_never_saw_the_data(regressor, tmp_path):
    vn.save(tmp_path / "model", regressor)
    FRAME[:3].to_parquet(tmp_path / "rows")
    code = (
        "import polars, vernal; print(*vernal.load('model').predict(polars.read_parquet('rows')))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert_allclose([*map(float, printed.split())], regressor.predict(FRAME[:3]), rtol=1e-5)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: clone(m).fit(FRAME, np.append(Y[1:], np.nan)), "NaN .* row 299"),
        (lambda m: clone(m).fit(FRAME, Y[1:]), "300 rows but y has 299"),
        (lambda m: clone(m).fit(FRAME, Y, -np.ones(300)), "negative weight"),
        (lambda m: m.predict(FRAME.iloc[0]), r"iloc\[\[0\]\]"),
        (lambda m: m.predict_interval(FRAME, 90), "For 90%, pass 0.9"),
        (lambda m: m.predict_quantiles(FRAME, [5, 95]), "from 0 to 1"),
        (lambda _: EnsembleClassifier().fit(FRAME, [*LABELS[1:], np.nan]), "missing .* row 299"),
    ],
)
def test_bad_input_is_refused_with_its_cause(regressor, use, message):
    with pytest.raises(ValueError, match=message):
        use(regressor)


def test_rows_from_json_get_a_message_that_says_how_to_convert_them(regressor):
    for from_json in (FRAME.iloc[0].to_dict(), FRAME.to_dict("records")):
        with pytest.raises(TypeError, match=r"dict.*pandas\.DataFrame"):
            regressor.predict(from_json)


def test_the_history_can_be_plotted(regressor):
    training, validation, *_ = vn.plot.training_curves(regressor.history_, ax=Figure().gca()).lines
    assert_array_equal(
        training.get_xydata().T, [np.arange(1, 51), regressor.history_["loss"][:, 0]]
    )
    assert validation.get_xdata().tolist() == [25, 50]


def test_targets_that_are_nearly_all_0_call_for_a_family(regressor):
    with pytest.warns(UserWarning, match="95% of the targets are 0.*Poisson"):
        clone(regressor).fit(FRAME, 1.0 * (np.arange(300) < 15))


@pytest.mark.exhaustive
def test_with_an_exposure_the_predictions_sum_to_the_targets():
    years, noise = np.repeat([0.1, 2.0], 200), np.random.default_rng(0).normal(1, 0.3, 400)
    frame, y = pd.DataFrame({"x": np.arange(400) % 2, "years": years}), np.sqrt(years) * noise
    model = EnsembleRegressor(**SMALL | {"steps": 300}, exposure="years").fit(frame, y)
    assert_allclose(model.predict(frame).sum(), y.sum(), rtol=0.1)


def test_labels_may_be_any_objects_that_sort(classifier):
    again = clone(classifier).fit(FRAME, labels := pd.qcut(-Y, 2))
    assert again.classes_.tolist() == labels.categories.tolist()
    assert_array_equal(again.predict_proba(FRAME), classifier.predict_proba(FRAME))


def test_encoded_rows_can_be_predicted(regressor):
    assert_array_equal(regressor.predict(regressor.schema_.encode(FRAME)), regressor.predict(FRAME))


def test_an_unfitted_estimator_says_so():
    with pytest.raises(NotFittedError):
        EnsembleRegressor().predict(FRAME)


def test_there_is_a_progress_bar_only_on_request(regressor, capsys):
    for progress in (False, True):
        clone(regressor).set_params(progress=progress).fit(FRAME, Y)
        assert bool(capsys.readouterr().err) == progress


@pytest.mark.exhaustive
def test_a_search_over_a_pipeline_prefers_training_to_none(regressor):
    pipeline = make_pipeline(FunctionTransformer(), clone(regressor))
    grid = {"ensembleregressor__steps": [1, 200]}
    search = GridSearchCV(pipeline, grid, scoring=crps_scorer, cv=2, error_score="raise")
    assert search.fit(FRAME, Y).best_params_ == {"ensembleregressor__steps": 200}
    assert nll_scorer(search, FRAME, Y) > nll_scorer(regressor, FRAME, Y)


@pytest.mark.exhaustive
def test_censored_targets_can_be_cross_validated():
    y = vn.data.Between(np.minimum(Y, 4), np.where(Y > 4, np.inf, Y))
    model = EnsembleRegressor(**SMALL, family=vn.distributions.Normal)
    assert np.isfinite(cross_val_score(model, FRAME, y, scoring=nll_scorer, cv=2)).all()


EXPECTED_FAILURES = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data"],
    "Batches and held-out rows are drawn by row, so a weight equals repeats only on average.",
)
IS_TYPE_CHECKED = os.environ["VERNAL_TYPECHECK"] == "1"
if IS_TYPE_CHECKED:
    EXPECTED_FAILURES["check_do_not_raise_errors_in_init_or_set_params"] = "The next test runs it."


@pytest.mark.skipif(IS_TYPE_CHECKED, reason="The run-time checks refuse its made-up arguments.")
@pytest.mark.parametrize("kind", [EnsembleRegressor, EnsembleClassifier])
def test_parameters_are_checked_only_in_fit(kind):
    check_do_not_raise_errors_in_init_or_set_params(kind.__name__, kind())
    with pytest.raises(ValueError, match="members"):
        kind(members=-1).fit(FRAME, Y > 3)


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [EnsembleRegressor, EnsembleClassifier])
def test_the_checks_of_scikit_learn_pass(kind):
    options = {"members": 2, "width": 16, "depth": 1, "steps": 100}
    results = check_estimator(
        kind(**options), expected_failed_checks=EXPECTED_FAILURES, on_fail=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40
