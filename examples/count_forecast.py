"""Forecast each day's sales from the days before, as a distribution over counts."""

import equinox as eqx
import jax
import matplotlib.pyplot as plt
import numpy as np

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

DAYS = 42


def sales(rng, shops):
    """Daily counts, and the rates behind them: a level for each shop, and a weekly cycle."""
    level, phase = rng.uniform(1, 2.5, (shops, 1)), rng.uniform(0, 7, (shops, 1))
    rate = np.exp(level + np.sin(2 * np.pi * (np.arange(DAYS + 1) + phase) / 7))
    counts = rng.poisson(rate)
    yesterday = np.log1p(counts[:, :-1, None]) - 2
    return yesterday, counts[:, 1:], rate[:, 1:]


def main(steps=2000):
    rng = np.random.default_rng(0)
    (x, y, _), (x_test, y_test, rate) = sales(rng, 2000), sales(rng, 200)
    cell_key, head_key, fit_key = jax.random.split(jax.random.key(0), 3)

    cell = eqx.nn.GRUCell(1, 24, key=cell_key)
    forecaster = nn.Recurrent(cell, readout=nn.Head(dist.NegativeBinomial, 24, key=head_key))
    run = vn.fit(forecaster, (x, y), key=fit_key, steps=steps, batch_size=32)
    forecast = vn.predict(run.model, x_test)  # Its batch_shape is (shops, days).

    # Score the days after the first two weeks, which are needed to find the cycle.
    rivals = {
        "the shop's average": dist.Poisson(y_test.mean(1, keepdims=True)).expand(y_test.shape),
        "the forecaster": forecast,
        "the true rates": dist.Poisson(rate),
    }
    nll = {name: metrics.nll(d[:, 14:], y_test[:, 14:]) for name, d in rivals.items()}
    for name, value in nll.items():
        print(f"NLL with {name}: {value:.3f}")
    plot(forecast[0], y_test[0])
    return nll


def plot(forecast, counts):
    figure, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
    vn.plot.bands(forecast, counts, x=np.arange(DAYS), ax=ax)
    ax.set(title="One shop, forecast a day ahead", xlabel="day", ylabel="sales")
    figure.savefig("count_forecast.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
