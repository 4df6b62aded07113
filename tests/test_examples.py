import contextlib
import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.image
import numpy as np
import pytest
from scipy import linalg, optimize, stats

import vernal as vn
from tests.support import child_environment, compilations

matplotlib.use("agg")

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def is_drawn(name):
    return matplotlib.image.imread(f"{name}.png").std() > 0


def test_the_demo_prints_sound_scores_and_saves_its_plot(capsys):
    example("deep_ensemble")["main"](steps=300)
    printed = capsys.readouterr().out
    rows = re.findall(r"^(\w+).* ([\d.]+) +([\d.]+) +(\d+)%$", printed, re.MULTILINE)
    table = {name: tuple(map(float, numbers)) for name, *numbers in rows}
    assert list(table) == ["ensemble", "single", "linear"]
    # The targets have a standard deviation of 7.8, which alone would give an NLL of 3.47.
    for nll, rmse, _ in table.values():
        assert 2 < nll < 2.8
        assert 2 < rmse < 3.6
    assert all(82 <= table[name][2] <= 98 for name in ("ensemble", "linear"))
    # It is the mixture that is calibrated. A member lacks the spread between the members.
    assert table["single"][2] < table["ensemble"][2]
    assert table["ensemble"][:2] < table["single"][:2]
    assert table["ensemble"][1] < 0.8 * table["linear"][1]
    assert is_drawn(re.search(r"Saved (\S+)\.png", printed)[1])


def test_the_linear_baseline_is_the_textbook_prediction():
    x, y = np.random.default_rng(0).normal(size=(2, 12))
    line, at = stats.linregress(x, y), 3.0
    spread = np.sum((x - x.mean()) ** 2)
    noise = line.stderr**2 * spread
    scale = np.sqrt(noise * (1 + 1 / 12 + (at - x.mean()) ** 2 / spread))
    d = example("deep_ensemble")["least_squares"](x, y, np.array([at]))
    expected = [10, line.intercept + line.slope * at, scale]
    np.testing.assert_allclose(np.ravel([d.df, d.loc, d.scale]), expected, rtol=1e-5)


@pytest.mark.exhaustive
def test_the_own_loop_reaches_the_noise_and_threads_the_statistics():
    model, rmse = example("own_loop")["main"](steps=300)
    assert 0.28 < rmse < 0.36
    assert model.norm.count == 300
    expected = model.linear(np.full(2, 5.0))  # The inputs have this mean.
    np.testing.assert_allclose(model.norm.running_mean, expected, atol=0.5)


@pytest.mark.exhaustive
def test_disagreement_flags_the_unseen_digit():
    accuracy, auc = example("unseen_digit")["main"](steps=300)
    assert accuracy > 0.96
    assert auc > 0.85
    assert is_drawn("unseen_digit")


@pytest.mark.exhaustive
def test_the_mixtures_find_all_three_causes():
    names = example("mixture_density")
    brackets = [(0.0, 0.35), (0.35, 0.65), (0.65, 1.0)]
    roots = [optimize.brentq(lambda x: names["effect_of"](x) - 0.5, *ends) for ends in brackets]
    np.testing.assert_allclose(names["main"](steps=400), roots, atol=0.03)
    assert is_drawn("mixture_density")


@pytest.mark.exhaustive
def test_the_forecaster_comes_close_to_the_true_rates():
    average, forecaster, true = example("count_forecast")["main"](steps=300).values()
    assert true < forecaster < true + 0.2 < average - 1
    assert is_drawn("count_forecast")


@pytest.mark.exhaustive
def test_the_topic_model_finds_every_topic():
    distances = example("topic_model")["main"](steps=1000)
    assert distances.shape == (4,)
    assert distances.max() < 0.12
    assert is_drawn("topic_model")


@pytest.mark.exhaustive
def test_nuts_recovers_the_hidden_markov_model():
    names = example("hmm_nuts")
    posterior = names["main"](length=200, draws=200)
    for name, true in names["TRUE"].items():
        mean, spread = posterior[name].mean(0), posterior[name].std(0)
        assert np.all(abs(mean - true) < 3 * spread), name
        assert np.all(spread < 0.2), name


@pytest.mark.exhaustive
def test_a_head_recovers_the_parameters_of_an_own_family():
    prediction = example("own_family")["main"](steps=1500)
    np.testing.assert_allclose(prediction.a, np.logaddexp(0, [1, 3, 5]), rtol=0.15)
    np.testing.assert_allclose(prediction.b, 2, rtol=0.15)


