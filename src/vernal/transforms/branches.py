"""Filtered conditionals."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxtyping import PyTree

from vernal import lax
from vernal.core.annotations import Scalar
from vernal.core.batched import full_shapes
from vernal.core.comparison import common_shapes, conform, first_difference
from vernal.core.module import numbers_to_arrays
from vernal.core.skeleton import split
from vernal.core.trees import has_shape
from vernal.transforms.carry import array_types, has_one_try

Branch = Callable[..., PyTree]

_FIXES = {
    "structure": "Return the same containers, fields and parameters from every branch.",
    "static value": "Only arrays can differ: make it an array, or choose with a Python `if`.",
    "shape": "Broadcast or pad the results to one shape.",
    "dtype": "Cast the results to one dtype with astype.",
}


def filter_cond(pred: Scalar, true_fun: Branch, false_fun: Branch, *operands: PyTree) -> PyTree:
    """Call one of two functions, like `jax.lax.cond`, with any pytrees as operands and results.

    The results of the two functions may differ only in the values in their arrays.

    Args:
        pred: A scalar boolean, which may be traced.
        true_fun: The function to call if `pred` is true.
        false_fun: The function to call if `pred` is false.
        *operands: The arguments to pass to the chosen function.

    >>> d = vn.filter_cond(False, lambda s: dist.Normal(0, s), lambda s: dist.Normal(5, s), 2.0)
    >>> float(d.loc)
    5.0
    """
    return _choose(
        "cond",
        {"true_fun": true_fun, "false_fun": false_fun},
        operands,
        lambda branches, arrays: lax.cond(pred, *branches, *arrays),
    )


def filter_switch(index: Scalar, branches: Sequence[Branch], *operands: PyTree) -> PyTree:
    """Call one of several functions, like `jax.lax.switch`, with any pytrees.

    Args:
        index: The index of the branch to call. As in JAX, an index out of range is clamped.
        branches: Functions or modules, whose results may differ only in the values in their arrays.
        *operands: The arguments to pass to the chosen branch.

    >>> layers = [eqx.nn.Linear(2, 1, key=key), eqx.nn.MLP(2, 1, 8, 2, key=key)]
    >>> vn.filter_switch(1, layers, jnp.ones(2)).shape
    (1,)
    """
    named = {f"branches[{number}]": branch for number, branch in enumerate(branches)}
    if not named:
        raise ValueError("filter_switch got no branches. Give at least one function.")
    return _choose(
        "switch", named, operands, lambda branches, arrays: lax.switch(index, branches, *arrays)
    )


class _Results:
    """What the branches have returned so far, as stand-ins of the shapes that suit them all."""

    def __init__(self, caller: str, keep_compact: bool) -> None:
        self._caller, self._keep_compact = caller, keep_compact
        self._first: str | None = None
        self._shapes: Any = None
        self.has_grown = False

    def arrays(self, branch: str, result: Any) -> list[Any]:
        if self._first is None:
            shapes = result if self._keep_compact else full_shapes(result)
            self._first, self._shapes = branch, common_shapes(shapes, shapes)
        if difference := first_difference(self._shapes, result):
            raise TypeError(
                f"{self._caller}: "
                f"{difference.explain('result', f'in {self._first}', f'in {branch}')}. "
                + _FIXES[difference.kind]
            )
        before, self._shapes = self._shapes, common_shapes(self._shapes, result)
        self.has_grown |= array_types(before) != array_types(self._shapes)
        return conform(result, self._shapes)

    def join(self, arrays: list[Any]) -> Any:
        return split(self._shapes, has_shape)[1].join(arrays)


def _choose(name: str, branches: Mapping[str, Any], operands: Any, select: Branch) -> Any:
    """Call `select(branches, arrays)`, which calls `lax.<name>`, with branches of arrays alone."""
    for label, branch in branches.items():
        if not callable(branch):
            raise TypeError(f"filter_{name}: {label} is {branch!r}. Give a function: `lambda: x`.")
    results = _Results(f"filter_{name}", keep_compact=not has_one_try(name))
    arrays, skeleton = split(operands)

    def run(label: str, *arrays: Any) -> list[Any]:
        return results.arrays(label, numbers_to_arrays(branches[label](*skeleton.join(arrays))))

    def attempt() -> Any:
        # New functions each time, or JAX would serve the first attempt's traces.
        return results.join(select([functools.partial(run, label) for label in branches], arrays))

    try:
        return attempt()
    except TypeError:
        # JAX rejects a branch that needs broadcasting or upcasting to match a later one. The
        # common shapes and dtypes are now known.
        if not results.has_grown:
            raise
    return attempt()
