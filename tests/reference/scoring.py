"""Scoring distributions against a reference table, with one compiled call for each family."""

import collections
import json
from pathlib import Path

import jax
import numpy as np

from vernal import distributions as dist

TABLE = Path(__file__).with_name("table.jsonl")
TAILS = ("cdf", "sf", "log_cdf", "log_sf")  # On the same inputs, they share most of a compilation.
COUNTS = {("Binomial", "total_count"), ("Multinomial", "total_count")}


def read(path=TABLE):
    """The cases of a table, by family."""
    families = collections.defaultdict(list)
    for line in Path(path).read_text().splitlines():
        case = json.loads(line)
        families[case["family"]].append(case)
    return families


def results(cases, dtype, jit=jax.jit):
    """Each case of one family, with Vernal's value for it. Parameters and arguments are traced."""
    family, groups = cases[0]["family"], collections.defaultdict(list)
    for case in cases:
        shapes = tuple((name, np.shape(value)) for name, value in case["params"].items())
        methods = TAILS if case["method"] in TAILS else (case["method"],)
        groups[methods, shapes].append(case)

    def inputs(group):
        params = {
            name: np.array([case["params"][name] for case in group], dtype).astype(
                np.int32 if (family, name) in COUNTS else dtype
            )
            for name in group[0]["params"]
        }
        return params, [] if group[0]["x"] is None else [np.array([c["x"] for c in group], dtype)]

    def evaluate(all_inputs):
        return [
            {method: getattr(getattr(dist, family)(**params), method)(*args) for method in methods}
            for (methods, _), (params, args) in zip(groups, all_inputs, strict=True)
        ]

    outputs = jax.device_get(jit(evaluate)([inputs(group) for group in groups.values()]))
    for group, values in zip(groups.values(), outputs, strict=True):
        for index, case in enumerate(group):
            assert values[case["method"]].dtype == dtype
            yield case, values[case["method"]][index].item()


def excess(case, value, dtype):
    """The error as a share of the tolerance: a case passes at 1 or less."""
    expected, tolerance = float(case["value"]), case[f"tol{8 * np.dtype(dtype).itemsize}"]
    if value == expected:
        return 0.0
    return abs(value - expected) / tolerance if tolerance and np.isfinite(value) else np.inf
