"""Write a family of your own, check it, and have a network predict it."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.special import betaln, xlog1py, xlogy

import vernal as vn
from vernal import constraints, nn
from vernal import distributions as dist


class Kumaraswamy(dist.Distribution):
    """A share between 0 and 1, with P(X > x) = (1 - x^a)^b."""

    a: jax.Array = dist.parameter(constraints.positive)
    b: jax.Array = dist.parameter(constraints.positive)
    support = constraints.unit_interval

    def _log_prob(self, x):
        return jnp.log(self.a * self.b) + xlogy(self.a - 1, x) + xlog1py(self.b - 1, -(x**self.a))

    def _log_sf(self, x):
        return self.b * jnp.log1p(-(x**self.a))

    def _icdf(self, q):
        return (-jnp.expm1(jnp.log1p(-q) / self.b)) ** (1 / self.a)

    def _mean(self):
        return self.b * jnp.exp(betaln(1 + 1 / self.a, self.b))


def main(steps=2000):
    vn.testing.check_distribution(Kumaraswamy(jnp.array([0.7, 2.0, 5.0]), jnp.array(3.0)))
    print("Kumaraswamy passes its checks.")

    data_key, head_key, fit_key = jax.random.split(jax.random.key(0), 3)
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 1))
    y = Kumaraswamy(jax.nn.softplus(3 + 2 * x[:, 0]), jnp.array(2.0)).sample(data_key)

    head = nn.Head(Kumaraswamy, 1, key=head_key)
    optimizer = optax.adam(optax.cosine_decay_schedule(0.05, steps))
    run = vn.fit(head, (x, y), key=fit_key, optimizer=optimizer, steps=steps, validation=None)
    prediction = vn.predict(run.model, [[-1.0], [0.0], [1.0]])
    print(f"At x = -1, 0 and 1, a is {prediction.a} and b is {prediction.b}.")
    print(f"The medians are {prediction.median()}.")
    return prediction


if __name__ == "__main__":
    main()
