"""The time of `stats.<name>.fit` beside SciPy's, and how much likelier its result is.

Usage: python benchmarks/stats_fit.py
"""

import jax
import numpy as np
import scipy.stats
from timing import elapsed, print_header, print_row, timed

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


def main():
    jax.block_until_ready(jax.numpy.zeros(1))  # Starting JAX is not part of a fit.
    columns = f"{ROWS:,} values", "SciPy", f"{MORE_ROWS:,} values", "SciPy"
    print_header("Milliseconds", "First call", *columns, "Least gain, nats")
    for name, shapes in SHAPES.items():
        ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
        few, many = (theirs.rvs(*shapes, 10, 3, size=n, random_state=0) for n in (ROWS, MORE_ROWS))
        cells, gains = [elapsed(ours.fit, few)], []
        for data in (few, many):
            fits, times = zip(timed(ours.fit, data), timed(theirs.fit, data), strict=True)
            cells += times
            gains.append(np.subtract(*(theirs.logpdf(data, *fit).sum() for fit in fits)))
        print_row(f"`{name}`", *(f"{1e3 * cell:,.1f}" for cell in cells), f"{min(gains):.0e}")


if __name__ == "__main__":
    main()
