"""`Head` and `Regressor` from an instance of a family."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import vernal as vn
from tests.families.catalog import KINDS, SPECS
from tests.families.tiers import tiered
from tests.own_parts import Coupling
from vernal import bijectors, nn
from vernal import distributions as dist

KEY = jax.random.key(0)
X = np.linspace(-1, 1, 400, dtype=np.float32)


# Every compound and family of vectors, and scalars with alternatives, counts and bounds.
NAMES = [spec.name for kind in ("compound", "multivariate") for spec in KINDS[kind]]
NAMES += ["Bernoulli", "Binomial", "Pareto", "TruncatedNormal", "Uniform"]


@pytest.mark.parametrize("name", [tiered(n in ("Bernoulli", "Censored"), n) for n in NAMES])
def test_features_of_zero_give_the_template_and_any_others_a_valid_prediction(name):
    template = SPECS[name].main_case.make(1.25)[0]
    head = nn.Head(template, 2, key=KEY)

    @vn.filter_jit
    def log_probs(head, template):
        y, pred = template.sample(KEY), vn.apply(head, jnp.array([[0.0, 0], [9, -20]]))[0]
        assert (type(pred), pred.batch_shape) == (type(template), (2,))
        return template.log_prob(y), *pred.log_prob(y)

    expected, at_zero, elsewhere = log_probs(head, template)
    assert_allclose(at_zero, expected, rtol=1e-4, atol=1e-5)
    assert not np.isnan(elsewhere)
    assert elsewhere != at_zero


def test_a_template_sets_the_rank_of_a_factor():
    template = dist.LowRankMultivariateNormal(np.zeros(50), np.full((50, 3), 0.1), np.ones(50))
    head = nn.Head(template, 4, key=KEY)
    assert head.linear.out_features == 50 + 50 * 3 + 50
    assert vn.filter_eval_shape(head, np.ones(4, np.float32)).cov_factor.shape == (50, 3)


@pytest.mark.parametrize(
    ("template", "options", "outputs", "event_shape"),
    [
        (dist.Binomial(7, probs=0.5), {}, 1, ()),
        (dist.Censored(dist.Normal(), 0.0), {}, 2, ()),
        (dist.Pareto(5.0, 2.0), {"event_size": 3}, 3, (3,)),
        (dist.ZeroInflated(dist.Gamma(2.0, 1.0), gate=0.5), {"components": 2}, 8, ()),
        (dist.ZeroInflated(dist.Gamma(2.0, 1.0), gate=0.5), {"fixed": {"rate": 3.0}}, 2, ()),
        (dist.Transformed(dist.Normal(), bijectors.Tanh()), {"event_size": 2}, 4, (2,)),
    ],
)
def test_counts_bounds_and_fixed_values_take_no_outputs(template, options, outputs, event_shape):
    head = nn.Head(template, 4, key=KEY, **options)
    assert head.linear.out_features == outputs
    assert vn.filter_eval_shape(head, np.ones(4, np.float32)).event_shape == event_shape


def test_a_network_in_a_template_is_trained_and_not_predicted():
    layer = Coupling(KEY)
    head = nn.Head(dist.Transformed(dist.Normal(np.zeros(2), np.ones(2)), layer), 3, key=KEY)
    assert head.linear.out_features == 4
    assert len(jax.tree.leaves(vn.partition(head)[0])) == 2 + 4


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (dist.Normal(np.zeros(2)), {"components": 2}, "repeat one distribution"),
        (dist.Dirichlet(np.ones(2)), {"event_size": 3}, r"event_shape \(2,\), not \(3,\)"),
        (dist.Categorical(probs=[1, 1]), {"num_classes": 3}, "does not have 3 classes"),
    ],
)
def test_options_that_contradict_the_template_are_refused(template, options, message):
    with pytest.raises(ValueError, match=message):
        nn.Head(template, 2, key=KEY, **options)


@pytest.mark.exhaustive
def test_a_regressor_keeps_the_bounds_of_censoring_in_the_units_of_its_targets():
    latent = stats.norm(1000 + 200 * X, 50)
    y = np.minimum(latent.rvs(random_state=0), 1100)
    model = nn.Regressor(X, y, family=dist.Censored(dist.Normal(), high=1100.0), key=KEY)
    pred = vn.predict(vn.fit(model, (X, y), key=KEY, steps=400, progress=False).model, X)
    assert (pred.high == 1100).all()
    assert abs(pred.prob(1100.0) - latent.sf(1100)).mean() < 0.05


@pytest.mark.parametrize("components", [2, 3])
def test_each_column_keeps_its_own_units_in_every_component(components):
    y = np.stack([500 + 30 * X, 5 + 0.1 * X], 1)
    locs = np.linspace(-1, 1, components)
    template = dist.Mixture(dist.Categorical(logits=np.zeros(components)), dist.Normal(locs, 1.0))
    model = nn.Regressor(X, y, family=template, key=KEY)
    model = eqx.tree_at(lambda m: m.head.linear.weight, model, replace_fn=jnp.zeros_like)
    expected = y.mean(0)[:, None] + y.std(0)[:, None] * locs
    assert_allclose(vn.predict(model, X[:1]).base.components.loc[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("base", "steps", "shift", "scale"),
    [
        (dist.Normal(), [bijectors.Affine(1.0, 2.0)], 500, 30 * X.std()),
        (dist.Normal(), [bijectors.Exp()], 0, 500),
        (dist.Gamma(2.0, 1.0), [bijectors.Exp()], 0, 1),
        (dist.Beta(2.0, 2.0), [bijectors.Affine(0.0, 1000.0)], 0, 1),
        (dist.Normal(), [bijectors.Affine(0.0, 1000.0), bijectors.Sigmoid()], 0, 1),
    ],
)
def test_units_change_only_as_far_as_the_support_stays_the_same(base, steps, shift, scale):
    template = dist.Transformed(base, bijectors.Chain(steps))
    model = nn.Regressor(X, 500 + 30 * X, family=template, key=KEY)
    assert_allclose([model.y_shift, model.y_scale], [shift, scale], rtol=1e-4)
