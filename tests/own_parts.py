"""Bijectors and families that hold networks, as a user would write them."""

import equinox as eqx
import jax
import jax.numpy as jnp

from vernal import bijectors, constraints
from vernal import distributions as dist


class Coupling(bijectors.Bijector):
    """One coordinate of a pair shifts and scales the other, and they change places."""

    net: eqx.nn.MLP
    domain = codomain = constraints.real_vector

    def __init__(self, key, width=8, activation=jnp.tanh):
        self.net = eqx.nn.MLP(1, 2, width, 1, activation, key=key)

    def _forward_and_log_det(self, x):
        shift, log_scale = self.net(x[:1])
        return jnp.stack([shift + jnp.exp(log_scale) * x[1], x[0]]), log_scale

    def _inverse_and_log_det(self, y):
        shift, log_scale = self.net(y[1:])
        return jnp.stack([y[1], (y[0] - shift) * jnp.exp(-log_scale)]), -log_scale


class Warped(dist.Distribution):
    """A logistic distribution whose location a layer makes from a parameter."""

    layer: eqx.nn.Linear
    context: jax.Array = dist.parameter(constraints.real_vector)
    support = constraints.real

    def _mean(self):
        return self.layer(self.context)[0]

    def _log_prob(self, x):
        return jax.scipy.stats.logistic.logpdf(x, self._mean())

    def _log_tails(self, x):
        return jax.nn.log_sigmoid(x - self._mean()), jax.nn.log_sigmoid(self._mean() - x)
