import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import vernal as vn
from tests.support import Counter, assert_trees_close
from vernal import distributions as dist
from vernal import nn

XS = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)


class Smoother(vn.Module):
    """A cell with a weight and state, which emits a distribution."""

    counter: Counter

    def __call__(self, x, level):
        gain, counter = self.counter(0.25)
        forecast = dist.Normal(level, counter.calls).to_event(1)
        return (forecast, level + gain * (x - level)), self.replace(counter=counter)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(("reverse", "remat"), [(False, False), (True, True)])
@pytest.mark.parametrize("kind", [eqx.nn.GRUCell, eqx.nn.LSTMCell])
def test_equinox_cells_equal_a_python_loop_in_value_and_gradient(kind, reverse, remat, key):
    is_lstm, order = kind is eqx.nn.LSTMCell, slice(None, None, -1 if reverse else 1)
    layers = (kind(3, 4, key=key), nn.Head(dist.Normal, 4, key=key))

    def by_scan(layers):
        d = nn.Recurrent(layers[0], readout=layers[1], reverse=reverse, remat=remat)(XS)
        return d.log_prob(XS[:, 0]).sum()

    def by_loop(layers):
        total, hidden = 0, (jnp.zeros(4), jnp.zeros(4)) if is_lstm else jnp.zeros(4)
        for x in XS[order]:
            hidden = layers[0](x, hidden)
            total += layers[1](hidden[0] if is_lstm else hidden).log_prob(x[0])
        return total

    results = (vn.filter_jit(vn.filter_value_and_grad(f))(layers) for f in (by_scan, by_loop))
    assert_trees_close(*results, rtol=1e-4)


def test_a_cell_emits_distributions_while_its_state_evolves():
    d, model = nn.Recurrent(Smoother(Counter()), jnp.zeros(3))(XS)
    levels = [np.zeros(3)]
    for x in XS[:-1]:
        levels.append((levels[-1] + x) / 2)
    assert (d.batch_shape, d.event_shape, int(model.cell.counter.calls)) == ((5,), (3,), 5)
    np.testing.assert_allclose(d.mean(), levels, rtol=1e-5)
    assert d.stddev()[:, 0].tolist() == [1, 2, 3, 4, 5]


def test_scan_goes_on_from_where_it_stopped(key):
    model = nn.Recurrent(vn.Frozen(eqx.nn.LSTMCell(3, 4, key=key)))
    first, hidden = model.scan(XS[:2])
    second, _ = model.scan(XS[2:], hidden)
    assert_trees_close(jnp.concatenate([first, second]), model(XS))


def test_each_step_and_each_sequence_draws_its_own_noise(key):
    def cell(x, hidden, *, key):
        return jax.random.normal(key), hidden

    model = nn.Recurrent(cell, 0, readout=lambda y, *, key: (y, jax.random.normal(key)))
    noise, _ = vn.apply(model, jnp.zeros((3, 4)), key)
    assert len(np.unique(noise)) == 24


def test_statistics_in_a_cell_are_over_the_batch_at_every_step():
    model = nn.Recurrent(lambda x, h: x, jnp.zeros(3), readout=nn.BatchNorm(3, momentum=0))
    sequences = np.stack([XS, 3 * XS])
    _, model = vn.apply(model, sequences)
    assert model.readout.count == 5
    np.testing.assert_allclose(model.readout.running_mean, 2 * XS[-1], rtol=1e-6)


def test_an_empty_sequence_gives_empty_outputs():
    d, _ = nn.Recurrent(Smoother(Counter()), jnp.zeros(3))(XS[:0])
    assert (d.batch_shape, d.event_shape) == ((0,), (3,))


def test_the_default_start_follows_the_width_of_the_cell(key):
    cell = eqx.nn.GRUCell(3, 4, dtype=jnp.bfloat16, key=key)
    assert nn.Recurrent(cell)(XS.astype(jnp.bfloat16)).dtype == jnp.bfloat16
    assert jax.tree.leaves(vn.partition(nn.Recurrent(cell))[0].initial) == []


@pytest.mark.exhaustive
def test_an_ensemble_of_forecasters_learns_a_delayed_signal(key):
    def make(key):
        k1, k2 = jax.random.split(key)
        return nn.Recurrent(eqx.nn.GRUCell(1, 8, key=k1), readout=nn.Head(dist.Normal, 8, key=k2))

    x = np.random.default_rng(0).normal(size=(200, 6, 1))
    y = np.pad(x[:, :-1, 0], ((0, 0), (1, 0)))
    ensemble = vn.Ensemble(make, 2, key=key)
    run = vn.fit(ensemble, (x, y), key=key, steps=300, validation=None, progress=False)
    prediction = vn.predict(run.model, x)
    assert prediction.batch_shape == (200, 6)
    assert np.abs(prediction.mean() - y).mean() < 0.15  # Ignoring the past would give 0.66.


def test_a_cell_that_returns_another_hidden_value_is_refused():
    with pytest.raises(TypeError, match=r"hidden is \(2,\) going in but \(3,\) coming out"):
        nn.Recurrent(lambda x, hidden: (hidden, x), jnp.zeros(2))(XS)
    with pytest.raises(ValueError, match="initial="):
        nn.Recurrent(lambda x, hidden: x)
    with pytest.raises(TypeError, match="Give a module or a function"):
        nn.Recurrent(eqx.nn.GRUCell)


def test_training_keeps_the_width_of_the_cell(key):
    model = nn.Recurrent(vn.filter_checkpoint(eqx.nn.LSTMCell(3, 4, dtype=jnp.bfloat16, key=key)))
    outputs = vn.TrainState.create(model, optax.sgd(0.1), key).model(XS.astype(jnp.bfloat16))
    assert (outputs.shape, outputs.dtype) == ((5, 4), jnp.bfloat16)
