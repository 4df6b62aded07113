"""Time `fit` against the usual Equinox loop and a hand-written scan.

Usage: python benchmarks/train.py [step] [recompile] [start] [scaling]

Contenders take turns, and a ratio is the median over the rounds of the ratio within a round.
"""

import argparse
import functools
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jax
import numpy as np
import train_peers
from train_peers import JOBS, make_data


def seconds(function):
    began = time.perf_counter()
    jax.block_until_ready(function())
    return time.perf_counter() - began


def in_turns(functions, rounds):
    times = np.array([[seconds(f) for f in functions.values()] for _ in range(rounds)])
    return dict(zip(functions, times.T, strict=True))


def step(rounds):
    print("\nmicroseconds a step, whole calls after a first one\n")
    print(f"| members | width | {' | '.join(JOBS)} | loop / fit | fit / scan |")
    print("|---" * (len(JOBS) + 4) + "|")
    for members, width, steps in [(5, 64, 3000), (64, 64, 500), (5, 256, 500)]:
        trainers = {name: job(*make_data(2000), members, width)[0] for name, job in JOBS.items()}
        calls = {name: functools.partial(train, steps) for name, train in trainers.items()}
        in_turns(calls, 1)
        times = in_turns(calls, rounds)
        cells = [f"{np.median(t) / steps * 1e6:.0f}" for t in times.values()]
        ratios = [times["Equinox loop"] / times["fit"], times["fit"] / times["bare scan"]]
        cells += [f"{np.median(ratio):.2f}" for ratio in ratios]
        print(f"| {members} | {width} | {' | '.join(cells)} |")


def recompile(rounds):
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda e, *_, **__: events.append(e))
    train, _ = JOBS["fit, validating"](*make_data(2000), 5, 64)
    train(100)
    events.clear()
    train(700)
    print(f"\ncompilations in a second fit: {sum('backend_compile' in e for e in events)}")


def start(rounds):
    def script(name):
        subprocess.run([sys.executable, train_peers.__file__, name], check=True)

    names = ("fit", "fit, validating", "Equinox loop")
    times = in_turns({name: functools.partial(script, name) for name in names}, min(rounds, 5))
    print("\nfrom process start to first prediction, 3,000 steps\n")
    for name, values in times.items():
        ratio = np.median(values / times["Equinox loop"])
        print(f"{name}: {np.median(values):.1f} s, {ratio:.2f} of the Equinox loop")


def _time_and_peak(rows, steps):
    train, _ = JOBS["fit, validating"](*make_data(rows), 5, 64)
    train(50)
    best = min(seconds(lambda: train(steps)) for _ in range(3))
    return best, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scaling(rounds):
    print("\n| rows | steps | seconds | peak MiB |\n|---|---|---|---|")
    for rows, steps in [(20_000, 3000), (200_000, 3000), (20_000, 30_000)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
            took, peak = fresh_process.submit(_time_and_peak, rows, steps).result()
        print(f"| {rows:,} | {steps:,} | {took:.2f} | {peak:.0f} |")


def main():
    # Scaling first: a child's peak memory starts from its parent's.
    parts = {part.__name__: part for part in (scaling, step, recompile, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    for name in args.parts or parts:
        parts[name](args.rounds)


if __name__ == "__main__":
    main()
