"""The spec of `Independent`."""

import numpy as np

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.parameters import CLASSES, log_uniform, uniform
from tests.families.references import gaussian
from tests.families.spec import LogProbTiming, Spec, Spelling
from vernal import distributions as dist

NORMALS = Spelling(
    vernal=lambda _, loc, scale: dist.Normal(loc, scale).to_event(1),
    numpyro=lambda npd, loc, scale: npd.Normal(loc, scale).to_event(1),
    distrax=lambda distrax, loc, scale: distrax.Independent(distrax.Normal(loc, scale), 1),
)

SPEC = Spec(
    dist.Independent,
    cases={
        "independent": Case(
            lambda t: dist.Normal(t * TABLE, t + 0.5).to_event(1),
            lambda t, i: gaussian(t * TABLE[i], (t + 0.5) ** 2 * np.eye(3)),
            (3,),
            kl=True,
        )
    },
    log_prob_timings=[
        LogProbTiming(
            {"loc": uniform(-2, 2, CLASSES), "scale": log_uniform(0.5, 2, CLASSES)},
            peers=["numpyro", "distrax"],
            spelling=NORMALS,
        )
    ],
    examples={"of normals": lambda: dist.Independent(dist.Normal([0, 1]), 1)},
    quick=["methods"],
)
