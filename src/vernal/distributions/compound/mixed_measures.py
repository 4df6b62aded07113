"""Comparing components of which some have point masses and others a density."""

from typing import Any

import jax.numpy as jnp

from vernal.special.elementary import Floats


def mixes_measures(d: Any) -> bool:
    return d._has_atoms and not d._is_discrete


def comparable_log_probs(components: Any, x: Any, is_possible: Any) -> tuple[Floats, Any]:
    """Each component's `log_prob`, or -inf where another's is a mass in more coordinates.

    The second result is that number of coordinates.
    """
    log_probs = components.log_prob(x)
    if not mixes_measures(components):
        return log_probs, None
    counts = components._atom_count(x)
    most = jnp.where(is_possible & (log_probs > -jnp.inf), counts, 0).max(-1)
    return jnp.where((counts == most[..., None]) | jnp.isnan(log_probs), log_probs, -jnp.inf), most
