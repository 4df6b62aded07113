"""Samplers of real numbers. Gamma variables come with their logs, since small shapes underflow."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from vernal.core.batched import Shape
from vernal.special.elementary import Floats
from vernal.special.logs import Positive


def open_uniform(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Floats:
    """Uniform draws that are never 0 or 1, and symmetric about 1/2."""
    return jax.random.uniform(key, shape, dtype) + float(jnp.finfo(dtype).eps) / 2


def exponential(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Floats:
    return -jnp.log(open_uniform(key, shape, dtype))


def normal(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Floats:
    return jax.random.normal(key, shape, dtype)


def gamma(key: PRNGKeyArray, concentration: Floats, shape: Shape) -> Positive:
    """Reparameterised Gamma(concentration, 1) draws."""
    # Gamma(a) is Gamma(a + 1) U^(1/a). The gradient of JAX's own is wrong where a draw underflows.
    gamma_key, uniform_key = jax.random.split(key)
    dtype, is_small = concentration.dtype, concentration < 1
    boosted = jax.random.gamma(gamma_key, concentration + is_small, shape, dtype)
    log_uniform = jnp.log(open_uniform(uniform_key, shape, dtype))
    log_factor = jnp.where(is_small, log_uniform / concentration, 0)
    return Positive(boosted * jnp.exp(log_factor), jnp.log(boosted) + log_factor)


def beta(key: PRNGKeyArray, a: Floats, b: Floats, shape: Shape) -> tuple[Positive, Positive]:
    """Reparameterised Beta(a, b) draws, and their complements."""
    pair = dirichlet(key, jnp.stack(jnp.broadcast_arrays(a, b), -1), shape)
    first, second = (Positive(pair.value[..., i], pair.log[..., i]) for i in range(2))
    return first, second


def dirichlet(key: PRNGKeyArray, concentration: Floats, shape: Shape) -> Positive:
    """Reparameterised Dirichlet draws, of shape `shape + concentration.shape[-1:]`."""
    logs = gamma(key, concentration, shape + concentration.shape[-1:]).log
    return Positive(jax.nn.softmax(logs), jax.nn.log_softmax(logs))
