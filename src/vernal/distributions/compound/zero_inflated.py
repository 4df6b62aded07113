"""A distribution with extra zeros."""

from vernal.distributions.compound.gated import Gated


class ZeroInflated(Gated):
    """0 with probability `gate`, and otherwise a draw from the scalar distribution `base`.

    Over a continuous base, `log_prob(0)` is the log of the mass `gate`, and elsewhere a density.

    Args:
        base: A distribution of numbers.
        gate: The probability of an extra zero.
        gate_logits: Its log odds, in place of `gate`.

    >>> round(float(dist.ZeroInflated(dist.Poisson(2.0), gate=0.25).prob(0)), 4)
    0.3515
    """
