"""Minimise a costly function in few trials, by Thompson sampling from an ensemble.

Each round trains a new ensemble on all trials so far. Only the first round compiles.
"""

import time

import jax
import numpy as np

import vernal as vn
from vernal import nn

LOW, HIGH = (-5, 0), (10, 15)
MEMBERS = 5


def branin(x):
    """A usual test function. Its least value, 0.398, lies at three points."""
    a, b = x.T
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def propose(x, y, candidates, key, steps):
    """Each member is one guess at the function. Try the point that a random one likes best."""
    init_key, fit_key, member_key = jax.random.split(key, 3)
    ensemble = vn.Ensemble(lambda k: nn.Regressor(x, y, bins=0, key=k), MEMBERS, key=init_key)
    run = vn.fit(ensemble, (x, y), key=fit_key, steps=steps, validation=None, progress=False)
    guess = run.model[jax.random.randint(member_key, (), 0, MEMBERS)]
    return candidates[np.argmin(vn.predict(guess, candidates).loc)]


def main(rounds=40, steps=300):
    rng, key = np.random.default_rng(0), jax.random.key(0)
    x = rng.uniform(LOW, HIGH, (8, 2))
    y = branin(x)
    for number in range(rounds):
        began = time.perf_counter()
        candidates = rng.uniform(LOW, HIGH, (2000, 2))
        trial = propose(x, y, candidates, jax.random.fold_in(key, number), steps)
        x, y = np.vstack([x, trial]), np.append(y, branin(trial))
        print(f"{len(y)} trials: the best is {y.min():.3f} ({time.perf_counter() - began:.2f} s)")
    return y


if __name__ == "__main__":
    main()
