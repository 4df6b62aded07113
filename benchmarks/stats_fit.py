"""The time of `stats.<name>.fit` beside SciPy's, and how much likelier its result is.

python -m benchmarks.stats_fit
"""

import time

import jax
import numpy as np
import scipy.stats

from benchmarks.timing import print_header, print_row
from vernal import stats

SHAPES = {
    "norm": (),
    "t": (4,),
    "gamma": (3,),
    "weibull_min": (1.7,),
    "genextreme": (-0.1,),
    "beta": (2, 5),
    "triang": (0.3,),
}
ROWS, MORE_ROWS = 1000, 30_000


def timed(family, data):
    """The parameters, and milliseconds."""
    began = time.perf_counter()
    parameters = family.fit(data)
    return parameters, f"{1e3 * (time.perf_counter() - began):,.1f}"


def main():
    jax.block_until_ready(jax.numpy.zeros(1))  # Starting JAX is not part of a fit.
    print(f"Milliseconds for {ROWS:,} rows, and then for {MORE_ROWS:,}. The gain is in nats.")
    print_header("name", "first", "second", "SciPy", "more rows", "SciPy", "least gain")
    for name, shapes in SHAPES.items():
        ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
        few, many = (theirs.rvs(*shapes, 10, 3, size=n, random_state=0) for n in (ROWS, MORE_ROWS))
        cells, gains = [timed(ours, few)[1]], []
        for data in (few, many):
            fits, times = zip(timed(ours, data), timed(theirs, data), strict=True)
            cells += times
            gains.append(np.subtract(*(theirs.logpdf(data, *fit).sum() for fit in fits)))
        print_row(name, *cells, f"{min(gains):.0e}")


if __name__ == "__main__":
    main()
