"""`kl_monte_carlo`: the divergence between any two distributions, from draws."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike
from vernal.core.batched import spread
from vernal.core.counts import positive_count
from vernal.core.kernels import standard_promotion
from vernal.distributions.base import Distribution
from vernal.distributions.compound.transformed import Transformed
from vernal.distributions.kl_registry import common_batch_shape


def kl_monte_carlo(
    p: Distribution, q: Distribution, key: KeyLike, num_samples: Count = 1
) -> Float[Array, "..."]:
    """Estimate KL(p || q) for any pair, as the mean log density ratio over draws from `p`.

    The estimate is unbiased, except that a draw that rounds onto a bound counts as the nearest
    float inside the support. Its gradient with respect to `q` is unbiased too. Its gradient with
    respect to `p` is unbiased only if `p.reparameterized`.

    Args:
        p: The distribution to draw from.
        q: A distribution with the same event shape. The batch shapes broadcast.
        key: One random key.
        num_samples: The number of draws for each element of the result.

    >>> round(float(dist.kl_monte_carlo(dist.Normal(), dist.Laplace(), key, 100_000)), 2)
    0.07
    """
    shape = (positive_count(num_samples, "num_samples"), *common_batch_shape(p, q))
    while isinstance(p, Transformed) and isinstance(q, Transformed) and _share_a_fixed_map(p, q):
        p, q = p.base, q.base  # The ratio is the same, and their draws have not been squashed.
    # Draws of the whole shape, so that no two elements of the result share their noise.
    x = spread(p, shape[1:]).sample(key, shape[0])
    log_ratio = p.log_prob(x) - q.log_prob(x)
    if p._has_atoms and not q._is_discrete:  # A density gives a point mass no probability.
        x = jax.tree.map(lambda array: array.astype(log_ratio.dtype), x)
        with standard_promotion():
            log_ratio += jnp.where(p._atom_count(x) > q._atom_count(x), jnp.inf, 0)
    return log_ratio.mean(0)


def _share_a_fixed_map(p: Transformed, q: Transformed) -> bool:
    return not jax.tree.leaves((p.bijector, q.bijector)) and bool(p.bijector == q.bijector)
