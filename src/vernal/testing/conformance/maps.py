"""The checks of a bijector. A few programs are compiled, and serve all of its members."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import vmap

from vernal import constraints
from vernal.bijectors import biject_to
from vernal.core.batched import Shape
from vernal.core.partition import combine, partition
from vernal.core.skeleton import Packed
from vernal.core.stacking import stack
from vernal.parameters.unconstrained import Unconstrained
from vernal.testing.conformance.compiling import quick_jit
from vernal.testing.conformance.findings import Finding, first, shown
from vernal.transforms.vmap import filter_vmap

_POINTS = 32
_NUDGE = 0.1  # Of the free parameters, for the member that is near the first.
_TOLERANCE = 1e-4  # Loose enough for an inverse that is found by iteration.
_STEP, _GRADIENT_TOLERANCE = 1e-6, 1e-3
_MOST_KINKS = 2  # A difference may straddle a knot, or the bend of a ReLU, at so many points.
_FARTHEST = 5.0  # Of the free coordinates of a point. Two points lie that far out.
_WAYS = "forward", "inverse"


def check_maps(bijector: Any, indices: list[Shape], shape: Shape, rng: Any) -> Iterator[Finding]:
    with jax.enable_x64(True):
        whole = bijector._cast(np.float64)
        members = [whole[index] for index in indices]
        labels = [f"bijector{list(index) if index else ''}" for index in indices]
        members, labels = [*members, _nudged(members[0], rng)], [*labels, "near the bijector"]
        free_shape = biject_to(members[0].domain)._inverse_shape(shape) if shape else ()
        spreads = np.geomspace(0.3, 2, _POINTS).reshape(-1, *[1] * len(free_shape))
        free = np.clip(spreads * rng.normal(size=(_POINTS, *free_shape)), -_FARTHEST, _FARTHEST)
        free[-2], free[-1] = -_FARTHEST, _FARTHEST
        results = [jax.device_get(_measure(Packed(member), free)) for member in members]
        faults = [
            finding._replace(seen=f"{finding.seen} ({label})")
            for result, label in zip(results, labels, strict=True)
            for finding in _against_autodiff(result)
        ]
        yield from faults
        yield from _across_batches(whole, indices, members, results)
        if not faults:
            yield from _gradients(members[-1], results[-1], rng)
    if not faults:
        yield from _in_own_precision(bijector[indices[0]], results[0])


def _free_parameters(member: Any) -> tuple[Any, Any]:
    """The arrays that `nn.Learnable` would train, and the way back from them to a bijector."""
    try:
        params, *rest = partition(Unconstrained(member, {}, {}))
    except ValueError:  # A parameter is an integer, or lies on the edge of its domain.
        return None, lambda _: member
    return params, lambda params: combine(params, *rest)._built()


def _noise_like(params: Any, rng: Any) -> Any:
    """Smaller for the weights of a wide layer, so that its outputs move about as far."""
    return jax.tree.map(
        lambda a: rng.normal(size=a.shape) / max((*a.shape[-1:], 1)) ** 0.25, params
    )


def _nudged(member: Any, rng: Any) -> Any:
    params, rebuild = _free_parameters(member)
    noise = _noise_like(params, rng)
    return rebuild(
        jax.tree.map(lambda a, b: jnp.asarray(np.asarray(a) + _NUDGE * b), params, noise)
    )


def _coordinates(values: Any, support: Any) -> Any:
    """Those of one value that a density is taken over."""
    if isinstance(support, type(constraints.simplex)):
        return values[:-1]
    if isinstance(support, type(constraints.lower_cholesky) | type(constraints.positive_definite)):
        return values[np.tril_indices(len(values))]
    return values.ravel()


@quick_jit
def _measure(packed: Packed, free: Any) -> dict[str, Any]:
    member = packed.unpack()
    onto = biject_to(member.domain)

    def log_volume(free: Any) -> Any:
        def both(free: Any) -> Any:
            x = onto.forward(free)
            return _coordinates(x, member.domain), _coordinates(member.forward(x), member.codomain)

        before, after = (j.reshape(len(j), -1) for j in jax.jacrev(both)(free))
        return jnp.linalg.slogdet(after)[1] - jnp.linalg.slogdet(before)[1]

    x = onto.forward(free)
    y, forward = member.forward_and_log_det(x)
    back, inverse = member.inverse_and_log_det(y)
    return {
        "x": x,
        "forward": (y, forward),
        "inverse": (back, inverse),
        "forward alone": (member.forward(x), member.forward_log_det_jacobian(x)),
        "inverse alone": (member.inverse(y), member.inverse_log_det_jacobian(y)),
        "is inside": member.codomain.contains(y),
        "wanted": vmap(log_volume)(free),
    }


def _differ(found: Any, wanted: Any) -> np.ndarray:
    """For each point."""
    is_close = np.isclose(found, wanted, rtol=_TOLERANCE, atol=_TOLERANCE)
    return ~is_close.reshape(_POINTS, -1).all(1)


def _against_autodiff(result: dict[str, Any]) -> Iterator[Finding]:
    x, wanted, (y, forward), (back, inverse) = (result[n] for n in ("x", "wanted", *_WAYS))
    if not result["is inside"].all():
        row = first(~result["is inside"])
        seen = f"x = {shown(x[row])} gives {shown(y[row])}, which is outside it"
        yield Finding(
            "codomain", seen, "Set domain and codomain to the sets that the bijector maps between."
        )
        return
    # Where the map is flatter than this, even float64 cannot tell the points apart.
    is_resolved = ~(np.maximum(wanted, forward) < -20 * np.size(x[0]))
    if (differs := _differ(back, x) & is_resolved).any():
        row = first(differs)
        seen = f"x = {shown(x[row])} comes back as {shown(back[row])}"
        yield Finding(
            "round trip", seen, "The inverse is wrong, or the forward map is not one-to-one."
        )
    for way, found, sign in (("forward", forward, 1), ("inverse", inverse, -1)):
        if (differs := _differ(found, sign * wanted) & is_resolved).any():
            row = first(differs)
            yield Finding(
                f"{way} log-determinant",
                f"it is {shown(found[row])}, but the Jacobian gives {shown(sign * wanted[row])}, "
                f"at x = {shown(x[row])}",
                "It must be log |det| of that direction's own Jacobian: check its sign, and that "
                "it is summed over the coordinates of a vector.",
            )
        for fused, alone in zip(result[way], result[f"{way} alone"], strict=True):
            if (differs := _differ(alone, fused) & is_resolved).any():
                row = first(differs)
                seen = f"it gives {shown(fused[row])}, and the separate method {shown(alone[row])}"
                yield Finding(
                    f"{way}_and_log_det",
                    seen,
                    "The combined hook and the separate hook must agree.",
                )


@quick_jit
def _in_batches(whole: Packed, stacked: Packed, x: Any, y: Any) -> dict[str, Any]:
    """`x` and `y` have an axis of points, and then one of members."""

    def both(bijector: Any, x: Any, y: Any) -> Any:
        return bijector.forward_and_log_det(x), bijector.inverse_and_log_det(y)

    def by_member(x: Any, y: Any) -> Any:
        return filter_vmap(both)(stacked.unpack(), x, y)

    found = {"stacking": both(stacked.unpack(), x, y), "vmap": vmap(by_member)(x, y)}
    if axes := tuple(range(2, 2 + len(whole.unpack().batch_shape))):
        found["batch"] = both(whole.unpack(), jnp.expand_dims(x, axes), jnp.expand_dims(y, axes))
    return found


def _across_batches(
    whole: Any, indices: list[Shape], members: list[Any], results: list[Any]
) -> Iterator[Finding]:
    x = np.stack([result["x"] for result in results], 1)
    y = np.stack([result["forward"][0] for result in results], 1)
    if not jax.tree.leaves(Packed(whole)):  # There is nothing to stack, and all members are one.
        members, x, y = members[:1], x[:, :1], y[:, :1]
    found = jax.device_get(_in_batches(Packed(whole), Packed(stack(members)), x, y))
    for check, ways in found.items():
        for place, index in enumerate(indices if check == "batch" else [()] * len(members)):
            alone = jax.tree.leaves([results[place][way] for way in _WAYS])
            for together, wanted in zip(jax.tree.leaves(ways), alone, strict=True):
                own = together[(slice(None), place, *index)]
                if (differs := _differ(own, wanted) & ~_differ(wanted, wanted)).any():
                    row = first(differs)
                    yield Finding(
                        check,
                        f"a member gives {shown(own[row])} among others, but {shown(wanted[row])} "
                        "alone",
                        "The hook reduces over batch axes, indexes them or reads their size. Count "
                        "axes from the end, as in sum(-1) and x[..., 0].",
                    )


def _gradients(member: Any, result: dict[str, Any], rng: Any) -> Iterator[Finding]:
    """Along one random direction in the parameters, and one in the argument."""
    params, rebuild = _free_parameters(member)
    direction = _noise_like(params, rng)

    def score(way: str, onto: Any, steps: Any, point: Any) -> Any:
        moved = rebuild(jax.tree.map(lambda a, b: a + steps[0] * b, params, direction))
        free = onto.inverse(point)
        point = onto.forward(free + steps[1] * _wave(free))
        value, log_det = getattr(moved, f"{way}_and_log_det")(point)
        return (_wave(value) * value).sum() + log_det

    sides = (member.domain, result["x"]), (member.codomain, result["forward"][0])
    for way, (side, point) in zip(_WAYS, sides, strict=True):
        own = functools.partial(score, way, biject_to(side))
        probe = quick_jit(functools.partial(_derivatives_and_differences, own))
        derivatives, differences = jax.device_get(probe(point))
        for column, name in enumerate(("parameters", "argument")):
            found, wanted = derivatives[:, column], differences[:, column]
            differs = ~np.isclose(found, wanted, rtol=_GRADIENT_TOLERANCE, atol=_GRADIENT_TOLERANCE)
            is_lost = ~np.isfinite(found) & np.isfinite(wanted)
            if is_lost.any() or (differs & np.isfinite(wanted)).sum() > _MOST_KINKS:
                row = first(is_lost if is_lost.any() else differs & np.isfinite(wanted))
                yield Finding(
                    f"gradient of {way} in its {name}",
                    f"it is {shown(found[row])}, but finite differences give {shown(wanted[row])}, "
                    f"at {shown(point[row])}",
                    "Look for a stop_gradient, a custom derivative, or a jnp.where whose unused "
                    "branch is not finite.",
                )


def _wave(like: Any) -> np.ndarray:
    return np.cos(np.arange(like.size)).reshape(like.shape)


def _derivatives_and_differences(score: Any, points: Any) -> tuple[Any, Any]:
    steps = _STEP * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])
    at_steps = vmap(jax.value_and_grad(score), (0, None))
    values, derivatives = vmap(at_steps, (None, 0))(steps, points)
    return derivatives[:, 0], (values[:, 1:3] - values[:, 3:]) / (2 * _STEP)


def _in_own_precision(member: Any, result: dict[str, Any]) -> Iterator[Finding]:
    x = result["x"].astype(member._float_type)
    run = quick_jit(lambda packed, x: packed.unpack().forward_and_log_det(x))
    for found, wanted in zip(run(Packed(member), x), result["forward"], strict=True):
        is_in_range = abs(wanted) < jnp.finfo(x.dtype).max
        if (is_lost := ~np.isfinite(np.asarray(found, float)) & is_in_range).any():
            row = first(is_lost)
            seen = f"it gives {shown(found[row])} for {shown(wanted[row])}, at {shown(x[row[0]])}"
            yield Finding(str(x.dtype), seen, "A step of the formula overflows, or takes log(0).")
