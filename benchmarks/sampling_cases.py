"""Each sampler as every library spells it. Those of JAX take a key and the parameters."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as npd
from parameters import CLASSES, chance, count, loc, log_uniform, logits, scale
from scipy import special
from tensorflow_probability.substrates.jax import distributions as tfd

from vernal import distributions as dist

GENERATOR = np.random.default_rng(0)
concentration, rate = log_uniform(0.1, 100), log_uniform(0.1, 1000)


class Case(NamedTuple):
    parameters: list[Callable]
    samplers: dict[str, Callable]
    numpy: Callable | None


def case(name, parameters, in_jax, in_numpy, make=lambda family, *a: family(*a)):
    def floats(arrays):
        return [a.astype(jnp.float32) for a in arrays]

    samplers = {
        "vernal": lambda key, *a: make(getattr(dist, name), *a).sample(key),
        "jax": in_jax,
        "numpyro": lambda key, *a: make(getattr(npd, name), *a).sample(key),
        "tfp": lambda key, *a: make(getattr(tfd, name), *floats(a)).sample(seed=key),
    }
    return Case(parameters, samplers, in_numpy)


def with_gradient(sampler):
    return lambda key, a: jax.grad(lambda a: sampler(key, a).sum())(a)


def numpy_dirichlet(a):
    parts = GENERATOR.standard_gamma(a, dtype=np.float32)
    return parts / parts.sum(-1, keepdims=True)


def numpy_categorical(logits):
    sums = special.softmax(logits, -1).cumsum(-1)
    return (sums < GENERATOR.random((len(sums), 1), np.float32)).sum(-1)


GAMMA = case(
    "Gamma",
    [concentration],
    jax.random.gamma,
    lambda a: GENERATOR.standard_gamma(a, dtype=np.float32),
    lambda family, a: family(a, 1.0),
)
CASES = {
    "Gamma": GAMMA,
    "Gamma with gradient": Case(
        GAMMA.parameters, {name: with_gradient(s) for name, s in GAMMA.samplers.items()}, None
    ),
    "StudentT": case(
        "StudentT",
        [concentration],
        lambda key, df: jax.random.t(key, df, df.shape),
        GENERATOR.standard_t,
        lambda family, df: family(df, 0.0, 1.0),
    ),
    "Beta": case("Beta", [concentration] * 2, jax.random.beta, GENERATOR.beta),
    "Dirichlet": case(
        "Dirichlet", [log_uniform(0.1, 100, CLASSES)], jax.random.dirichlet, numpy_dirichlet
    ),
    "Poisson": case("Poisson", [rate], jax.random.poisson, GENERATOR.poisson),
    "Binomial": case(
        "Binomial",
        [count, chance],
        lambda key, n, p: jax.random.binomial(key, n.astype(jnp.float32), p),
        GENERATOR.binomial,
        lambda family, n, p: family(n, probs=p),
    ),
    "Multinomial": case(
        "Multinomial",
        [count, logits],
        lambda key, n, w: jax.random.multinomial(key, n.astype(jnp.float32), jax.nn.softmax(w)),
        lambda n, w: GENERATOR.multinomial(n, special.softmax(w.astype(float), -1)),
        # NumPyro must be told the largest count, since it draws every trial.
        lambda family, n, w: family(
            n, logits=w, **({"total_count_max": 1000} if family is npd.Multinomial else {})
        ),
    ),
    "Normal": case(
        "Normal",
        [loc, scale],
        lambda key, m, s: m + s * jax.random.normal(key, m.shape),
        lambda m, s: m + s * GENERATOR.standard_normal(m.shape, np.float32),
    ),
    "Categorical": case(
        "Categorical",
        [logits],
        jax.random.categorical,
        numpy_categorical,
        lambda family, w: family(logits=w),
    ),
}
