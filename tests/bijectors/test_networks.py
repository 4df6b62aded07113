"""Bijectors that hold a network, against NumPy loops over rows and members."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import vernal as vn
from tests.own_parts import Coupling
from vernal import bijectors, constraints, nn
from vernal import distributions as dist

KEY = jax.random.key(0)
ROWS = np.random.default_rng(0).normal(size=(100, 2)).astype(np.float32)
BASE = dist.Normal(jnp.zeros(2), 1.0).to_event(1)


def by_hand(layers, y):
    """The inverse of a chain at one row, and its log-determinant."""
    total = 0.0
    for layer in layers:
        (w1, b1), (w2, b2) = (map(np.float64, (f.weight, f.bias)) for f in layer.net.layers)
        shift, log_scale = w2 @ np.tanh(w1 @ y[1:] + b1) + b2
        y, total = np.array([y[1], (y[0] - shift) / np.exp(log_scale)]), total - log_scale
    return y, total


def log_density(layers, loc, scale, y):
    x, log_det = by_hand(layers, y)
    return stats.norm(loc, scale).logpdf(x).sum() + log_det


def banana(rows, seed):
    """Its entropy is that of two normals, of standard deviations 1 and 0.3."""
    first, noise = np.random.default_rng(seed).normal(size=(2, rows))
    return np.stack([first**2 + 0.3 * noise, first], 1).astype(np.float32)


BANANA_ENTROPY = stats.norm(0, [1, 0.3]).entropy().sum()


class ConditionalFlow(vn.Module):
    head: nn.Head
    layers: list[Coupling]

    def __init__(self, key):
        first, *others = jax.random.split(key, 3)
        self.head = nn.Head(dist.Normal, 2, event_size=2, key=first)
        self.layers = [Coupling(key) for key in others]

    def __call__(self, x):
        return dist.Transformed(self.head(x), bijectors.Chain(self.layers))

    def by_hand(self, x, y):
        base = self.head(x).base
        return log_density(self.layers, base.loc, base.scale, y)


def size(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree) if eqx.is_array(leaf))


def test_both_ways_match_a_loop_over_rows():
    layers = [Coupling(key) for key in jax.random.split(KEY, 2)]
    chain, rows = bijectors.Chain(layers), ROWS[:6].reshape(2, 3, 2)
    x, log_det = chain.inverse_and_log_det(rows)
    expected = [by_hand(layers, y) for y in ROWS[:6]]
    assert_allclose(x.reshape(6, 2), [x for x, _ in expected], atol=1e-5)
    assert_allclose(log_det.ravel(), [log_det for _, log_det in expected], atol=1e-5)
    y, back = chain.forward_and_log_det(x)
    assert_allclose(y, rows, atol=1e-5)
    assert_allclose(back, -log_det, atol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    "call",
    [
        lambda chain: chain.inverse_and_log_det(ROWS),
        lambda chain: chain.forward_and_log_det(ROWS),
        lambda chain: bijectors.Inverse(chain).forward_and_log_det(ROWS),
        lambda chain: dist.Transformed(BASE, chain).log_prob(ROWS),
        lambda chain: dist.Transformed(BASE, chain).sample_and_log_prob(KEY, 3),
    ],
)
def test_a_chain_of_four_traces_four_networks(call):
    traces = []

    def counted(x):
        traces.append(x)
        return x

    chain = bijectors.Chain([Coupling(key, 8, counted) for key in jax.random.split(KEY, 4)])
    vn.filter_eval_shape(call, chain)
    assert len(traces) == 4


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    "run",
    [
        lambda model, x: vn.apply(model, x)[0],
        vn.predict,
        lambda model, x: vn.predict(model, x, batch_size=64),
    ],
    ids=["apply", "predict", "in chunks"],
)
def test_all_rows_of_a_prediction_share_one_copy_of_the_weights(run):
    model = ConditionalFlow(KEY)
    pred = run(model, ROWS)
    assert (pred.batch_shape, pred.event_shape) == ((100,), (2,))
    assert size(pred) == size(model.layers) + 100 * 4
    expected = [model.by_hand(x, y) for x, y in zip(ROWS[:5], ROWS[::-1], strict=False)]
    assert_allclose(pred.log_prob(ROWS[::-1])[:5], expected, rtol=1e-5)
    assert size(pred[10:20]) == size(model.layers) + 10 * 4


def test_a_learnable_trains_the_layer_in_a_bijector_that_has_no_fused_hooks():
    class Shear(bijectors.Bijector):
        layer: eqx.nn.Linear
        domain = codomain = constraints.real_vector

        def _forward(self, x):
            return x.at[1:].add(self.layer(x[:1]))

        def _inverse(self, y):
            return y.at[1:].add(-self.layer(y[:1]))

        def _forward_log_det(self, x):
            return 0.0

    y = np.stack([ROWS[:, 0], 2 * ROWS[:, 0] + ROWS[:, 1]], 1)
    flow = nn.Learnable(dist.Transformed(BASE, Shear(eqx.nn.Linear(1, 1, key=KEY))))
    run = vn.fit(flow, y, key=KEY, steps=800, batch_size=100, validation=None, progress=False)
    slope = stats.linregress(*y.T).slope
    assert run.model().bijector.layer.weight.item() == pytest.approx(slope, abs=0.02)


def test_a_network_that_is_fixed_has_no_parameters():
    layer = Coupling(KEY)
    flow = dist.Transformed(BASE, layer)
    sizes = [size(vn.partition(nn.Learnable(flow, fixed=f))[0]) for f in ({}, {"net": layer.net})]
    assert sizes == [3 + size(layer), 3]


@pytest.mark.exhaustive
def test_a_flow_learns_a_curved_density():
    flow = nn.Learnable(dist.Transformed(BASE, Coupling(KEY, 32)))
    run = vn.fit(flow, banana(2000, 0), key=KEY, progress=False)
    assert vn.metrics.nll(run.model(), banana(4000, 1)) == pytest.approx(BANANA_ENTROPY, abs=0.1)


@pytest.mark.exhaustive
def test_an_ensemble_of_flows_learns_it_too_and_predicts_with_one_copy_of_each_member():
    x, y = np.resize(ROWS, (2000, 2)), banana(2000, 0)
    model = vn.fit(vn.Ensemble(ConditionalFlow, 3, key=KEY), (x, y), key=KEY, progress=False).model
    pred, y = vn.predict(model, x), banana(2000, 1)
    assert size(pred) == size(model.members.layers) + 2000 * 3 * (4 + 1)
    assert -pred.log_prob(y).mean() == pytest.approx(BANANA_ENTROPY, abs=0.1)


def test_the_members_of_an_ensemble_keep_their_own_weights():
    model, y = vn.Ensemble(ConditionalFlow, 3, key=KEY), ROWS[4:8]
    each = [[member.by_hand(ROWS[row], y[row]) for row in range(4)] for member in model]
    expected = special.logsumexp(each, 0, 1 / 3)
    assert_allclose(vn.predict(model, ROWS[:4]).log_prob(y), expected, rtol=1e-4)


def test_a_hook_that_returns_more_than_one_event_has_is_named():
    class Elementwise(Coupling):
        def _forward_and_log_det(self, x):
            return x, self.net(x[:1])

    with pytest.raises(ValueError, match="a hook sees one event"):
        Elementwise(KEY).forward_and_log_det(ROWS)


def test_a_bijector_without_an_inverse_is_refused():
    class OneWay(bijectors.Bijector):
        def _forward(self, x):
            return x

    with pytest.raises(TypeError, match="must define _inverse, or _inverse_and_log_det"):
        OneWay()


def test_all_rows_share_a_permutation():
    class Permute(bijectors.Bijector):
        order: jax.Array
        domain = codomain = constraints.real_vector

        def _forward_and_log_det(self, x):
            return x[..., self.order], 0.0

        def _inverse_and_log_det(self, y):
            return y[..., jnp.argsort(self.order)], 0.0

    x, order = np.hstack([ROWS[:4], ROWS[4:8]]), np.array([2, 0, 3, 1])
    pred, _ = vn.apply(lambda x: dist.Transformed(dist.Normal(x, 1.0), Permute(order)), x)
    assert pred.bijector.order.size == 4
    assert_allclose(pred.log_prob(x[:, order]), 4 * stats.norm.logpdf(0), rtol=1e-6)


def test_a_replacement_of_another_rank_is_taken_as_the_constructor_takes_it():
    class Gain(eqx.Module):
        factor: jax.Array

    class Scale(bijectors.Bijector):
        gain: Gain
        domain = codomain = constraints.real_vector

        def _forward_and_log_det(self, x):
            return self.gain.factor * x, jnp.log(self.gain.factor * jnp.ones_like(x)).sum()

        def _inverse(self, y):
            return y / self.gain.factor

    replaced = Scale(Gain(jnp.array(2.0))).replace(gain=Gain(jnp.array([2.0, 3.0])))
    assert replaced.batch_shape == ()
    assert replaced.forward([1, 1]).tolist() == [2, 3]
