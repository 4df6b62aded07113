"""`kl_divergence`: finding the rule for a pair of families, and what surrounds every rule."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.core.batched import Shape
from vernal.core.kernels import numeric_kernel, standard_promotion
from vernal.core.precision import at_least_float32
from vernal.distributions.base import Distribution
from vernal.special.elementary import with_value

Rule = Callable[[Any, Any], Any]

# A divergence this little below 0 is rounding. One further below is a fault, and is left to show.
_ROUNDING = 1e-3
_RULES: dict[tuple[type, type], Rule] = {}
_REDUCTIONS: set[Rule] = set()


def register_kl(first: type[Distribution], second: type[Distribution]) -> Callable[[Rule], Rule]:
    """Register a formula for KL(p || q) between two families and their subclasses.

    It returns a decorator for a function `rule(p, q)`. Like a family's hooks, the function receives
    parameters in at least float32, and need not broadcast its result. Register it before compiling
    anything that uses the pair.

    Args:
        first: The class of `p`.
        second: The class of `q`.

    >>> class Count(dist.Poisson):
    ...     pass
    >>> @dist.register_kl(Count, dist.Geometric)
    ... def count_and_geometric(p, q):
    ...     return -p.entropy() - jnp.log(q.probs) - p.rate * jnp.log1p(-q.probs)
    >>> round(float(dist.kl_divergence(Count(1.0), dist.Geometric(probs=0.5))), 3)
    0.081
    """
    for family in (first, second):
        if not (isinstance(family, type) and issubclass(family, Distribution)):
            raise TypeError(f"register_kl takes two distribution classes, not {family!r}.")

    def register(rule: Rule) -> Rule:
        _RULES[first, second] = rule
        return rule

    return register


def reduction(rule: Rule) -> Rule:
    """Mark a rule that only calls `kl_divergence` on parts. It sees concrete arrays as they are."""
    _REDUCTIONS.add(rule)
    return rule


def kl_divergence(p: Distribution, q: Distribution) -> Float[Array, "..."]:
    """The Kullback-Leibler divergence KL(p || q) in nats, from a formula for the pair.

    A pair without a formula raises `NotImplementedError`. Use `kl_monte_carlo` for those.

    Args:
        p: The distribution that the log ratio is averaged over.
        q: A distribution with the same event shape. The batch shapes broadcast.

    >>> float(dist.kl_divergence(dist.Normal(0.0, 1.0), dist.Normal(3.0, 1.0)))
    4.5
    """
    shape, rule = common_batch_shape(p, q), _rule(p, q)
    return (_apply if rule in _REDUCTIONS else _apply_compiled)(rule, p, q, shape)


def common_batch_shape(p: Any, q: Any) -> Shape:
    if not (isinstance(p, Distribution) and isinstance(q, Distribution)):
        raise TypeError(f"A divergence is between two distributions, not {p!r} and {q!r}.")
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"p has event_shape {p.event_shape} but q has {q.event_shape}. Give both the same "
            "event shape, with to_event if necessary."
        )
    if (p._is_discrete and not q._has_atoms) or (q._is_discrete and not p._has_atoms):
        raise ValueError(
            f"Of {type(p).__name__} and {type(q).__name__}, one has a mass and the other a "
            "density, so their divergence is undefined. Compare two discrete distributions, or "
            "two continuous ones."
        )
    try:
        return jnp.broadcast_shapes(p.batch_shape, q.batch_shape)
    except ValueError:
        raise ValueError(
            f"The batch shapes of p and q, {p.batch_shape} and {q.batch_shape}, do not broadcast. "
            "For all pairs, pass p[:, None]."
        ) from None


def _rule(p: Distribution, q: Distribution) -> Rule:
    for pair in ((a, b) for a in type(p).__mro__ for b in type(q).__mro__):
        if pair in _RULES:
            return _RULES[pair]
    raise no_rule(p, q)


def no_rule(p: Distribution, q: Distribution, detail: str = "") -> NotImplementedError:
    return NotImplementedError(
        f"There is no formula for KL({type(p).__name__} || {type(q).__name__}){detail}. Estimate "
        "it with dist.kl_monte_carlo(p, q, key, num_samples), or add one with dist.register_kl."
    )


@standard_promotion()
def _apply(rule: Rule, p: Distribution, q: Distribution, shape: Shape) -> Float[Array, "..."]:
    dtype = jnp.result_type(float, *p._dtype_leaves(), *q._dtype_leaves())
    p, q = (d._cast(at_least_float32(dtype)) for d in (p, q))
    spoiled = jnp.where(p._is_valid() & q._is_valid(), 1.0, jnp.nan)
    found = jnp.broadcast_to(rule(p, q), shape) * spoiled
    return with_value(found, (found < 0) & (found > -_ROUNDING), 0.0).astype(dtype)


_apply_compiled = numeric_kernel(_apply)
