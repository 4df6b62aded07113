"""Single distributions of a batch, held in NumPy, and valid changes to their parameters."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from vernal.constraints import Constraint
from vernal.constraints.domains import Whole
from vernal.core.batched import Batched, Shape
from vernal.core.precision import at_least_float32
from vernal.core.skeleton import Packed, Skeleton, split
from vernal.parameters.conversion import is_float
from vernal.parameters.parametrized import Parametrized
from vernal.special.elementary import Floats
from vernal.testing.conformance.compiling import quick_jit
from vernal.testing.conformance.findings import Numbers, shown

# Every method is compiled for this batch shape alone. Its slots hold one member many times over,
# or different members, or one member at each step of a finite difference.
GRID = (4, 8)
SLOTS = math.prod(GRID)

# Far enough to expose a formula that is right only at a scale of 1.
_NEIGHBOUR_STEP = 0.3


class Parameter(NamedTuple):
    name: str
    leaf: int
    constraint: Constraint


class Member(NamedTuple):
    """One unbatched distribution."""

    arrays: list[np.ndarray]
    skeleton: Skeleton
    origin: str

    def parameters(self) -> list[Parameter]:
        positions = {id(array): i for i, array in enumerate(self.arrays)}
        return [
            Parameter(name, positions[id(array)], constraint)
            for name, array, constraint in _declared(self.skeleton.join(self.arrays), "")
            if id(array) in positions
        ]

    def real_parameters(self) -> list[Parameter]:
        return [
            p
            for p in self.parameters()
            if not (p.constraint.is_discrete or isinstance(p.constraint, Whole))
        ]

    def grid(self) -> list[np.ndarray]:
        return mixed_grid([self])

    def grid_with(self, parameter: Parameter, values: Numbers) -> list[np.ndarray]:
        """The grid, with a value of this parameter for each slot."""
        arrays = self.grid()
        arrays[parameter.leaf] = values.reshape(arrays[parameter.leaf].shape)
        return arrays

    def direction(self, parameter: Parameter, rng: np.random.Generator) -> Numbers:
        shape = parameter.constraint._raw_shape(self.arrays[parameter.leaf].shape)
        return np.asarray(rng.uniform(0.5, 1, shape) * rng.choice([-1, 1], shape))

    def moved(self, parameter: Parameter, direction: Numbers, steps: Numbers) -> Numbers:
        """The parameter after each step in its unconstrained form. Entries on a bound stay."""
        value = self.arrays[parameter.leaf]
        shifts = np.multiply.outer(steps, direction).astype(value.dtype)
        return np.asarray(_moved(Packed(parameter.constraint), value, shifts))

    def neighbour(self, rng: np.random.Generator) -> "Member":
        """A member whose every real parameter is different, if it can be."""
        member = self._replace(origin=f"near {self.origin}")
        for count in range(len(self.real_parameters())):
            parameter = member.real_parameters()[count]
            steps = _NEIGHBOUR_STEP * 0.5 ** np.arange(SLOTS)
            for value in member.moved(parameter, member.direction(parameter, rng), steps):
                arrays = list(member.arrays)
                arrays[parameter.leaf] = np.array(value)
                if (candidate := member._replace(arrays=arrays))._is_in_domain():
                    member = candidate
                    break
        return member

    def _is_in_domain(self) -> bool:
        return all(np.all(p.constraint.contains(self.arrays[p.leaf])) for p in self.parameters())

    def __str__(self) -> str:
        values = ", ".join(f"{p.name}={shown(self.arrays[p.leaf])}" for p in self.parameters())
        return f"{self.origin}: {values}"


def spaced_indices(batch_shape: Shape, most: int) -> list[Shape]:
    """Those of at most this many members, evenly spaced through a batch."""
    size = math.prod(batch_shape)
    places = np.linspace(0, size - 1, min(size, most)).round().astype(int)
    return [tuple(map(int, np.unravel_index(place, batch_shape))) for place in places]


def members_of(d: Any, indices: Sequence[Shape]) -> list[Member]:
    """The members at these batch indices, in at least float32."""
    working = at_least_float32(d._float_type)
    arrays, skeleton = split(d)
    likes = split(d._full_shapes(d.batch_shape), lambda leaf: hasattr(leaf, "shape"))[0]
    full = [
        np.broadcast_to(np.asarray(array, working if is_float(array) else None), like.shape)
        for array, like in zip(arrays, likes, strict=True)
    ]
    return [
        Member([np.array(a[index]) for a in full], skeleton, f"d{list(index) or ''}")
        for index in indices
    ]


def mixed_grid(members: Sequence[Member]) -> list[np.ndarray]:
    """The arrays of a batch whose slots hold these members in turn."""
    stacks = map(np.stack, zip(*(member.arrays for member in members), strict=True))
    return [stack[owners(len(members))] for stack in stacks]


def owners(count: int) -> np.ndarray:
    """Which of `count` members each slot holds. They differ along both axes."""
    rows, columns = np.indices(GRID)
    return (rows * (GRID[1] if count > GRID[1] else 1) + columns) % count


def _declared(value: Batched, prefix: str) -> Iterator[tuple[str, Any, Constraint]]:
    if isinstance(value, Parametrized):
        parameters = value._parameters()
        for name, declaration in value._declared().items():
            yield prefix + name, parameters[name], declaration.constraint._bind(parameters)
    for name in value._core_ranks():
        if isinstance(part := value._part(name), Batched):
            yield from _declared(part, f"{prefix}{name.lstrip('_')}.")


@quick_jit
def _moved(packed: Packed, value: Floats, shifts: Floats) -> Floats:
    constraint = packed.unpack()
    raw = constraint._unconstrain(value)
    # Steps grow with the value, or rounding would swallow them.
    shifts = shifts * jnp.where(jnp.isfinite(raw), jnp.maximum(abs(raw), 1), 0)
    # As a change, since the round trip may normalise the value.
    change = constraint._constrain(raw + shifts) - constraint._constrain(raw)
    return value + jnp.where(jnp.isfinite(change), change, 0).astype(value.dtype)
