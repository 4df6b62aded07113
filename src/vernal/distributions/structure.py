"""What a distribution is made of, as its `_wrapped` hook tells."""

from vernal.distributions.base import Distribution


def families(d: Distribution) -> list[Distribution]:
    """The innermost distributions whose values this one passes on."""
    return [leaf for part in d._wrapped() for leaf in families(part)] or [d]


def describe(d: Distribution) -> str:
    names = " and ".join(dict.fromkeys(type(leaf).__name__ for leaf in families(d)))
    return f"{type(d).__name__} of {names}" if d._wrapped() else names
