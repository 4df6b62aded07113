"""Forecast three days of hourly demand, and their total, from a model of one hour."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

DAY, HORIZON = 24, 72


def demand(rng, hours):
    """A daily cycle, and a level that wanders and comes back."""
    level = np.zeros(hours)
    for hour in range(1, hours):
        level[hour] = 0.97 * level[hour - 1] + rng.normal(0, 0.5)
    return 20 + 5 * np.sin(2 * np.pi * np.arange(hours) / DAY) + level


def with_clock(values):
    angle = 2 * np.pi * (np.arange(len(values)) + 1) / DAY  # That of the hour to be predicted.
    return np.stack([values, np.sin(angle), np.cos(angle)], 1)


def advance(window, draw, clock):
    return jnp.vstack([window[1:], jnp.append(draw, clock)])


def main(steps=3000, sites=200):
    rng = np.random.default_rng(0)
    series = [with_clock(demand(rng, hours)) for hours in rng.integers(150, 400, sites)]
    past, future = [own[:-HORIZON] for own in series], np.stack([own[-HORIZON:] for own in series])
    init_key, fit_key, path_key = jax.random.split(jax.random.key(0), 3)

    windows = vn.data.Windows(past, length=6, target=0)
    x, y = windows[::20]
    ensemble = vn.Ensemble(lambda k: nn.Regressor(x, y, key=k, bins=0), 5, key=init_key)
    model = vn.fit(ensemble, windows, key=fit_key, steps=steps).model

    clocks, observed = future[..., 1:], future[..., 0]
    forecast = vn.rollout(
        model, windows.latest(), advance, steps=HORIZON, paths=500, key=path_key, xs=clocks
    )
    total = dist.Empirical(forecast.samples.sum(1))  # Each path is summed over its own hours.
    apart = dist.Empirical(forecast.sample(path_key, (500,)).sum(-1).T)
    coverage = {
        "each hour": metrics.coverage(forecast, observed, 0.9),
        "the total": metrics.coverage(total, observed.sum(1), 0.9),
        "the total of hours drawn apart": metrics.coverage(apart, observed.sum(1), 0.9),
    }
    for name, share in coverage.items():
        print(f"90% intervals of {name} cover {share:.0%}.")
    plot(past[0][-2 * DAY :, 0], forecast[0], observed[0])
    return coverage


def plot(past, forecast, observed):
    figure, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
    ax.plot(np.arange(-len(past), 0), past, "k", linewidth=1)
    vn.plot.bands(forecast, observed, x=np.arange(HORIZON), ax=ax)
    ax.legend(loc="upper left", ncols=2)
    ax.margins(y=0.25)
    ax.set(title="One site, forecast three days ahead", xlabel="hours from now", ylabel="demand")
    figure.savefig("rollout_forecast.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
