"""Checks that batch axes behave as such, whatever adds, moves or removes them."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal.core.batched import Shape
from vernal.core.skeleton import Packed, Skeleton, split
from vernal.core.trees import path_name
from vernal.testing.conformance.compiling import quick_jit
from vernal.testing.conformance.findings import Finding, Mask, Numbers, described, first, shown
from vernal.testing.conformance.members import GRID, mixed_grid, owners
from vernal.testing.conformance.methods import DEPTH, QUANTILES, SAMPLERS, Methods, call
from vernal.testing.conformance.significance import SIGMAS, centred_ranks
from vernal.testing.conformance.subject import Subject

LEVELS = np.array([0.04, 0.15, 0.3, 0.45, 0.55, 0.7, 0.85, 0.96])

_ACROSS_MEMBERS = (
    "The hook reduces over batch axes, indexes them or reads their size. Count axes from the end, "
    "as in sum(-1), x[..., 0] and shape[-1]."
)


def undeclared_arrays(d: Any, name: str = "d") -> Iterator[Finding]:
    for path, leaf in jax.tree.leaves_with_path(d._full_shapes(d.batch_shape)):
        if isinstance(leaf, jax.Array | np.ndarray):
            yield Finding(
                "fields",
                f"{path_name(name, path)} is an array but not a parameter",
                "It would miss the batch axes, and go stale in replace(). Declare it with "
                "dist.parameter, or compute it in a property.",
            )


def transformed_shapes(d: Any) -> Iterator[Finding]:
    """Whether the axes that JAX adds, and those that indexing leaves, are the batch axes."""
    batch, (arrays, skeleton) = d.batch_shape, split(d)

    def nested(arrays: Any) -> Any:
        return jax.vmap(jax.vmap(lambda _: arrays, out_axes=len(batch)))(jnp.zeros((5, 3)))

    ways: dict[str, tuple[Callable[[Any], Any], Shape]] = {
        "vmap": (nested, (5, *batch, 3)),
        "scan": (lambda a: jax.lax.scan(lambda c, _: (c, a), None, length=3)[1], (3, *batch)),
        "stacking": (lambda a: [jnp.stack([array] * 3) for array in a], (3, *batch)),
        "indexing": (lambda a: split(skeleton.join(nested(a))[1:, ..., 0])[0], (4, *batch)),
        "eval_shape": (lambda a: split(skeleton.join(a).replace())[0], batch),
    }
    for name, (way, wanted) in ways.items():
        try:
            made = skeleton.join(jax.eval_shape(way, arrays))
            if (made.batch_shape, made.event_shape) == (wanted, d.event_shape):
                continue
            seen = (
                f"batch_shape and event_shape become {made.batch_shape} and {made.event_shape}, "
                f"not {wanted} and {d.event_shape}"
            )
        except Exception as error:
            seen = f"it raises {described(error)}"
        yield Finding(name, seen, _stored_shape(d))


def _stored_shape(d: Any) -> str:
    names = [f.name for f in dataclasses.fields(d) if f.metadata.get("static") and f.repr]
    suspects = f" (static fields: {', '.join(names)})" if names else ""
    return f"A shape is stored{suspects} or counted from the front. Read it from the last axes."


def other_batch_shapes(d: Any, methods: Methods, subject: Subject) -> Iterator[Finding]:
    """Trace each method with no batch axes, and on an empty batch with padded parameters."""
    arrays = subject.member.arrays
    layouts = {
        "no batch axes": ((), [()] * len(arrays)),
        "empty, padded batch": ((0, 3), [(0, 3)] + [(1, 1)] * (len(arrays) - 1)),
    }
    # The rest would trace the same hooks again, and some are slow to trace.
    names = [name for name in methods.names() if d._defines(f"_{name}")]
    names += methods.names(["log_cdf"]) if d._defines("_log_tails") else []
    for check, (batch, leads) in layouts.items() if arrays else ():
        likes = [
            jax.ShapeDtypeStruct(lead + array.shape, array.dtype)
            for lead, array in zip(leads, arrays, strict=True)
        ]
        for name in names:
            like = jax.ShapeDtypeStruct((1, *batch, *methods.argument_shape(name)), methods.dtype)
            try:
                jax.eval_shape(
                    lambda arrays, x, name=name: call(methods.skeleton.join(arrays), name, x, 1),
                    likes,
                    subject.keys[0] if name in SAMPLERS else like,
                )
            except Exception as error:
                yield Finding(
                    check,
                    f"{name} with batch_shape {batch} raises {described(error)}",
                    "Parameters have any number of batch axes, of size 1 where they are shared. "
                    "Count axes from the end, broadcast before stacking, and avoid reshape(-1).",
                )


def separate_members(methods: Methods, subjects: list[Subject]) -> Iterator[Finding]:
    """Whether each member gives the same results among others as among copies of itself."""
    owner, arrays = owners(len(subjects)), mixed_grid([s.member for s in subjects])
    for name in methods.names():
        if name in SAMPLERS:
            argument = subjects[0].keys[0]
        else:
            points = [arguments_for(name, subject) for subject in subjects]
            argument = np.moveaxis(np.stack(points)[owner], len(GRID), 0)
            argument = argument[np.arange(DEPTH[name]) % len(points[0])]
        together = methods.run(name, arrays, argument).value
        for index, subject in enumerate(subjects):
            if name == "sample":
                alone = subject.batches[0]
            elif name in SAMPLERS:
                continue  # It is compared with `sample` later.
            else:
                alone = methods.run(name, subject.member.grid(), argument).value
            a, b = (values[:, owner == index] for values in (together, alone))
            differs = _differ(a, b, subject.eps)
            if differs.any() and (name != "sample" or _differ_in_law(a, b, differs)):
                place = first(differs)
                seen = f"it gives {shown(b[place])} in one batch and {shown(a[place])} in another"
                yield Finding(f"{name} across a batch", f"{seen}, for one member", _ACROSS_MEMBERS)
                methods.drop(name)
                break


def arguments_for(name: str, subject: Subject) -> Numbers:
    """A few ordinary arguments for a method."""
    if name in QUANTILES:
        return LEVELS
    return subject.probes if DEPTH[name] > 1 else np.zeros(1)


def _differ(a: Numbers, b: Numbers, eps: float, floor: float = 0.0) -> Mask:
    return ~np.isclose(a, b, rtol=eps**0.5, atol=floor, equal_nan=True)


def _differ_in_law(a: Numbers, b: Numbers, differs: Mask) -> bool:
    """A correct rejection sampler may give other draws among other members, but no shifted ones."""
    count = a.shape[0] * a.shape[1]
    pooled = np.concatenate([a.reshape(count, -1), np.where(differs, b, a).reshape(count, -1)])
    ranks = centred_ranks(pooled)
    features = np.hstack([ranks, abs(ranks)])
    changes = features[:count] - features[count:]
    return bool(np.any(abs(changes.sum(0)) > SIGMAS * np.sqrt((changes**2).sum(0))))


def transformed_values(
    d: Any, methods: Methods, subjects: list[Subject], indices: list[Shape]
) -> Iterator[Finding]:
    """Whether `log_prob` is the same under scan and vmap, and on the arrays as they were given."""
    arrays = mixed_grid([subject.member for subject in subjects])
    x = np.stack([s.probes[3] for s in subjects])[owners(len(subjects))].astype(methods.dtype)
    given = Packed(d._cast(methods.dtype))
    try:
        mapped, compact = map(np.asarray, _log_probs(given, methods.skeleton, arrays, x))
    except Exception as error:
        yield Finding("log_prob under vmap", f"it raises {described(error)}", _ACROSS_MEMBERS)
        return
    pairs = {
        "log_prob under vmap": (mapped, methods.run("log_prob", arrays, x).value[0]),
        "log_prob of shared parameters": (
            np.array([compact[index] for index in indices]),
            np.concatenate([s.at("log_prob", x[0, :1]) for s in subjects[: len(indices)]]),
        ),
    }
    for check, (found, wanted) in pairs.items():
        # Another program rounds differently, and the terms of a log density may be large.
        if (differs := _differ(found, wanted, 1e-5, 1e-2)).any():
            place = first(differs)
            seen = f"it gives {shown(found[place])}, but {shown(wanted[place])} in a full batch"
            yield Finding(check, seen, _ACROSS_MEMBERS)


@quick_jit
def _log_probs(given: Packed, skeleton: Skeleton, arrays: Any, x: Array) -> tuple[Array, Array]:
    def row(_: None, inputs: Any) -> tuple[None, Array]:
        return None, jax.vmap(lambda arrays, x: skeleton.join(arrays).log_prob(x))(*inputs)

    return jax.lax.scan(row, None, (arrays, x))[1], given.unpack().log_prob(x[0, 0])
