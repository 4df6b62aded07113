"""Vernal under JAX's stricter modes: no implicit promotion, symbolic shapes, explicit sharding."""

import contextlib

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.sharding import NamedSharding, PartitionSpec
from numpy.testing import assert_allclose
from scipy import stats

import vernal as vn
from tests.families.catalog import SPECS
from tests.families.tiers import tiered
from tests.support import Net, assert_trees_close, regression_data
from vernal import distributions as dist
from vernal import metrics, nn

KEY = jax.random.key(0)
X, Y = regression_data(8)
STATISTICS = ("mean", "variance", "covariance", "mode", "entropy")

# Between them, these use each kind of sampler, search, derivative rule and matrix routine.
OTHERS = "BetaBinomial Dirichlet HiddenMarkov LowRankMultivariateNormal Multinomial"
OTHERS += " MultivariateNormal Poisson StudentT Transformed TruncatedNormal"
FAMILIES = ["Mixture", *(tiered(False, name) for name in OTHERS.split())]


def every_method(d):
    """The result of each method that has a formula."""
    x, log_prob = d.sample_and_log_prob(KEY, 3)
    found = [x, log_prob, d.log_prob(x)]
    calls = [lambda: d.log_cdf(x), lambda: d.interval(0.9), lambda: dist.kl_divergence(d, d)]
    for call in calls + [getattr(d, name) for name in STATISTICS]:
        with contextlib.suppress(NotImplementedError):
            found.append(call())
    return jax.tree.leaves(found)


def shapes(arrays):
    return [(array.shape, array.dtype) for array in jax.tree.leaves(arrays)]


def ensemble():
    return vn.Ensemble(lambda key: Net(key=key), 2, key=KEY)


@contextlib.contextmanager
def strict_promotion():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


class TestStrictPromotion:
    @pytest.mark.parametrize("name", FAMILIES)
    def test_methods_and_their_gradients_are_traced(self, name):
        """Promotion is settled in tracing, so nothing need be compiled."""
        d = vn.filter_eval_shape(SPECS[name].main_case.make, jnp.float32(1.25))

        def total(d):
            return sum(result.astype(jnp.float32).sum() for result in every_method(d))

        with strict_promotion():
            gradient = vn.filter_eval_shape(vn.filter_grad(total), d)
        assert shapes(gradient) == [s for s in shapes(d) if s[1] == np.float32]

    @pytest.mark.exhaustive
    def test_an_ensemble_of_regressors_trains_and_is_scored(self):
        x, y = regression_data(200)
        with strict_promotion():
            model = vn.Ensemble(lambda key: nn.Regressor(x, y, key=key), 2, key=KEY)
            model = vn.fit(model, (x, y), key=KEY, steps=200, progress=False).model
            pred = vn.predict(model, x)
            scores, (low, high) = metrics.evaluate(pred, y), pred.interval(0.9)
            draws = pred.sample(KEY, 50)
        assert scores["rmse"] < 0.3
        assert scores["coverage"] == pytest.approx(np.mean((low <= y) & (y <= high)))
        assert np.mean((low <= draws) & (draws <= high)) == pytest.approx(0.9, abs=0.02)

    def test_a_step_and_the_scores_of_regressors_are_traced(self):
        def uses(x, y):
            model = vn.Ensemble(
                lambda key: nn.Regressor(X, Y, family=dist.Normal, key=key), 2, key=KEY
            )
            step = vn.make_step(vn.objectives.nll, optimizer := optax.adam(0.1), shared_batch=True)
            state, _ = step(vn.TrainState.create(model, optimizer, KEY), (x, y))
            return metrics.evaluate(vn.predict(state.model, x), y)

        with strict_promotion():
            assert shapes(jax.eval_shape(uses, X, Y)) == [((), np.float32)] * 6

    @pytest.mark.exhaustive
    def test_layers_labels_and_scipy_names_are_traced(self):
        def uses(x, labels):
            layers = [nn.BatchNorm(3), nn.Head(dist.Categorical, 3, num_classes=4, key=KEY)]
            model = vn.Ensemble(
                lambda key: nn.Sequential([eqx.nn.Linear(3, 3, key=key), *layers]), 2, key=KEY
            )
            pred, images = vn.apply(model, x)[0], vn.apply(nn.BatchNorm(2), jnp.ones((4, 2, 5)))[0]
            temperature = metrics.fit_temperature(pred, labels)
            return [
                metrics.evaluate(metrics.apply_temperature(pred, temperature), labels)["nll"],
                metrics.decompose_entropy(pred)[1].sum(),
                images.sum(),
                vn.stats.binom(5, 0.5, loc=labels).cdf(x[:, :1]).sum(),
                vn.stats.truncnorm(-1, 2, x, 2).rvs((2, 8, 3), KEY).sum(),
                vn.objectives.beta_nll(0.5)(nn.Head(dist.Normal, 3, event_size=3, key=KEY), (x, x))[
                    0
                ],
                metrics.fit_conformal(dist.Normal(x, 1).to_event(1), x, 0.5).margin.sum(),
            ]

        with strict_promotion():
            found = jax.eval_shape(uses, X, np.arange(8, dtype=np.int32) % 4)
        assert shapes(found) == [((), np.float32)] * 7

    def test_a_model_keeps_the_settings_of_its_user(self):
        with strict_promotion(), pytest.raises(ValueError, match="rank_promotion"):
            vn.predict(lambda x: x + jnp.ones((2, 3)), X)


