"""Random parameters to time a family on. Each is a function of a generator and a batch shape."""

import numpy as np

CLASSES = 8


def uniform(low, high, *core):
    return lambda rng, batch: rng.uniform(low, high, batch + core).astype(np.float32)


def log_uniform(low, high, *core):
    return lambda rng, batch: np.exp(uniform(np.log(low), np.log(high), *core)(rng, batch))


def counts(rng, batch):
    return rng.integers(1, 1001, batch, dtype=np.int32)


locs, scales, rates = uniform(-2, 2), log_uniform(0.5, 2), log_uniform(0.1, 1000)
probabilities, class_logits = uniform(0.01, 0.99), uniform(-2, 2, CLASSES)
shapes = log_uniform(0.5, 100)
sampled_shapes = log_uniform(0.1, 100)  # Well into the gamma sampler's regime below 1.
