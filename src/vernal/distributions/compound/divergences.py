"""KL between compounds, by reducing it to that between their parts."""

import jax.numpy as jnp

from vernal.bijectors import Bijector
from vernal.core.module import copy_with
from vernal.core.skeleton import split
from vernal.core.trees import is_traced
from vernal.distributions.base import Distribution
from vernal.distributions.compound.independent import Independent
from vernal.distributions.compound.transformed import Transformed
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.kl_registry import kl_divergence, no_rule, reduction, register_kl
from vernal.distributions.multivariate.gaussian import Gaussian
from vernal.distributions.multivariate.normal import with_root
from vernal.special import linalg
from vernal.special.elementary import Floats


@register_kl(Independent, Independent)
@reduction
def _independent(p: Independent, q: Independent) -> Floats:
    n = min(p.n, q.n)
    inner = kl_divergence(p.base.to_event(p.n - n), q.base.to_event(q.n - n))
    return inner.sum(tuple(range(-n, 0)))


@register_kl(Independent, Gaussian)
@register_kl(Gaussian, Independent)
@reduction
def _diagonal_and_full(p: Distribution, q: Distribution) -> Floats:
    first, second = map(_as_gaussian, (p, q))
    if first is None or second is None:
        raise no_rule(p, q)
    return kl_divergence(first, second)


@register_kl(Transformed, Distribution)
@register_kl(Distribution, Transformed)
@reduction
def _transformed(p: Distribution, q: Distribution) -> Floats:
    """One bijector applied to both sides changes nothing, so it gets no gradient either."""
    (first, steps), (second, other_steps) = map(_unwrapped, (p, q))
    error = no_rule(p, q, " through different bijectors")
    (arrays, skeleton), (other_arrays, other_skeleton) = split(steps), split(other_steps)
    if skeleton != other_skeleton:
        raise error
    is_same = jnp.asarray(True)
    for ours, theirs in zip(arrays, other_arrays, strict=True):
        is_same &= (ours == theirs).all(tuple(range(len(p.batch_shape) - ours.ndim, 0)))
    if not is_traced(is_same) and not is_same.all():
        raise error
    return kl_divergence(first, second) * jnp.where(is_same, 1.0, jnp.nan)


def _unwrapped(d: Distribution) -> tuple[Distribution, list[Bijector]]:
    """The innermost base, with the affine maps that it can absorb, and the other maps in order."""
    if isinstance(d, Independent) and isinstance(d.base, Transformed | Independent):
        base, steps = _unwrapped(d.base)
        return base.expand(d.base.batch_shape).to_event(d.n), steps
    if not isinstance(d, Transformed):
        return d, []
    base, steps = _unwrapped(d.base)
    steps = steps + d.bijector._steps()
    while steps and steps[0]._is_affine and (absorbed := _absorbed(base, steps[0])) is not None:
        base, steps = absorbed, steps[1:]
    return base, steps


def _absorbed(base: Distribution, step: Bijector) -> Distribution | None:
    each = base
    while isinstance(each, Independent):
        each = each.base
    if step._is_elementwise and each._is_symmetric and len(each._declared()) == 2:
        loc, scale = (each._parameters()[name] for name in ("loc", "scale"))
        loc = step._hooks._forward(loc)
        moved = copy_with(each, {"loc": loc, "scale": scale * abs(step._slope(loc))})
        return moved.to_event(len(base.event_shape))
    if (gaussian := _as_gaussian(base)) is None:
        return None
    # Every affine step is lower triangular, and the sign of a column does not matter.
    root = jnp.moveaxis(step._linear(jnp.moveaxis(gaussian._lower_root(), -1, 0)), 0, -1)
    root = root * jnp.sign(linalg.diagonal(root))[..., None, :]
    return with_root(step._hooks._forward(gaussian.loc), root)


def _as_gaussian(d: Distribution) -> Gaussian | None:
    if isinstance(d, Independent) and d.n == 1 and _is_normal(d.base):
        scale = d.stddev()
        return with_root(d.mean(), scale[..., None] * jnp.eye(scale.shape[-1], dtype=scale.dtype))
    return d if isinstance(d, Gaussian) else None


def _is_normal(d: Distribution) -> bool:
    return isinstance(d, Normal) and d._as_normals() is not None
