"""Time what `fit` can be given beyond `(x, y)`, and the scores that go with it.

Usage: python benchmarks/hooks.py [fit] [scores]

Each row has a fresh process for its first call. Warm calls take turns with their peer.
"""

import argparse

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import scoringrules
from scipy import stats
from sklearn.metrics import mean_pinball_loss
from timing import elapsed, in_a_new_process, in_turns, print_header, print_row
from train_peers import BATCH, FEATURES, OPTIMIZER, make_data

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

STEPS, ROWS, SCORED_ROWS, DRAWS = 3000, 2000, 20_000, 64


def make_member(key):
    body_key, head_key = jax.random.split(key)
    body = eqx.nn.MLP(FEATURES, 64, 64, 1, final_activation=jax.nn.relu, key=body_key)
    return nn.Sequential([body, nn.Head(dist.Normal, 64, key=head_key)])


def logging(model, batch, key, *, step, rows):
    loss, model = vn.objectives.nll(model, batch, key)
    return loss, model, {"nll": loss, "epoch": step * BATCH / rows}


def clip(model, step):
    params, *rest = vn.partition(model)
    return vn.combine(jax.tree.map(lambda weight: weight.clip(-2, 2), params), *rest)


def in_bfloat16(model, batch, key):
    params, *rest = vn.partition(model)
    model = vn.combine(vn.cast(params, jnp.bfloat16), *rest)
    return vn.objectives.nll(model, (vn.cast(batch[0], jnp.bfloat16), batch[1]), key)


def right_censored(y):
    return vn.data.Between(np.minimum(y, 1), np.where(y < 1, y, np.inf))


PLATEAU = optax.chain(OPTIMIZER, vn.on_validation(optax.contrib.reduce_on_plateau()))
FITS = {
    "Nothing more": lambda x, y: {},
    "Two logs, `step` and `rows`": lambda x, y: {"objective": logging},
    "`callback`": lambda x, y: {"callback": lambda progress: None},
    "An `after_step` that clips": lambda x, y: {"after_step": clip},
    "`average`": lambda x, y: {"average": 0.999},
    "`on_validation`": lambda x, y: {"optimizer": PLATEAU},
    "Weights": lambda x, y: {"data": (x, y, np.arange(len(y)) % 4)},
    "`Between` targets": lambda x, y: {"data": (x, right_censored(y))},
    "bfloat16 arithmetic": lambda x, y: {"objective": in_bfloat16},
}


def time_fit(name, rounds):
    key = jax.random.key(0)
    ensemble = vn.Ensemble(make_member, 5, key=key)

    def trainer(name, rows=ROWS):
        data = make_data(rows)
        options = {"data": data, "optimizer": OPTIMIZER, "batch_size": BATCH} | FITS[name](*data)
        return lambda: vn.fit(ensemble, key=key, steps=STEPS, progress=False, **options).model

    own, plain = trainer(name), trainer("Nothing more")
    first, _ = elapsed(own), plain()
    times = in_turns({"own": own, "plain": plain}, rounds)
    resized = np.median([elapsed(trainer(name, ROWS + more)) for more in (10, 20, 30)])
    ratio = np.median(times["own"] / times["plain"])
    return f"{first:.1f}", f"{np.median(times['own']):.2f}", f"{resized:.2f}", f"{ratio:.2f}"


def _scipy_censored(loc, y):
    reference = stats.norm(loc)
    return -np.where(y < 1, reference.logpdf(y), reference.logsf(1)).mean()


def _sampled_energy(loc, y):
    draws = loc.reshape(-1, 1, 4) + np.random.default_rng(0).normal(size=(len(y) // 4, DRAWS, 4))
    return scoringrules.es_ensemble(y.reshape(-1, 4), draws).mean()


def _energy(loc, y):
    pred = dist.Normal(loc.reshape(-1, 4), 1.0).to_event(1)
    return metrics.energy_score(pred, y.reshape(-1, 4), key=jax.random.key(0), samples=DRAWS)


SCORES = {
    "Weighted `nll`": (
        lambda loc, y: metrics.nll(dist.Normal(loc, 1.0), y, weights=abs(y)),
        lambda loc, y: np.average(-stats.norm(loc).logpdf(y), weights=abs(y)),
    ),
    "`nll` of a `Between`": (
        lambda loc, y: metrics.nll(dist.Normal(loc, 1.0), right_censored(y)),
        _scipy_censored,
    ),
    "`pinball_loss`": (
        lambda loc, y: metrics.pinball_loss(dist.Normal(loc, 1.0), y, 0.9),
        lambda loc, y: mean_pinball_loss(y, stats.norm(loc).ppf(0.9), alpha=0.9),
    ),
    "`interval_score`": (
        lambda loc, y: metrics.interval_score(dist.Normal(loc, 1.0), y),
        lambda loc, y: scoringrules.interval_score(y, *stats.norm(loc).interval(0.9), 0.1).mean(),
    ),
    "`energy_score`": (_energy, _sampled_energy),
}


def time_score(name, rounds):
    def call(score, rows=SCORED_ROWS):
        loc, y = np.random.default_rng(0).normal(size=(2, rows)).astype(np.float32)
        return lambda: score(loc, y)

    jnp.zeros(()).block_until_ready()  # Starting JAX is no part of a score.
    own, peer = map(call, SCORES[name])
    first = elapsed(own)
    np.testing.assert_allclose(own(), peer(), rtol=0.02)
    times = in_turns({"own": own, "peer": peer}, rounds)
    resized = np.median([elapsed(call(SCORES[name][0], SCORED_ROWS + 4 * n)) for n in (1, 2, 3)])
    cells = [f"{1e3 * t:.1f}" for t in (first, np.median(times["own"]), resized)]
    return *cells, f"{np.median(times['peer'] / times['own']):.2f}"


LATER = "Warm", "New row count"
PARTS = {
    "fit": (time_fit, FITS, ("`fit` is given", "First call, s", *LATER, "Warm / plain `fit`")),
    "scores": (time_score, SCORES, ("Score", "First call, ms", *LATER, "Peer / warm")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    for measure, names, header in (PARTS[part] for part in args.parts or PARTS):
        print_header(*header)
        for name in names:
            print_row(name, *in_a_new_process(measure, name, args.rounds))


if __name__ == "__main__":
    main()
