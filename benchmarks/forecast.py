"""Forecast the 414 hourly series of the M4 competition 48 steps ahead, by `vn.rollout`.

DIR holds Hourly-train.csv and Hourly-test.csv of github.com/Mcompetitions/M4-methods.
"""

import argparse
import time
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from scipy.stats import norm
from timing import print_header, print_row

import vernal as vn
from vernal import distributions as dist
from vernal import nn

DAY, WEEK, HORIZON = 24, 168, 48
WINDOW = 9 * DAY + 1
LEVELS = np.arange(1, 10) / 10
MEMBERS, WIDTH, PATHS, TRAINING_PATHS = 5, 128, 500, 4


def size_of(values):
    return abs(values).mean() + 1e-4


def summarised(logs):
    """Features without units, candidates for the next change, and the size of recent surprises."""
    hourly, daily, weekly = (logs[lag:] - logs[:-lag] for lag in (1, DAY, WEEK))
    surprises = hourly[DAY:] - hourly[:-DAY]
    days, changes = logs[1:].reshape(-1, DAY), hourly.reshape(-1, DAY)
    usual = days[-7:].mean(0)
    unusual = days[-1] - usual
    candidates = jnp.concatenate(
        [
            changes[:, 0],
            changes[-7:].mean(0)[np.array([1, -1])],
            hourly[np.array([-1, -2, -3, -DAY + 1, -DAY - 1, -WEEK + 1, -WEEK - 1])],
            daily[-1:],
            weekly[-1:],
            jnp.stack([unusual[-1], unusual.mean(), daily[-DAY:].mean(), weekly[-DAY:].mean()]),
        ]
    )
    parts = [
        hourly,
        daily,
        weekly,
        surprises,
        weekly[1:] - weekly[:-1],
        (changes - changes.mean(0)),
    ]
    sizes = jnp.stack([*map(size_of, parts), size_of(surprises[-DAY:]), size_of(surprises[-4:])])
    unit = sizes[3]
    features = [
        (logs[-DAY - 2 :] - logs[-WEEK:].mean()) / (logs[-WEEK:].std() + 1e-4),
        (usual - usual.mean()) / (usual.std() + 1e-4),
        daily[-DAY - 2 :] / sizes[1],
        weekly[-DAY:] / sizes[2],
        surprises[-DAY - 2 :] / unit,
        candidates / sizes[0],
        (changes[:, 0] - changes[:, 0].mean()) / unit,
    ]
    spread = jnp.log(size_of(changes[:, 0] - changes[:, 0].mean()) / unit)
    others = [
        jnp.log(sizes / unit),
        jnp.stack([spread, jnp.log(unit) / 2 + 2, logs.mean() / 3 - 2]),
    ]
    return jnp.concatenate([jnp.arcsinh(jnp.concatenate(features)), *others]), candidates, unit


class Forecaster(vn.Module):
    """An autoregression on logs, whose coefficients and noise a network reads from the window."""

    body: eqx.nn.MLP
    coefficients: eqx.nn.Linear
    head: nn.Head

    def __init__(self, key):
        features, candidates, _ = jax.eval_shape(summarised, jnp.zeros(WINDOW))
        keys, gelu = jax.random.split(key, 3), jax.nn.gelu
        self.body = eqx.nn.MLP(features.size, WIDTH, WIDTH, 1, gelu, gelu, key=keys[0])
        self.coefficients = eqx.nn.Linear(WIDTH, candidates.size, key=keys[1])
        self.head = nn.Head(dist.StudentT, WIDTH, key=keys[2])

    def __call__(self, logs):
        features, candidates, unit = summarised(logs)
        hidden = self.body(features)
        noise, change = self.head(hidden), self.coefficients(hidden) @ candidates / 10
        return dist.StudentT(noise.df, logs[-1] + change + unit * noise.loc, unit * noise.scale)


def advance(logs, draw):
    """A heavy tail now and then draws what no training window held."""
    return jnp.append(logs[1:], draw.clip(logs.min() - 0.5, logs.max() + 0.5))


