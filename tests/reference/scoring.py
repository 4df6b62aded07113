"""Scoring distributions against a reference table, with one compiled call for each family."""

import collections
import json
from pathlib import Path

import jax
import numpy as np

from tests.families.catalog import TABLES
from vernal import distributions as dist

TABLE = Path(__file__).with_name("table.jsonl")
TAILS = ("cdf", "sf", "log_cdf", "log_sf")  # On the same inputs, they share most of a compilation.
ROWS = 256


def read(path=TABLE):
    """The cases of a table, by family."""
    families = collections.defaultdict(list)
    for line in Path(path).read_text().splitlines():
        case = json.loads(line)
        families[case["family"]].append(case)
    return families


def in_vernal(family, params, method, *args):
    spec, table = TABLES[family]
    return getattr(spec.builder("vernal", dist, table.spelling)(**params), method)(*args)


def results(cases, dtype, jit=jax.jit, evaluate=in_vernal):
    """Each case of one family, with its computed value. Parameters and arguments are traced.

    `evaluate(family, params, method, *args)` computes a batch of cases, by default with Vernal. If
    it returns None, for a method that it lacks, so is the value.
    """
    family, groups = cases[0]["family"], collections.defaultdict(list)
    integer_params = TABLES[family][1].formulas.integer_params
    for case in cases:
        shapes = tuple((name, np.shape(value)) for name, value in case["params"].items())
        methods = TAILS if case["method"] in TAILS else (case["method"],)
        groups[methods, shapes].append(case)

    def inputs(group):
        # With one length for all, a kernel that several families call is traced only once.
        group = group + group[:1] * (-len(group) % ROWS)
        params = {
            name: np.array([case["params"][name] for case in group], dtype).astype(
                np.int32 if name in integer_params else dtype
            )
            for name in group[0]["params"]
        }
        return params, [] if group[0]["x"] is None else [np.array([c["x"] for c in group], dtype)]

    def evaluate_all(all_inputs):
        return [
            {method: evaluate(family, params, method, *args) for method in methods}
            for (methods, _), (params, args) in zip(groups, all_inputs, strict=True)
        ]

    outputs = jax.device_get(jit(evaluate_all)([inputs(group) for group in groups.values()]))
    for group, values in zip(groups.values(), outputs, strict=True):
        for index, case in enumerate(group):
            if (batch := values[case["method"]]) is None:
                yield case, None
                continue
            assert (batch.ndim, batch.dtype) == (1, dtype), case
            yield case, batch[index].item()


def excess(case, value, dtype):
    """The error as a share of the tolerance: a case passes at 1 or less."""
    expected, tolerance = float(case["value"]), case[f"tol{8 * np.dtype(dtype).itemsize}"]
    if value == expected:
        return 0.0
    return abs(value - expected) / tolerance if tolerance and np.isfinite(value) else np.inf
