"""The time of `import vernal` over that of importing JAX, Equinox and Optax, in new processes."""

import subprocess
import sys

import numpy as np
from timing import print_header, print_row

ROUNDS = 21


def seconds_to_import(modules):
    code = f"import time; t = time.perf_counter(); import {modules}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main():
    contenders = "vernal", "jax, equinox, optax"
    times = np.array([list(map(seconds_to_import, contenders)) for _ in range(ROUNDS)])
    print_header(*(f"`import {modules}`, s" for modules in contenders), "Ratio")
    figures = *np.median(times, 0), np.median(times[:, 0] / times[:, 1])
    print_row(*(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