def rows(*shape):
    return jax.ShapeDtypeStruct((*jax.export.symbolic_shape("rows"), *shape), np.float32)


class TestExportWithAnyNumberOfRows:
    def test_a_density(self):
        exported = jax.export.export(jax.jit(lambda z: dist.Normal(z, 1.0).log_prob(2 * z)))(rows())
        for z in (Y, Y[:1]):
            assert_allclose(exported.call(z), stats.norm(z).logpdf(2 * z), rtol=1e-5)

    def test_a_prediction(self):
        model = ensemble()

        def summary(x):
            pred = vn.predict(model, x, KEY)
            return pred.mean(), pred.stddev()

        exported = jax.export.export(jax.jit(summary))(rows(3))
        means, scales = summary(X)
        for count in (8, 3):
            assert_trees_close(exported.call(X[:count]), (means[:count], scales[:count]))

    @pytest.mark.parametrize("name", FAMILIES)
    def test_every_method(self, name):
        def methods(t):
            return every_method(jax.vmap(SPECS[name].main_case.make)(t))

        (size,) = (spec := rows()).shape
        found = jax.export.export(jax.jit(methods))(spec).out_avals
        assert all(size in result.shape[:2] for result in found)


class TestRowsOnAnExplicitMesh:
    @pytest.fixture
    def split(self):
        """`jax.make_mesh` gives explicit axes unless told otherwise."""
        sharding = NamedSharding(jax.make_mesh((2,), ("rows",)), PartitionSpec("rows"))
        return lambda array: jax.device_put(array, sharding)

    def test_a_prediction_with_a_key_is_split_like_its_rows(self, split):
        model = Net(key=KEY)
        found = vn.predict(model, split(X), KEY, batch_size=4)
        assert_trees_close(found, vn.predict(model, X, KEY))
        assert found.mean().sharding.spec == PartitionSpec("rows")

    @pytest.mark.exhaustive
    @pytest.mark.parametrize("sets_mesh", [False, True])
    def test_results_are_those_of_one_device(self, split, sets_mesh):
        model = ensemble()

        def results(x, y):
            pred = vn.predict(model, x, KEY, batch_size=4)
            loss = vn.objectives.nll(model[0], (x, y), KEY)[0]
            draws = dist.Gamma(jnp.exp(y), 1.0).sample(KEY)
            return pred.mean(), loss, draws, pred.interval(0.9), metrics.crps(pred, y)

        expected, x, y = results(X, Y), split(X), split(Y)
        with jax.set_mesh(x.sharding.mesh) if sets_mesh else contextlib.nullcontext():
            found = results(x, y)
        assert_trees_close(found, expected, atol=1e-5)
        assert found[0].sharding.is_equivalent_to(y.sharding, 1)

    @pytest.mark.parametrize("name", FAMILIES)
    def test_every_method_is_traced(self, name, split):
        d = jax.jit(jax.vmap(SPECS[name].main_case.make))(jnp.full(4, 1.25))
        sharded = jax.tree.map(split, d)
        found = jax.jit(every_method).trace(sharded).out_info
        assert shapes(found) == shapes(jax.eval_shape(every_method, d))

    @pytest.mark.exhaustive
    def test_fit_takes_them(self, split):
        head = nn.Head(dist.Normal, 3, key=KEY)
        found, expected = (
            vn.fit(head, data, key=KEY, steps=5, progress=False).model
            for data in ((split(X), split(Y)), (X, Y))
        )
        assert_trees_close(found, expected)

    def test_draws_are_split_along_the_batch_axis(self, split):
        draws = jax.eval_shape(lambda y: dist.Normal(y, 1.0).sample(KEY, len(y)), split(Y))
        assert draws.sharding.spec == PartitionSpec(None, "rows")

    def test_every_score_is_traced(self, split):
        def scores(x, y):
            numbers = dist.StudentT(4.0, x[:, 0], 1.0)
            labels = dist.Categorical(logits=x), (y > 0).astype(int)
            margin = metrics.fit_conformal(numbers, y, 0.5).margin
            found = metrics.evaluate(numbers, y), metrics.evaluate(*labels)
            return found, margin, metrics.fit_temperature(*labels)

        found = jax.jit(scores).trace(split(X), split(Y)).out_info
        assert shapes(found) == [((), np.float32)] * 12


def test_float32_densities_have_float32_gradients_under_x64(x64):
    def log_probs(scale):
        x = np.float32(1)
        return dist.Normal(0 * scale, scale).log_prob(x) + dist.StudentT(
            scale, 0 * scale, scale
        ).log_prob(x)

    narrow, wide = (jax.jit(jax.grad(log_probs))(dtype(2)) for dtype in (np.float32, np.float64))
    assert narrow.dtype == np.float32
    assert narrow == pytest.approx(float(wide), rel=1e-5)