def crps_of_paths(model, batch, key):
    """The unbiased CRPS of a few paths over the horizon, in units of the daily change."""
    whole = jnp.column_stack(batch)
    logs, y = whole[:, :WINDOW], whole[:, WINDOW:, None]
    paths = vn.rollout(model, logs, advance, steps=HORIZON, paths=TRAINING_PATHS, key=key).samples
    distances = abs(paths[..., None] - paths[..., None, :]).sum((-1, -2))
    crps = abs(paths - y).mean(-1) - distances / (2 * TRAINING_PATHS * (TRAINING_PATHS - 1))
    return (crps.mean(1) / (abs(logs[:, DAY:] - logs[:, :-DAY]).mean(1) + 1e-3)).mean(), model


def trained(model, windows, key, rate, steps, **options):
    schedule = optax.warmup_cosine_decay_schedule(0, rate, steps // 20, steps)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=0.1))
    options |= {"optimizer": optimizer, "steps": steps, "validation": None, "progress": False}
    return jax.block_until_ready(vn.fit(model, windows, key=key, **options).model)


def forecast(model, starts, key):
    options = {"steps": HORIZON, "paths": PATHS, "record": lambda logs, draw: jnp.exp(draw)}
    return vn.rollout(model, starts, advance, key=key, **options)


def seasonal_naive(own):
    """The quantiles of a random walk from day to day, with normal steps."""
    daily_scale = np.sqrt(np.mean((own[DAY:] - own[:-DAY]) ** 2))
    days, hours = np.divmod(np.arange(HORIZON), DAY)
    return norm.ppf(LEVELS[:, None], own[-DAY:][hours], daily_scale * np.sqrt(days + 1))


def scores(quantiles, series, y):
    """The weighted quantile loss, the MASE, and the coverage of the 80% band."""
    errors = y - quantiles
    levels = LEVELS[:, None, None]
    pinball = np.maximum(levels * errors, (levels - 1) * errors)
    scales = [abs(own[DAY:] - own[:-DAY]).mean() for own in series]
    return (
        2 * pinball.mean() / abs(y).mean(),
        (abs(errors[len(LEVELS) // 2]).mean(1) / scales).mean(),
        ((errors[0] >= 0) & (errors[-1] <= 0)).mean(),
    )


def read(path):
    return [row[~np.isnan(row)] for row in pd.read_csv(path, index_col=0).to_numpy()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--back",
        type=int,
        default=0,
        metavar="HOURS",
        help=f"for tuning: forecast from this many hours, at least {HORIZON}, before training ends",
    )
    arguments = parser.parse_args()
    if not (arguments.data / "Hourly-train.csv").is_file():
        parser.error(f"There is no Hourly-train.csv in {arguments.data}. See --help.")
    series = read(arguments.data / "Hourly-train.csv")
    if back := arguments.back:
        series, y = [own[:-back] for own in series], [own[-back:][:HORIZON] for own in series]
    else:
        y = read(arguments.data / "Hourly-test.csv")

    def report(name, quantiles):
        loss, mase, coverage = scores(quantiles, series, np.stack(y))
        seconds = time.perf_counter() - began
        print_row(name, f"{loss:.4f}", f"{mase:.3f}", f"{coverage:.3f}", f"{seconds:.0f}")

    def quantiles_of(model):
        paths = forecast(model, windows.latest(), path_key)
        return np.stack([paths.icdf(level) for level in LEVELS])

    print(f"JAX {jax.__version__}, seed {arguments.seed}.")
    print_header("Forecast", "Weighted quantile loss", "MASE", "80% coverage", "Seconds so far")
    began, logs = time.perf_counter(), [np.log(own) for own in series]
    report("Seasonal naive", np.stack([seasonal_naive(own) for own in series], axis=1))
    init_key, first_key, second_key, path_key = jax.random.split(jax.random.key(arguments.seed), 4)
    model, windows = vn.Ensemble(Forecaster, MEMBERS, key=init_key), vn.data.Windows(logs, WINDOW)
    model = trained(model, windows, first_key, 5e-3, 3000, batch_size=256)
    report("Trained one step ahead", quantiles_of(model))
    longer = vn.data.Windows(logs, WINDOW + HORIZON - 1)
    model = trained(model, longer, second_key, 3e-3, 400, batch_size=32, objective=crps_of_paths)
    report("Then through the rollout", quantiles_of(model))


if __name__ == "__main__":
    main()
