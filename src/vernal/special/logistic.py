"""The mass of the standard logistic distribution on an interval."""

import jax.numpy as jnp

from vernal.special.elementary import Floats
from vernal.special.logs import sigmoids
from vernal.special.partials import Sloped, with_partials


@with_partials
def log_logistic_mass(low: Floats, high: Floats, width: Floats) -> Sloped:
    """It is sigmoid(high) sigmoid(-low) (1 - exp(-width)), so nothing cancels.

    The ends may be infinite. The width is above 0, and may be more exact than their difference.
    """
    (below, rest), (before, above) = sigmoids(high), sigmoids(low)
    share = -jnp.expm1(-width)
    # With the rounding of the share put back, a mass near 1 keeps its digits too.
    log_share = jnp.log(share) + jnp.where(width > 1, (1 - share) - jnp.exp(-width), 0) / share
    partials = (lambda: -before.value, lambda: rest.value, lambda: jnp.exp(-width) / share)
    return Sloped(below.log + above.log + log_share, partials)
