"""How the time and the memory of `EnsembleRegressor` follow the rows, beside CatBoost. Linux only.

Usage: python benchmarks/tables_scale.py [ROWS ...]
"""

import sys

import numpy as np
import pandas as pd
from memory import mib
from tables import OURS, scores, vernal
from tables_peers import catboost
from timing import elapsed, in_a_new_process, print_header, print_row, timed

CONTENDERS = {OURS: vernal, "CatBoost": catboost}
TEST_ROWS = 10_000


def table(rows, seed):
    """Friedman's first formula on ten numbers, some missing, plus effects of two text columns."""
    rng = np.random.default_rng(seed)
    u, kind, shop = rng.random((rows, 10)), rng.integers(5, size=rows), rng.integers(500, size=rows)
    mean = 10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + u[:, 3:5] @ [10, 5]
    y = mean + kind + np.sin(shop**2) + (0.5 + u[:, 5]) * rng.normal(size=rows)
    u[rng.random(u.shape) < 0.01] = np.nan
    names = {"kind": np.char.add("k", kind.astype(str)), "shop": np.char.add("s", shop.astype(str))}
    return pd.DataFrame(u).add_prefix("x").assign(**names), y


def measure(rows, contender):
    (x, y), (x_test, y_test) = table(rows, 0), table(TEST_ROWS, 1)
    predict, fitting = timed(CONTENDERS[contender], x, y, False, 0)
    peak = mib("VmHWM")

    def mean(rows):
        prediction = predict(rows)
        return np.asarray(prediction[0] if isinstance(prediction, tuple) else prediction.mean())

    first, other_count = (elapsed(mean, x_test[:count]) for count in (1000, 900))
    one = np.median([elapsed(mean, x_test[row : row + 1]) for row in range(30)])
    crps = scores(predict(x_test), y_test, False)["CRPS"]
    latencies = (f"{1000 * seconds:.1f}" for seconds in (first, other_count, one))
    return f"{crps:.3f}", f"{fitting:.0f}", f"{peak:.0f}", *latencies


if __name__ == "__main__":
    latencies = "First 1,000 predictions, ms", "Then 900, ms", "One row, ms"
    print_header("Rows", "Library", "CRPS", "Fit, s", "Peak memory, MiB", *latencies)
    for rows in map(int, sys.argv[1:] or (10**4, 10**5, 10**6)):
        for contender in CONTENDERS:
            print_row(f"{rows:,}", contender, *in_a_new_process(measure, rows, contender))
