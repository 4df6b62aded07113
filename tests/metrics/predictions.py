"""Predictions of the kind that an ensemble makes, with the numbers they are made from."""

import numpy as np
from scipy import special, stats

from vernal import distributions as dist

ROWS, MEMBERS = 60, 3
WEIGHTS = np.array([0.5, 0.25, 0.25], np.float32)
_rng = np.random.default_rng(0)


def normal(*shape):
    return _rng.normal(size=shape).astype(np.float32)


def mixed(components):
    return dist.Mixture(dist.Categorical(probs=WEIGHTS), components)


LOC, SCALE, Y = normal(ROWS, MEMBERS), np.exp(normal(ROWS, MEMBERS) / 2), 2 * normal(ROWS)
DF = 2.5 + np.exp(normal(ROWS, MEMBERS))
NUMBERS = mixed(dist.StudentT(DF, LOC, SCALE))
EACH = stats.t(*(a.astype(float) for a in (DF, LOC, SCALE)))

LOGITS = 2 * normal(ROWS, 1, 4) + normal(ROWS, MEMBERS, 4)
CLASSES = mixed(dist.Categorical(logits=LOGITS))
MEMBER_PROBS = special.softmax(LOGITS.astype(float), -1)
PROBS = WEIGHTS @ MEMBER_PROBS
LABELS = (LOGITS[:, 0] / 2 + _rng.gumbel(size=(ROWS, 4))).argmax(-1)

COINS = mixed(dist.Bernoulli(logits=LOGITS[..., 0]))
CHANCES = special.expit(LOGITS[..., 0].astype(float)) @ WEIGHTS
FLIPS = LOGITS[:, 0, 0] / 2 + _rng.logistic(size=ROWS) > 0
