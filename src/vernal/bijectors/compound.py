"""Bijectors made of other bijectors."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.hooks import WithLogDet, as_arrays
from vernal.constraints.base import Constraint, over_axes
from vernal.core.batched import Shape, padded_to
from vernal.core.module import field
from vernal.special.elementary import Floats


def checked_bijector(value: Any, owner: str) -> Bijector:
    if isinstance(value, Bijector):
        return value
    is_class = isinstance(value, type) and issubclass(value, Bijector)
    fix = f"Call it: {value.__name__}()." if is_class else "Join several with bijectors.Chain."
    raise TypeError(f"{owner} takes a bijector, not {value!r}. {fix}")


def consumed(ranks: dict[str, tuple[Bijector, int]]) -> dict[str, int]:
    """`_core_ranks` for bijectors. It omits any without arrays, which has no axes to align."""
    return {name: rank for name, (b, rank) in ranks.items() if b._core_ranks() or b._held_ranks}


def check_same_kind(values: Constraint, bijector: Bijector, source: str) -> None:
    """Reject a mismatch of base measures, as between a simplex and unconstrained vectors."""
    if values._kind is not bijector.domain._kind:
        raise ValueError(
            f"{type(bijector._steps()[0]).__name__} takes values that are {bijector.domain}, but "
            f"those of {source} are {values}. Convert between the two sets with "
            "bijectors.biject_to, or with its Inverse."
        )


class Block(Bijector):
    """`base` applied to events with `n` more axes, which align with its last `n` batch axes."""

    base: Bijector
    n: int = field(static=True)

    def _prepare(self) -> None:
        object.__setattr__(self, "base", padded_to(self.base, self.n))
        super()._prepare()

    def _core_ranks(self) -> dict[str, int]:
        return consumed({"base": (self.base, self.n)})

    @property
    def domain(self) -> Constraint:
        return over_axes(self.base.domain, self.n)

    @property
    def codomain(self) -> Constraint:
        return over_axes(self.base.codomain, self.n)

    @property
    def _is_affine(self) -> bool:
        return self.base._is_affine

    def _joined(self, shape: Shape) -> Shape:
        joined, own = shape[: self.n], self.base.batch_shape[len(self.batch_shape) :]
        if any(size not in (1, wanted) for size, wanted in zip(own, joined, strict=False)):
            raise ValueError(
                f"The last batch axes of this {type(self.base).__name__} have shape {own}, which "
                f"does not broadcast to the event axes {joined}. Give them those sizes, or size 1."
            )
        return joined

    def _forward_shape(self, shape: Shape) -> Shape:
        return self._joined(shape) + self.base._forward_shape(shape[self.n :])

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._joined(shape) + self.base._inverse_shape(shape[self.n :])

    def _total(self, log_det: Any, value: Floats, source: Constraint) -> Floats:
        joined = value.shape[value.ndim - source.event_rank :][: self.n]
        shape = jnp.broadcast_shapes(jnp.shape(log_det), joined)
        return jnp.broadcast_to(log_det, shape).sum(tuple(range(-self.n, 0)))

    def _forward(self, x: Floats) -> Floats:
        return self.base._hooks._forward(x)

    def _inverse(self, y: Floats) -> Floats:
        return self.base._hooks._inverse(y)

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        y, log_det = self.base._hooks._forward_and_log_det(x)
        return y, self._total(log_det, x, self.domain)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        x, log_det = self.base._hooks._inverse_and_log_det(y)
        return x, self._total(log_det, y, self.codomain)

    def _pull_back(self, y: Floats) -> WithLogDet:
        x, log_det = self.base._pull_back(y)
        return x, self._total(log_det, y, self.codomain)

    def _is_increasing(self) -> Any:
        return self.base._is_increasing()

    def _steps(self) -> list[Bijector]:
        return self.base._steps()


class Inverse(Bijector):
    """The inverse of a bijector: its `forward` is the `inverse` of `base`.

    Args:
        base: The bijector to invert.

    >>> float(bijectors.Inverse(bijectors.Exp()).forward(1.0))
    0.0
    """

    base: Bijector

    def __init__(self, base: Bijector) -> None:
        self.base = checked_bijector(base, "Inverse")

    def _prepare(self) -> None:
        checked_bijector(self.base, "Inverse")
        super()._prepare()

    def _core_ranks(self) -> dict[str, int]:
        return consumed({"base": (self.base, 0)})

    @property
    def domain(self) -> Constraint:
        return self.base.codomain

    @property
    def codomain(self) -> Constraint:
        return self.base.domain

    @property
    def _event_ranks(self) -> tuple[int, int]:
        source, target = self.base._event_ranks
        return target, source

    @property
    def _is_affine(self) -> bool:
        return self.base._is_affine

    def _forward_shape(self, shape: Shape) -> Shape:
        return self.base._inverse_shape(shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self.base._forward_shape(shape)

    def _forward(self, x: Floats) -> Floats:
        return self.base._hooks._inverse(x)

    def _inverse(self, y: Floats) -> Floats:
        return self.base._hooks._forward(y)

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        return as_arrays(*self.base._hooks._inverse_and_log_det(x))

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        return as_arrays(*self.base._hooks._forward_and_log_det(y))

    @property
    def _fills_the_line(self) -> bool:
        return self.base._fills_the_line

    @property
    def _scores_bounds(self) -> bool:
        return self.base._scores_bounds

    def _is_increasing(self) -> Any:
        return self.base._is_increasing()

    def _steps(self) -> list[Bijector]:
        steps = self.base._steps()[::-1]
        return [step.base if isinstance(step, Inverse) else Inverse(step) for step in steps]


class Chain(Bijector):
    """The composition of bijectors: `Chain([f, g])` computes f(g(x)), as in Distrax and TFP.

    `Chain([])` is the identity. `domain` is the domain of the last bijector in the list, and
    `codomain` is the codomain of the first. Either may be larger than the set that the whole chain
    covers.

    Args:
        bijectors: A list of bijectors, of which the last is applied first.

    >>> float(bijectors.Chain([bijectors.Affine(5.0), bijectors.Exp()]).forward(0.0))
    6.0
    """

    bijectors: tuple[Bijector, ...]

    def __init__(self, bijectors: Sequence[Bijector]) -> None:
        self.bijectors = _checked_links(bijectors)

    def _prepare(self) -> None:
        links = _checked_links(self.bijectors)
        object.__setattr__(self, "bijectors", links)
        for outer, inner in itertools.pairwise(links):
            check_same_kind(inner.codomain, outer, type(inner).__name__)
        object.__setattr__(self, "bijectors", tuple(block.base for block in self._blocks()))
        super()._prepare()

    def _extra_ranks(self) -> list[int]:
        """For each bijector, how many more event axes its input has than its own domain."""
        return _lined_up([link._event_ranks for link in self.bijectors])

    @property
    def _event_ranks(self) -> tuple[int, int]:
        ranks = [link._event_ranks for link in self.bijectors] or [(0, 0)]
        extra = _lined_up(ranks)
        return ranks[-1][0] + extra[-1], ranks[0][1] + extra[0]

    def _core_ranks(self) -> dict[str, int]:
        pairs = zip(self.bijectors, self._extra_ranks(), strict=True)
        return consumed({f"bijectors[{index}]": pair for index, pair in enumerate(pairs)})

    def _blocks(self) -> list[Block]:
        return list(map(Block, self.bijectors, self._extra_ranks()))

    @property
    def domain(self) -> Constraint:
        if not self.bijectors:
            return constraints.real
        return over_axes(self.bijectors[-1].domain, self._extra_ranks()[-1])

    @property
    def codomain(self) -> Constraint:
        if not self.bijectors:
            return constraints.real
        return over_axes(self.bijectors[0].codomain, self._extra_ranks()[0])

    @property
    def _is_affine(self) -> bool:
        return all(link._is_affine for link in self.bijectors)

    def _forward_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda s, b: b._forward_shape(s), self._blocks()[::-1], shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda s, b: b._inverse_shape(s), self._blocks(), shape)

    def _forward(self, x: Floats) -> Floats:
        return functools.reduce(lambda x, b: b._hooks._forward(x), self.bijectors[::-1], x)

    def _inverse(self, y: Floats) -> Floats:
        return functools.reduce(lambda y, b: b._hooks._inverse(y), self.bijectors, y)

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        return _walk(self._blocks()[::-1], Block._forward_and_log_det, x)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        return _walk(self._blocks(), Block._inverse_and_log_det, y)

    def _pull_back(self, y: Floats) -> WithLogDet:
        return _walk(self._blocks(), Block._pull_back, y)

    def _is_increasing(self) -> Any:
        return functools.reduce(lambda a, b: a == b._is_increasing(), self.bijectors, True)

    def _steps(self) -> list[Bijector]:
        return [step for link in self.bijectors[::-1] for step in link._steps()]


def _lined_up(ranks: list[tuple[int, int]]) -> list[int]:
    growths = [target - source for source, target in ranks]
    needs = [source - sum(growths[i + 1 :]) for i, (source, _) in enumerate(ranks)]
    return [max(needs) - need for need in needs]


def _walk(
    blocks: list[Block], step: Callable[[Block, Floats], WithLogDet], value: Floats
) -> WithLogDet:
    total = jnp.zeros((), value.dtype)
    for block in blocks:
        value, log_det = step(block, value)
        total = total + log_det
    return value, total


def _checked_links(bijectors: Any) -> tuple[Bijector, ...]:
    if not isinstance(bijectors, list | tuple):
        raise TypeError(f"Chain takes a list, as in Chain([f, g]), not {bijectors!r}.")
    return tuple(checked_bijector(link, "Each entry of a Chain") for link in bijectors)
