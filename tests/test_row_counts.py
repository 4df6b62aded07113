"""Outside a trace a new number of rows compiles nothing, and the padding never shows."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import vernal as vn
from tests.support import compilations, regression_data
from vernal import distributions as dist
from vernal import metrics, nn
from vernal.core import chunks
from vernal.ensemble import batching

RNG = np.random.default_rng(0)
LOC = RNG.normal(size=(700, 2)).astype(np.float32)
X, Y = regression_data(700)


def mixture(rows):
    return dist.Mixture(dist.Categorical(probs=[1.0, 3.0]), dist.Normal(LOC[:rows], 0.5))


def mixture_cdf(x):
    return stats.norm.cdf(np.asarray(x)[..., None], LOC[: np.shape(x)[-1]], 0.5) @ [0.25, 0.75]


def planned_bytes(function, *shapes):
    arguments = (jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)
    return jax.jit(function).lower(*arguments).compile().memory_analysis().temp_size_in_bytes


def test_a_regression_is_assessed_on_new_numbers_of_rows_without_compiling(key):
    ensemble = vn.Ensemble(lambda k: nn.Head(dist.Normal, 3, key=k), 2, key=key)

    def assess(rows):
        pred = vn.predict(ensemble, X[:rows], key)
        conformal = metrics.fit_conformal(pred, Y[:rows])
        return metrics.evaluate(pred, Y[:rows]), conformal.interval(pred), pred.stddev()

    assess(20)
    with compilations() as seen:
        for rows in (17, 255, 256, 257, 700):
            assess(rows)
    assert seen == []


def test_a_classifier_is_assessed_on_new_numbers_of_rows_without_compiling():
    labels = (LOC[:, 1] - LOC[:, 0] + RNG.logistic(size=700) > 0).astype(int)

    def assess(rows):
        pred = dist.Categorical(logits=LOC[:rows])
        temperature = metrics.fit_temperature(pred, labels[:rows])
        return float(temperature), metrics.apply_temperature(pred, temperature)

    assess(40)
    with compilations() as seen:
        temperature, tempered = assess(301)
    assert seen == []
    # At the best temperature, the likelihood has no slope.
    gaps = (LOC[:301, 1] - LOC[:301, 0]).astype(float)
    probs = special.expit(gaps / temperature)
    assert abs(np.mean((labels[:301] - probs) * gaps)) < 1e-6
    assert_allclose(tempered.probs[:, 1], probs, rtol=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 16, 17, 256, 257, 700])
def test_each_row_gets_its_own_result(rows):
    d, y = mixture(rows), Y[:rows]
    assert_allclose(d.cdf(y), mixture_cdf(y), rtol=1e-5, atol=1e-7)
    assert_allclose(mixture_cdf(d.icdf(0.3)), np.full(rows, 0.3), rtol=1e-5)
    assert_allclose(d.mean(), LOC[:rows] @ [0.25, 0.75], atol=1e-6)


def test_the_longest_axis_is_cut_wherever_it_lies():
    levels = np.float32([[0.1], [0.5], [0.9]])
    assert_allclose(mixture_cdf(mixture(300).icdf(levels)), np.tile(levels, 300), rtol=1e-5)
    points = Y[:300, None]
    assert_allclose(mixture(3).cdf(points), mixture_cdf(np.tile(points, 3)), rtol=1e-5, atol=1e-7)


def test_an_error_shows_the_true_shapes():
    with pytest.raises(ValueError, match=r"\(30,\).*\(20,\)"):
        mixture(20).cdf(jnp.zeros(30))
    with pytest.raises(ValueError, match=r"\(20, 3\).*\(2,\)"):
        dist.Normal(LOC[:20], 1.0).to_event(1).log_prob(jnp.zeros((20, 3)))


def test_padding_makes_no_nan():
    with jax.debug_nans(True):
        assert_allclose(vn.predict(lambda x: x / x, np.full(5, 2.0)), np.ones(5))


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
@pytest.mark.parametrize("rows", [5, 300])
def test_row_i_takes_the_ith_split_of_the_key(make_key, rows):
    def noise(x, *, key):
        return jax.random.bits(key)

    expected = jax.vmap(jax.random.bits)(jax.random.split(make_key(3), rows))
    assert_array_equal(vn.predict(noise, X[:rows], make_key(3)), expected)


def test_a_model_that_reads_its_batch_sees_it_whole_and_unpadded(monkeypatch):
    def centred(x):
        try:
            return x - jax.lax.pmean(x * jnp.ones(2**12), vn.BATCH_AXIS).mean()
        except NameError:
            return x

    monkeypatch.setattr(chunks, "_LARGEST_BYTES", 2**15)
    assert_allclose(vn.predict(centred, Y[:5]), Y[:5] - Y[:5].mean(), atol=1e-6)


@pytest.mark.parametrize("is_pure", [False, True])
def test_a_callback_sees_only_real_rows(is_pure):
    seen = []

    def note(x):
        seen.append(int(x))
        return x

    def model(x):
        if is_pure:
            return jax.pure_callback(note, x, x, vmap_method="sequential")
        return jax.debug.callback(note, x)

    jax.block_until_ready(vn.predict(model, np.arange(5)))
    jax.effects_barrier()
    assert sorted(seen) == [0, 1, 2, 3, 4]


def test_a_model_may_return_its_key(key):
    found = vn.predict(lambda x, key: key, X[:300], key)
    assert (found == jax.random.split(key, 300)).all()


def test_arrays_on_the_device_pass_a_transfer_guard():
    d, y = mixture(300), jnp.asarray(Y[:300])
    with jax.transfer_guard("disallow"):
        sines, levels = vn.predict(jnp.sin, y), d.cdf(y)
    assert_allclose([sines, levels], [np.sin(y), mixture_cdf(y)], rtol=1e-5, atol=1e-7)


def test_a_debugger_sees_only_real_rows():
    seen = []
    with vn.override_context(vn.overrides.python_loops()):
        vn.predict(seen.append, np.arange(5))
    assert len(seen) == 1  # JAX maps a named axis, so there is one call and no trial.


def test_results_stay_on_the_device_of_the_arguments():
    device = jax.devices()[1]
    assert vn.predict(jnp.sin, jax.device_put(Y[:300], device)).devices() == {device}
    assert mixture(300).cdf(jax.device_put(Y[:300], device)).devices() == {device}


@pytest.mark.parametrize("is_jitted", [False, True])
def test_the_chunk_follows_the_size_of_the_model(is_jitted, monkeypatch):
    def wide(x):
        return jnp.cumsum(x * jnp.arange(2.0**12))[-1]

    def spy(run):
        return lambda function, rows, size: sizes.append(size) or run(function, rows, size)

    sizes = []
    monkeypatch.setattr(chunks, "_LARGEST_BYTES", 2**17)  # 8 rows of the widest array.
    for name in ("in_chunks", "in_scanned_chunks"):
        monkeypatch.setattr(batching, name, spy(getattr(batching, name)))
    predict = eqx.filter_jit(vn.predict) if is_jitted else vn.predict
    assert_allclose(predict(wide, Y[:21]), Y[:21] * 2.0**11 * (2**12 - 1), rtol=1e-4)
    assert sizes == [8]


def test_the_crps_of_large_mixtures_takes_bounded_memory_under_jit():
    def score(loc, y):
        mixing = dist.Categorical(logits=jnp.zeros(256))
        return metrics.crps(dist.Mixture(mixing, dist.Normal(loc, 1.0)), y)

    # The pairs of components would take 49 GiB, and the means take 0.2.
    assert planned_bytes(score, (200_000, 256), (200_000,)) < 2**30


def test_one_categorical_is_not_copied_for_each_point():
    def methods(logits, labels, levels):
        d = dist.Categorical(logits=logits)
        return metrics.nll(d, labels), d.cdf(labels), d.icdf(levels)

    assert planned_bytes(methods, (10_000,), (100_000,), (100_000,)) < 2**24


@pytest.mark.parametrize(
    "pred", [dist.Categorical(probs=[0.2, 0.5, 0.3]), dist.Poisson(1.5), mixture(1)[0]]
)
@pytest.mark.exhaustive_after(1)
def test_one_prediction_for_all_rows_scores_as_its_copies_do(pred):
    y = RNG.integers(3, size=40)
    shared, copied = (metrics.evaluate(d, y) for d in (pred, pred.expand(40)))
    assert shared == pytest.approx(copied, rel=1e-5)