@pytest.mark.exhaustive
def test_the_sweep_finds_a_rate_between_too_slow_and_too_fast():
    losses = example("learning_rate_sweep")["main"](steps=400)
    assert np.nanmin(losses) == pytest.approx(stats.norm(0, 0.1).entropy(), abs=0.3)
    assert not np.any(losses[[0, -1]] < 0.5)
    assert is_drawn("learning_rate_sweep")


def test_rounds_of_bayesian_optimization_after_the_first_compile_nothing():
    main = example("bayesian_optimization")["main"]
    main(rounds=1, steps=20)
    with compilations() as seen:
        main(rounds=3, steps=20)
    assert seen == []


@pytest.mark.exhaustive
def test_bayesian_optimization_comes_close_to_the_least_value():
    # Only 0.4% of the square is this low, so 48 random trials would miss it five times in six.
    assert example("bayesian_optimization")["main"]().min() < 0.6


@pytest.mark.exhaustive
def test_two_processes_each_end_with_the_same_trained_ensemble():
    command = [sys.executable, "-c", "import two_processes; two_processes.main(steps=200)"]
    options = {"env": child_environment(), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=EXAMPLES, start_new_session=True, **options) as process:
        try:
            printed, _ = process.communicate(timeout=400)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    first, second = re.findall(r"all 4 members, with a test RMSE of (\d\.\d+)", printed)
    assert process.returncode == 0
    assert first == second
    assert float(first) < 0.35  # The noise is 0.2, and the targets spread by 1.


@pytest.mark.exhaustive
def test_the_vae_beats_independent_pixels_and_is_chosen_by_its_plain_bound():
    run, bound, baseline = example("vae")["main"](steps=600)
    history = run.history
    assert bound < baseline - 3
    weights = np.minimum(np.arange(600) / 200, 1)
    terms = history["reconstruction"] + weights * history["kl"]
    np.testing.assert_allclose(history["loss"], terms, rtol=1e-5)
    terms = history["validation_reconstruction"] + history["validation_kl"]
    np.testing.assert_allclose(history["validation_loss"], terms, rtol=1e-5)
    assert history["best_step"] > 200
    assert history["validation_kl"][-1] > 2  # The latent is in use.
    assert is_drawn("vae")


@pytest.mark.exhaustive
def test_the_actor_finds_the_policy_of_the_riccati_equation():
    names = example("actor_critic")
    agent, gain = names["main"](steps=1500)
    root = np.sqrt(0.9)
    cost = linalg.solve_discrete_are([[root]], [[0.5 * root]], [[1.0]], [[0.5]]).item()
    best = 0.9 * cost * 0.5 / (0.5 + 0.9 * cost * 0.25)
    assert names["best_gain"]() == pytest.approx(best)
    assert gain == pytest.approx(best, rel=0.05)
    pairs = (np.linspace(-1, 1, 5), np.zeros(5))
    critics, targets = (vn.predict(own, pairs) for own in (agent.critics, agent.targets))
    np.testing.assert_allclose(targets, critics, atol=0.02)


@pytest.mark.exhaustive
def test_the_posterior_of_an_epidemic_is_narrow_right_and_calibrated():
    namespace = example("simulation_based_inference")
    draws, coverage = namespace["main"](steps=500, members=2)
    prior_spread = (namespace["HIGH"] - namespace["LOW"]) / np.sqrt(12)
    assert (draws.std(0) < 0.6 * prior_spread).all()
    assert (abs(draws.mean(0) - namespace["TRUTH"]) < 3 * draws.std(0)).all()
    assert (abs(coverage - 0.9) < 0.07).all()
    assert is_drawn("simulation_based_inference")


@pytest.mark.exhaustive
def test_whole_paths_cover_a_total_and_hours_drawn_apart_do_not():
    hour, total, apart = example("rollout_forecast")["main"](steps=500).values()
    assert 0.84 < hour < 0.96
    assert 0.8 < total < 0.97
    assert apart < 0.4
    assert is_drawn("rollout_forecast")


@pytest.mark.exhaustive
def test_the_posterior_widens_in_the_gap_and_not_at_the_data():
    ensemble, (near, far) = example("posterior_gap")["main"](steps=1000).values()
    assert near == pytest.approx(2 * stats.norm.ppf(0.95, 0, 0.1), rel=0.25)
    assert far > max(3 * near, 1.5 * ensemble[1])
    assert is_drawn("posterior_gap")
