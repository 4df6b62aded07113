"""Kill runs of `fit` at random moments until they finish, and compare them with an unbroken one.

Usage: python -m tests.train.kill [--runs N]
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


def kill_until_done(folder, chance):
    """The number of kills, and how many of them fell in a write."""
    kills = in_a_write = 0
    saved = folder / "run.safetensors"
    while True:
        last = saved.stat().st_mtime_ns if saved.exists() else None
        process = runs.start("long", folder)
        # Moments before its first save would all be alike.
        while process.poll() is None and (not saved.exists() or saved.stat().st_mtime_ns == last):
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.5))
        waits_for_a_write = chance.random() < 0.5
        while waits_for_a_write and process.poll() is None and not is_writing(folder):
            pass
        process.kill()
        if process.wait() >= 0:
            assert process.returncode == 0
            return kills, in_a_write
        kills, in_a_write = kills + 1, in_a_write + is_writing(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        jax.config.update("jax_compilation_cache_dir", f"{scratch}/cache")
        expected = runs.everything(runs.fit_long(None))
        for seed in range(count):
            folder = Path(scratch, str(seed))
            kills, in_a_write = kill_until_done(folder, random.Random(seed))
            assert_trees_equal(runs.everything(runs.fit_long(folder)), expected)
            print(f"Run {seed}: the same bits after {kills} kills, {in_a_write} in a write.")


if __name__ == "__main__":
    main()
