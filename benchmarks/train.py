"""Time `fit` against the usual Equinox loop and a hand-written scan.

Usage: python benchmarks/train.py [step] [recompile] [start] [scaling]

Contenders take turns, and a ratio is the median over the rounds of the ratio within a round.
"""

import argparse
import functools
import resource
import subprocess
import sys

import jax
import numpy as np
import train_peers
from timing import elapsed, in_a_new_process, in_turns, print_header, print_row
from train_peers import JOBS, make_data


def step(rounds):
    print_header(
        "Members", "Width", *(f"{name}, µs" for name in JOBS), "Loop / `fit`", "`fit` / scan"
    )
    for members, width, steps in [(5, 64, 3000), (64, 64, 500), (5, 256, 500)]:
        trainers = {name: job(*make_data(2000), members, width)[0] for name, job in JOBS.items()}
        calls = {name: functools.partial(train, steps) for name, train in trainers.items()}
        in_turns(calls, 1)
        times = in_turns(calls, rounds)
        cells = [f"{np.median(t) / steps * 1e6:,.0f}" for t in times.values()]
        ratios = [times["Equinox loop"] / times["fit"], times["fit"] / times["bare scan"]]
        cells += [f"{np.median(ratio):.2f}" for ratio in ratios]
        print_row(members, width, *cells)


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
    print_header("Script", "Seconds", "Over the Equinox loop")
    for name, values in times.items():
        ratio = np.median(values / times["Equinox loop"])
        print_row(name, f"{np.median(values):.1f}", f"{ratio:.2f}")


def _time_and_peak(rows, steps):
    train, _ = JOBS["fit, validating"](*make_data(rows), 5, 64)
    train(50)
    best = min(elapsed(lambda: train(steps)) for _ in range(3))
    return best, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scaling(rounds):
    print_header("Rows", "Steps", "Seconds", "Peak memory, MiB")
    for rows, steps in [(20_000, 3000), (200_000, 3000), (20_000, 30_000)]:
        took, peak = in_a_new_process(_time_and_peak, rows, steps)
        print_row(f"{rows:,}", f"{steps:,}", f"{took:.2f}", f"{peak:.0f}")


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
