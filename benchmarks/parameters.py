"""Random parameters. Each function here that takes a batch shape draws an array."""

import numpy as np

RNG = np.random.default_rng(0)
CLASSES = 8


def uniform(low, high, *core):
    return lambda batch: RNG.uniform(low, high, batch + core).astype(np.float32)


def log_uniform(low, high, *core):
    return lambda batch: np.exp(uniform(np.log(low), np.log(high), *core)(batch))


def count(batch):
    return RNG.integers(1, 1001, batch, dtype=np.int32)


loc, scale = uniform(-2, 2), log_uniform(0.5, 2)
chance, logits = uniform(0.01, 0.99), uniform(-2, 2, CLASSES)
