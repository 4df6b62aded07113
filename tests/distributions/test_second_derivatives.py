"""Second derivatives that are easily lost."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np

from tests.distributions.families import run
from vernal import distributions as dist


def test_negative_binomial_on_its_way_to_a_poisson():
    def log_prob(t):
        return dist.NegativeBinomial(jnp.exp(t), logits=2 - t).log_prob(11)

    def exact(t):
        n, odds = mpmath.exp(t), mpmath.exp(2 - t)
        return mpmath.log(mpmath.rf(n, 11) * odds**11) - (n + 11) * mpmath.log1p(odds)

    with mpmath.workdps(40):
        expected = [float(mpmath.diff(exact, t, 2)) for t in (10, 14)]
    np.testing.assert_allclose(expected, [4.61e-5, 8.48e-7], rtol=2e-3)
    modes = jax.vmap(lambda t: (jax.hessian(log_prob)(t), jax.grad(jax.grad(log_prob))(t)))
    for found in run(modes, np.float32([10, 14])):
        # A few float32 ULPs of terms of size 10.
        np.testing.assert_allclose(found, expected, rtol=0, atol=4e-6)


def test_a_mixture_inside_a_scan():
    """JAX 0.10 forgets custom rules there when it takes the first gradient."""

    def total(m):
        d = dist.Mixture(dist.Categorical(probs=[0.5, 0.5]), dist.Normal(jnp.stack([m, 0]), 1.0))
        return jax.lax.map(d.log_prob, jnp.arange(2.0)).sum()

    def exact(m):
        return sum(mpmath.log(mpmath.npdf(x, m) + mpmath.npdf(x)) for x in range(2))

    expected = float(mpmath.diff(exact, 2, 2))
    np.testing.assert_allclose(run(jax.hessian(total), np.float32(2)), expected, rtol=1e-5)
