"""Timing contenders in turn, so that a drifting machine treats them alike."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import jax
import numpy as np


def timed(function, *args):
    """The result of one call, and the seconds until it was ready."""
    began = time.perf_counter()
    return jax.block_until_ready(function(*args)), time.perf_counter() - began


def elapsed(function, *args):
    return timed(function, *args)[1]


def in_turns(calls, rounds):
    """For each named call, its time in each round. Unlike `seconds`, it makes no other calls."""
    table = [[elapsed(call) for call in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, np.transpose(table), strict=True))


def in_a_new_process(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def compiled(function, *args):
    """The call, ready to run, and the seconds it took to trace and compile with nothing cached."""
    jax.clear_caches()
    began = time.perf_counter()
    program = jax.jit(function).lower(*args).compile()
    return lambda: jax.block_until_ready(program(*args)), time.perf_counter() - began


def seconds(calls, rounds=15, least=0.01):
    """For each named call, its time in each round. A round repeats a quick call to last `least`."""

    def once(call, repeats):
        began = time.perf_counter()
        for _ in range(repeats):
            call()
        return (time.perf_counter() - began) / repeats

    for call in calls.values():
        call()
    repeats = {name: max(1, round(least / once(call, 1))) for name, call in calls.items()}
    table = [[once(call, repeats[name]) for name, call in calls.items()] for _ in range(rounds)]
    return dict(zip(calls, np.transpose(table), strict=True))


def against_fastest(times, ours, peers):
    """The fastest of the peers, and the median over rounds of its time over ours."""
    fastest = min((name for name in peers if name in times), key=lambda n: np.median(times[n]))
    return fastest, float(np.median(times[fastest] / times[ours]))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
