"""A distribution with extra zeros."""

from vernal.distributions.compound.gated import Gated


class ZeroInflated(Gated):
    """A zero-inflated distribution: 0 with probability `gate`, and otherwise a draw from `base`.

    For a continuous base, `log_prob(0)` is the log of the probability `gate`, and `log_prob` is a
    log density elsewhere.

    Args:
        base: A scalar distribution.
        gate: The probability of an extra zero.
        gate_logits: The log odds of an extra zero, in place of `gate`.

    >>> round(float(dist.ZeroInflated(dist.Poisson(2.0), gate=0.25).prob(0)), 4)
    0.3515
    """
