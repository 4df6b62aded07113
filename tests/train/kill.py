"""Kill runs of `fit` at random moments, finish them, and compare them with an unbroken one.

Usage: python -m tests.train.kill [--runs N] [--kills N]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import jax

from tests.support import assert_trees_equal
from tests.train import runs


def is_writing(folder):
    return any(folder.glob("*.partial"))


def last_save(folder):
    saved = folder / "run.safetensors"
    return saved.stat().st_mtime_ns if saved.exists() else None


def start_and_kill(folder, delay, waits_for_a_write):
    """Whether the kill fell in a write; `None` if the run had finished by then."""
    before, process = last_save(folder), runs.start("long", folder)
    try:
        # Moments before its first save would all be alike.
        while process.poll() is None and last_save(folder) == before:
            time.sleep(0.01)
        time.sleep(delay)
        while waits_for_a_write and process.poll() is None and not is_writing(folder):
            time.sleep(1e-4)
    finally:
        process.kill()
    assert process.wait() <= 0
    return is_writing(folder) if process.returncode else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--kills", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jax.config.update("jax_compilation_cache_dir", f"{scratch}/cache")
        expected = runs.everything(runs.fit_long(None))
        for seed in range(options.runs):
            folder, chance = Path(scratch, str(seed)), random.Random(seed)
            ends = [
                start_and_kill(folder, chance.uniform(0, 3), waits_for_a_write=kill % 2)
                for kill in range(options.kills)
            ]
            assert_trees_equal(runs.everything(runs.fit_long(folder)), expected)
            kills, in_a_write = len(ends) - ends.count(None), ends.count(True)
            print(f"Run {seed}: the same bits after {kills} kills, {in_a_write} in a write.")


if __name__ == "__main__":
    main()
