"""What a fit must know of a family beyond its density."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Form(NamedTuple):
    """It describes the standardised variable, whose `loc` is 0 and whose `scale` is 1."""

    # The ends of its support, where no shape parameter moves them.
    low: float = -math.inf
    high: float = math.inf
    # Shape parameters from which to search. The best result counts.
    starts: tuple[tuple[float, ...], ...] = ((),)
    # Whether the shape parameters are themselves the ends, somewhere from `low` to `high`.
    has_ends_as_shapes: bool = False
    # The parameter that places a kink of the density. The likelihood then has one at each datum.
    peak: str | None = None
    # If not, the scale is 1 unless it is fixed to another value, as in SciPy.
    has_own_scale: bool = True
    is_circular: bool = False  # Whether the density repeats with each turn.
    # From sorted data, parameters near each limit in which the likelihood may be highest of all.
    limits: Callable[[np.ndarray], list[dict[str, float]]] = lambda data: []
