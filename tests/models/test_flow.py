"""`nn.Flow`, the spline head and `objectives.elbo`."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import vernal as vn
from tests.families.continuous.spline import reshaped_normal
from tests.support import shaken
from vernal import constraints, metrics, nn
from vernal import distributions as dist

SMALL = {"layers": 2, "bins": 4, "width": 16, "depth": 1}


def fitted(model, data, key, steps, **options):
    return vn.fit(model, data, key=key, steps=steps, progress=False, **options).model


def banana(rows, seed=0):
    """Its entropy is that of two normals, of scales 1 and 0.3."""
    first, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return np.stack([first, first**2 + 0.3 * noise], 1)


def uniforms(*shape):
    return np.random.default_rng(0).uniform(size=shape)


def assert_draws_fill_cells_as_the_density_does(d, axes, key):
    """`axes` have 200 steps each, which are pooled into 5 cells."""
    middles = [(axis[1:] + axis[:-1]) / 2 for axis in axes]
    points = np.stack(np.meshgrid(*middles, indexing="ij"), -1)
    volumes = np.prod(np.meshgrid(*map(np.diff, axes), indexing="ij"), 0)
    masses = d.prob(points.reshape(-1, *d.event_shape)).reshape(volumes.shape) * volumes
    assert_allclose(masses.sum(), 1, atol=2e-3)
    cells = np.reshape(masses, (5, 40) * len(axes)).sum(tuple(range(1, 2 * len(axes), 2)))
    draws = np.reshape(d.sample(key, 20_000), (20_000, -1))
    shares = np.histogramdd(draws, [axis[::40] for axis in axes])[0] / 20_000
    assert (abs(shares - cells) < 4 * np.sqrt(cells / 20_000) + 1e-3).all()


LINE = 0.5 + np.sinh(np.linspace(-4, 4, 201)) / 6
UNIT = special.ndtr(np.linspace(-6, 6, 201))
HALF_LINE = np.exp(np.sinh(np.linspace(-3, 3, 201)) - 1)


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize(
    ("shape", "support", "axes", "options"),
    [
        ((2,), constraints.interval([0, -np.inf], [1, np.inf]), [UNIT, LINE], {}),
        ((), None, [LINE], {}),
        ((1,), constraints.unit_interval, [UNIT], {}),
        ((), constraints.positive, [HALF_LINE], {}),
        ((2,), None, [LINE, LINE], {"autoregressive": True}),
    ],
)
def test_a_flow_integrates_to_one_and_draws_from_its_density(shape, support, axes, options, key):
    flow = nn.Flow(uniforms(200, *shape), support=support, key=key, **SMALL, **options)
    d = shaken(flow, 0.2)()
    assert (d.batch_shape, d.event_shape) == ((), shape)
    assert_draws_fill_cells_as_the_density_does(d, axes, key)


def test_a_flow_starts_as_the_normal_of_each_column(key):
    y = banana(500) * [1e4, 1e-3] + [5e4, 0]
    y[:, 1] = 1e-3 * uniforms(500)
    wanted = stats.norm(y.mean(0), y.std(0)).logpdf(y[:5]).sum(1)
    assert_allclose(nn.Flow(y, key=key, **SMALL)().log_prob(y[:5]), wanted, atol=1e-4)


@pytest.mark.exhaustive
def test_the_default_fit_learns_a_banana_and_round_trips_hold_through_eight_layers(key):
    y, new = banana(5000), banana(5000, seed=1).astype(np.float32)
    d = fitted(nn.Flow(y, layers=8, key=key), y, key, 1000)()
    truth = stats.norm.logpdf(new[:, 0]) + stats.norm.logpdf(new[:, 1], new[:, 0] ** 2, 0.3)
    assert metrics.nll(d, new) < -truth.mean() + 0.05
    assert_allclose(d.bijector.forward(d.bijector.inverse(new)), new, atol=1e-4)
    noise = jax.random.normal(key, (5000, 2))
    assert_allclose(d.bijector.inverse(d.bijector.forward(noise)), noise, atol=1e-4)


@pytest.mark.exhaustive
def test_an_ensemble_of_flows_reads_a_table_and_survives_a_file(key, tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"side": rng.choice(["left", "right"], 600), "size": rng.normal(size=600)})
    means = np.stack([np.where(x["side"] == "left", -5, 5), 3 * x["size"]], 1)
    y = pd.DataFrame(means + rng.normal(size=(600, 2)), columns=["a", "b"])
    x.loc[:5, "size"] = np.nan
    flows = vn.Ensemble(lambda k: nn.Flow(y, x=x, key=k, **SMALL), 2, key=key)
    model = fitted(flows, (x, y), key, 300)
    pred = vn.predict(model, x[["size", "side"]])
    assert (pred.batch_shape, pred.event_shape) == ((600,), (2,))
    assert abs(metrics.nll(pred, y[["b", "a"]]) - 2 * stats.norm.entropy()) < 0.2
    weights = sum(np.size(leaf) for leaf in jax.tree.leaves(model))
    assert sum(np.size(leaf) for leaf in jax.tree.leaves(pred)) < weights + 600 * 2 * 60

    vn.save(tmp_path / "flows.safetensors", model)
    again = vn.predict(vn.load(tmp_path / "flows.safetensors"), x)
    assert_array_equal(again.log_prob(y), pred.log_prob(y))


class Summary(vn.Module):
    """Of a set of observations, with state and noise."""

    linear: eqx.nn.Linear
    norm: nn.BatchNorm
    dropout: eqx.nn.Dropout

    def __call__(self, xs, *, key=None):
        h, norm = self.norm(jax.vmap(self.linear)(xs).mean(0))
        return self.dropout(h, key=key), self.replace(norm=norm)


@pytest.mark.exhaustive
def test_an_embedding_of_ones_own_is_trained_to_the_conjugate_posterior(key):
    rng = np.random.default_rng(0)
    mean = rng.normal(size=4000)
    xs = mean[:, None, None] + rng.normal(size=(4000, 8, 1))
    summary = Summary(eqx.nn.Linear(1, 8, key=key), nn.BatchNorm(8), eqx.nn.Dropout(0.01))
    model = fitted(nn.Flow(mean, x=xs, embedding=summary, key=key), (xs, mean), key, 600)
    posterior = vn.predict(model, np.full((1, 8, 1), 0.9))
    assert model.embedding.norm.count > 0
    assert_allclose([posterior.mean(), posterior.stddev()], [[0.8], [1 / 3]], atol=0.06)


def test_points_on_a_bound_have_finite_densities_and_gradients(key):
    y = uniforms(100, 3) * [0.1, 5, -5]
    y[:2] = [[0, 0, 0], [0.1, 1e6, -1e6]]
    box = constraints.interval([0, 0, -np.inf], [0.1, np.inf, 0])
    flow = shaken(nn.Flow(y, support=box, key=key, **SMALL), 0.1)
    total = vn.filter_value_and_grad(lambda pair: pair[0]().log_prob(pair[1]).sum())
    found = vn.filter_jit(total)((flow, jnp.asarray(y[:2], jnp.float32)))
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(found))
    assert flow().log_prob([0.11, 1, -1]) == -np.inf


@pytest.mark.exhaustive
def test_a_flow_of_shares_learns_a_dirichlet(key):
    truth = stats.dirichlet([2, 5, 0.8])
    y = truth.rvs(3000, random_state=0)
    d = fitted(nn.Flow(y, support=constraints.simplex, key=key, **SMALL), y, key, 500)()
    assert abs(metrics.nll(d, y) + truth.logpdf(y.T).mean()) < 0.05
    assert_allclose(d.sample(key, 10).sum(1), 1, rtol=1e-5)


def test_a_priors_support_and_reordered_columns_work_under_strict_rank_promotion(key):
    y = pd.DataFrame(uniforms(50, 2) * [1, 5], columns=["a", "b"])
    support = dist.Uniform(jnp.zeros(2), 5.0).support
    with jax.numpy_rank_promotion("raise"):
        flow = nn.Flow(y, support=support, key=key, **SMALL)
    free = special.ndtri(y.to_numpy() / 5)
    each = stats.norm(free.mean(0), free.std(0)).logpdf(free) - stats.norm.logpdf(free) - np.log(5)
    assert_allclose(metrics.nll(flow(), y[["b", "a"]]), -each.sum(1).mean(), atol=1e-3)


def test_data_outside_the_support_are_refused_with_the_row(key):
    y, wrong = uniforms(50, 2), uniforms(50, 2)
    wrong[7, 1] = 1.5
    with pytest.raises(ValueError, match=r"Row 7 of y .* at most 1"):
        nn.Flow(wrong, support=constraints.unit_interval, key=key)
    with pytest.raises(ValueError, match=r"row 7 of data is 1\.5"):
        fitted(nn.Flow(y, support=constraints.unit_interval, key=key, **SMALL), wrong, key, 1)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda y: 3.5, "'c' is constant"),
        (lambda y: 1 - 2 * y["b"], "'c' duplicates Column 'b'"),
        (lambda y: y["a"] + y["b"], "'c' is a weighted sum of Column 'a' and Column 'b'"),
        (lambda y: (30 * y["a"]).round(), "'c' holds whole numbers"),
        (lambda y: np.maximum(y["a"] - 0.5, 0), r"'c' is 0 in \d+% of the rows"),
    ],
)
def test_columns_without_a_density_are_named(column, message, key):
    y = pd.DataFrame(uniforms(200, 2), columns=["a", "b"]).assign(c=column)
    with pytest.warns(UserWarning, match=message):
        vn.filter_eval_shape(lambda key: nn.Flow(y, key=key, **SMALL), key)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda y, k: nn.Flow(key=k), "either the training values"),
        (lambda y, k: nn.Flow(y.reshape(-1, 1, 2), key=k), r"\(N, D\)"),
        (lambda y, k: nn.Flow(y * np.nan, key=k), "row 0"),
        (lambda y, k: nn.Flow(y, support=(0, 1), key=k), "support must be a constraint"),
        (lambda y, k: nn.Flow(y, support=constraints.interval(0, [1] * 3), key=k), "another shape"),
        (lambda y, k: nn.Flow(y, support=constraints.nonnegative_integer, key=k), "No smooth map"),
        (lambda y, k: nn.Flow(y, support=constraints.interval(-1e7, 1e7), key=k), "loses their"),
        (lambda y, k: nn.Flow(np.eye(3), support=constraints.simplex, key=k), "Row 0 .* edge"),
        (lambda y, k: nn.Flow(y, x=y[:9], key=k), "rows"),
        (lambda y, k: nn.Flow(y, x=y[..., None], key=k), "pass embedding="),
        (lambda y, k: nn.Flow(y, embedding=jnp.sin, key=k), "as x="),
        (lambda y, k: nn.Flow(y, x=y, embedding=jnp.sum, key=k), "to a vector"),
        (lambda y, k: nn.Flow(y[:, 0], x=y, key=k)(), "is conditional"),
    ],
)
def test_bad_input_is_refused_with_its_fix(make, message, key):
    with pytest.raises((TypeError, ValueError), match=message):
        make(uniforms(30, 2), key)


def test_a_flow_without_a_condition_says_that_it_ignores_one(key):
    with pytest.warns(UserWarning, match="made without x"):
        nn.Flow(uniforms(30), key=key)([1.0])


def test_the_moments_of_a_spline_hold_at_a_heads_extremes():
    rng = np.random.default_rng(0)
    widths, heights = 32 ** rng.uniform(-1, 1, (2, 20, 8))
    slopes = 1000 ** rng.uniform(-1, 1, (20, 7))
    d = dist.Spline(1.0, 2.0, *(a.tolist() for a in (widths, heights, slopes)))
    wanted = [reshaped_normal(1, 2, *own) for own in zip(widths, heights, slopes, strict=True)]
    means, spreads = np.transpose([(own.mean, own.covariance**0.5) for own in wanted])
    assert_allclose((d.mean() - means) / spreads, 0, atol=1e-3)
    assert_allclose(d.stddev(), spreads, rtol=1e-3)


@pytest.mark.exhaustive
def test_a_flow_of_positive_numbers_has_the_moments_of_its_density(key):
    d = shaken(nn.Flow(uniforms(100), support=constraints.positive, key=key), 0.2)()
    x = np.geomspace(1e-5, 1e4, 40_001)
    density = np.asarray(d.prob(x), float)
    mean, second, entropy = (
        integrate.trapezoid(terms, x)
        for terms in (x * density, x * x * density, special.entr(density))
    )
    assert_allclose([d.mean(), d.variance(), d.entropy()], [mean, second - mean**2, entropy], 1e-3)


@pytest.mark.exhaustive
def test_a_spline_head_learns_two_peaks_and_every_score_takes_it(key):
    rng = np.random.default_rng(0)
    x, side = rng.uniform(1, 2, 3000), rng.choice([-1, 1], 3000)
    y = 100 + 10 * side * x + rng.normal(size=3000)
    make = lambda k: nn.Regressor(x, y, family=dist.Spline, bins=0, key=k)  # noqa: E731
    pred = vn.predict(fitted(vn.Ensemble(make, 2, key=key), (x, y), key, 1500), x[:500])
    scores = metrics.evaluate(pred, y[:500])
    assert len(scores) == 6
    assert scores["nll"] < stats.norm.entropy() + np.log(2) + 0.15
    assert abs(scores["coverage"] - 0.9) < 0.04
    assert_allclose(pred.mean(), 100, atol=2)
    assert len(vn.plot.bands(pred, y[:500], x=x[:500]).collections) >= 2


def test_the_elbo_finds_a_normal_and_its_normalising_constant(key):
    mean, covariance = np.float32([1, -2]), np.float32([[1, 0.6], [0.6, 0.5]])
    precision = np.linalg.inv(covariance)
    objective = vn.objectives.elbo(lambda z: -(z - mean) @ precision @ (z - mean) / 2)
    guide = nn.Learnable(dist.MultivariateNormal(jnp.zeros(2), scale_tril=jnp.eye(2)))
    run = vn.fit(guide, objective=objective, key=key, progress=False)
    assert_allclose(run.model().mean(), mean, atol=0.03)
    assert_allclose(run.model().covariance(), covariance, atol=0.03)
    log_constant = np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    assert_allclose(run.history["loss"][-300:].mean(), -log_constant, atol=0.01)


@pytest.mark.exhaustive
def test_the_elbo_fits_an_ensemble_of_flows_and_resumes(key, tmp_path):
    def log_density(z):
        return dist.Normal().log_prob(z[0]) + dist.Normal(z[0] ** 2, 0.3).log_prob(z[1])

    flows = vn.Ensemble(lambda k: nn.Flow(size=2, key=k, **SMALL), 2, key=key)
    options = {"objective": vn.objectives.elbo(log_density), "checkpoint": tmp_path, "steps": 1500}
    run, again = (vn.fit(flows, key=key, progress=False, **options) for _ in range(2))
    assert run.history["loss"].shape == (1500, 2)
    assert 0 < run.history["loss"][-200:].mean() < 0.08  # The KL divergence.
    assert_array_equal(again.history["loss"], run.history["loss"])


def test_the_elbo_joins_batch_axes_and_takes_a_step_of_ones_own_loop(key):
    guide, optimizer = nn.Learnable(dist.Normal(jnp.zeros(3), 1.0)), optax.sgd(1.0)
    objective = vn.objectives.elbo(lambda z: -((z - 2) ** 2).sum() / 2, samples=10_000)
    state, logs = vn.make_step(objective, optimizer)(
        vn.TrainState.create(guide, optimizer, key), None
    )
    assert_allclose(logs["loss"], 3 * (2 - np.log(2 * np.pi) / 2), atol=0.1)
    assert_allclose(state.model().loc, 2, atol=0.05)


@pytest.mark.parametrize(
    ("guide", "options", "message"),
    [
        (dist.Normal(jnp.zeros(2)), {}, "sum its terms"),
        (dist.Poisson(1.0), {}, "Gradients do not flow"),
        (dist.Normal(), {"data": np.ones(9)}, "takes no data"),
        (dist.Normal(), {"batch_size": 8}, "batch_size has no effect"),
        (dist.Normal(), {"validation": 0.1}, "validation has no effect"),
        (dist.Normal(), {"objective": vn.objectives.nll}, "needs data"),
    ],
)
def test_a_run_without_data_refuses_what_cannot_work(guide, options, message, key):
    options = {"objective": vn.objectives.elbo(lambda z: -z * z)} | options
    with pytest.raises((TypeError, ValueError), match=message):
        vn.fit(nn.Learnable(guide), key=key, progress=False, **options)
