"""Whether a walk of the CRPS takes a panel, and how long a step it tries next."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp

from vernal.metrics import panels
from vernal.special.elementary import Floats

LEAST_STEP = 16  # In ULPs. A panel this narrow is taken as it is.
# None is a round number, or the nodes could all land on the same phase of a staircase.
_LEAST_FACTOR, _RETRY_FACTOR, _MOST_FACTOR = 0.11, 0.61, 7.3
_SAFETY = 0.9
# The log of the widest ratio that a polynomial is fitted over. A longer panel is a leap.
_MOST_STRETCH = 4.0
# A tail changes over the distance walked, plus this many times the score.
_SCORES_PER_UNIT = 5
# Shares of the tolerance: in one unit of a tail to try a leap, and in the whole leap to take it.
_LEAP_TRIED, _LEAP_TAKEN = 0.03, 0.1


class Effort(NamedTuple):
    # A panel's misfit times its width, as a share of the score. The true error is far smaller.
    area: float
    # The misfit alone. A drop far from the target hardly changes the score, but holds its gradient.
    height: float
    # A panel this narrow, as a share of the score, is taken: no polynomial fits a singularity.
    width: float
    # Where the walks end. A square that falls as 1 / x, and so diverges, has not underflowed there.
    reach: float


SINGLE, DOUBLE = Effort(1e-5, 1e-4, 1e-13, 1e30), Effort(1e-10, 1e-7, 1e-20, 1e250)


class Stride(NamedTuple):
    step: Any
    unit: Any  # The length over which the integrand is expected to change.


class Trial(NamedTuple):
    """A panel that has been measured."""

    panel: panels.Panel
    start: Any
    heights: Any
    known: Any  # A lower bound on the score, which the tolerances are shares of.
    effort: Effort

    @property
    def width(self) -> Floats:
        return self.panel.end - self.start


def first_stride(start: Floats, is_discrete: bool) -> Stride:
    step = jnp.full_like(start, panels.DEGREE) if is_discrete else 2.1 + abs(start)
    return _within_range(Stride(step, step / 4))


def assess(trial: Trial, is_discrete: bool) -> tuple[Any, Floats]:
    """Whether to take a panel, and by what factor to lengthen the next."""
    panel, heights, effort = trial.panel, trial.heights, trial.effort
    grain = panels.spacing(jnp.maximum(abs(trial.start), abs(panel.end)))
    if is_discrete:
        grain = jnp.where(grain < 2, 0, grain)  # Until then floats hold every whole number.
    # Rounding the points roughens the values, and no shorter step would help.
    noise, allowed = grain * abs(heights[0] - heights[-1]), effort.area * trial.known
    excess = jnp.maximum(
        panels.misfit(heights * panel.speeds) / (allowed + noise + jnp.finfo(noise.dtype).tiny),
        panels.misfit(heights) / (effort.height + noise / panel.speeds[0]),
    )
    # The integrand only falls, so rectangles bound it where no polynomial could follow it.
    is_leap = panel.speeds[-1] / panel.speeds[0] > 1.1 * math.exp(_MOST_STRETCH)
    bound = (heights[:-1] * jnp.diff(panel.points, axis=0)).sum(0)
    is_rejected = jnp.where(is_leap, bound > _LEAP_TAKEN * allowed, excess > 1)

    is_least = trial.width <= jnp.maximum(2 * LEAST_STEP * grain, effort.width * trial.known)
    is_forced = is_least | panel.is_exact
    factor = jnp.clip(_SAFETY * excess ** (-2 / panels.DEGREE), _LEAST_FACTOR, _MOST_FACTOR)
    factor = jnp.where(is_rejected, jnp.minimum(factor, _RETRY_FACTOR), factor)
    return is_forced | ~is_rejected, jnp.where(is_forced, jnp.maximum(factor, 2), factor)


def stride_of_sum(trial: Trial, last: Stride, is_taken: Any, factor: Floats) -> Stride:
    height, effort = trial.heights[-1], trial.effort
    # Far into a tail, a step may be as long as leaves its whole area negligible.
    leap = effort.area * trial.known / jnp.maximum(height, jnp.finfo(height.dtype).tiny)
    leap = jnp.where(height < effort.height, leap, 0)
    longer = jnp.maximum(jnp.maximum(trial.width, last.step) * factor, leap)
    return _within_range(Stride(jnp.where(is_taken, longer, trial.width * factor), last.unit))


def stride_of_integral(
    trial: Trial, last: Stride, is_taken: Any, factor: Floats, walked: Floats
) -> Stride:
    """The factor applies to the log of a panel's stretch, in which a tail is smooth."""
    height, effort = trial.heights[-1], trial.effort
    span = jnp.where(is_taken, jnp.maximum(trial.width, last.step), trial.width)
    unit = walked + _SCORES_PER_UNIT * trial.known
    unit = jnp.where(
        is_taken, jnp.maximum(unit, last.unit), jnp.clip(unit, last.unit / 100, last.unit)
    )
    stretch = jnp.minimum(jnp.log1p(span / last.unit), _MOST_STRETCH) * factor
    step = jnp.minimum(unit, last.unit + span) * jnp.expm1(jnp.minimum(stretch, _MOST_STRETCH))
    is_slight = (height < effort.height) & (
        height * unit <= _LEAP_TRIED * effort.area * trial.known
    )
    return _within_range(Stride(jnp.where(is_taken & is_slight, unit * effort.reach, step), unit))


def _within_range(stride: Stride) -> Stride:
    """So that neither a panel's speeds nor their ratio can overflow."""
    limits = jnp.finfo(stride.step.dtype)
    return Stride(*(jnp.fmin(jnp.fmax(x, 128 * limits.tiny), limits.max / 128) for x in stride))
