"""A conformance case: a batch of distributions beside its SciPy reference."""

from collections.abc import Callable
from typing import NamedTuple

from tests.distributions.families import PAIR
from tests.families.references import scalar


class Case(NamedTuple):
    """`make(t)` has batch_shape (2,), and `reference(t, i)` is its element i, for t near 1.

    Every parameter moves with t, and they have unequal ranks, so that padding matters. With `kl`,
    the support must not shrink as t grows.
    """

    make: Callable
    reference: Callable
    event_shape: tuple = ()
    is_discrete: bool = False
    reparameterized: bool = True
    point: object = None  # An event inside the support, if the usual one is not.
    kl: bool = False  # Compare `kl_divergence` between two values of t with its definition.
    is_variant: bool = False  # Another case checks the family in full, so this one checks less.


def like(make, frozen, **options):
    """A scalar family's case. Both functions take t, and a number that differs by element."""
    is_discrete = hasattr(frozen(1.0, 1.0), "pmf")
    return Case(
        lambda t: make(t, t + PAIR**2),
        lambda t, i: scalar(frozen(t, t + PAIR[i] ** 2)),
        is_discrete=is_discrete,
        reparameterized=not is_discrete,
        **options,
    )
