"""Score Vernal on a whole reference table, in both float widths, and list what misses.

Usage: python -m tests.reference.score [TABLE]
"""

import sys

import jax
import numpy as np

from tests.reference import scoring

if __name__ == "__main__":
    families = scoring.read(*sys.argv[1:])
    for dtype in (np.float32, np.float64):
        with jax.enable_x64(dtype is np.float64):
            results = [r for cases in families.values() for r in scoring.results(cases, dtype)]
        misses = [result for result in results if scoring.excess(*result, dtype) > 1]
        print(f"{dtype.__name__}: {len(results) - len(misses)} of {len(results)} pass")
        for case, value in misses:
            print(f"  {value} for {case}")
