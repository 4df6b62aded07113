"""Vernal against mpmath, on the fixed table and on the rows of each spec, as users compile it."""

import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from tests.families.catalog import SPECS, TABLES
from tests.families.tiers import tiered
from tests.reference import make, scoring

FIXED = scoring.read()
RUNS = [
    tiered("table" in spec.quick and dtype is np.float32, name, dtype)
    for name, (spec, table) in TABLES.items()
    for dtype in (np.float32, np.float64)[: 1 + table.float64]
]


def optimised_jit(function):
    """`jax.jit` with XLA's defaults, in place of the flags that the tests set to compile faster."""
    options = {"xla_backend_optimization_level": 3}
    if jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = True
    return jax.jit(function, compiler_options=options)


@functools.cache
def all_rows(name):
    return list(map(TABLES[name][1].pad, [*FIXED.get(name, []), *make.rows(name)]))


@pytest.mark.parametrize(("name", "dtype"), RUNS)
def test_every_case_is_within_its_tolerance(name, dtype):
    with jax.enable_x64(dtype is np.float64):
        results = list(scoring.results(all_rows(name), dtype, optimised_jit))
    assert len(results) == len(all_rows(name)) > 0
    assert [pair for pair in results if scoring.excess(*pair, dtype) > 1] == []


def test_the_fixed_table_is_unchanged_and_every_row_has_a_spec():
    """The published figures, the peers' too, are shares of these rows."""
    text = scoring.TABLE.read_text().encode()
    assert hashlib.sha256(text).hexdigest()[:16] == "3260d0e918f6f6dd"
    assert FIXED.keys() <= TABLES.keys()


def test_every_family_but_the_compounds_has_reference_values():
    assert [name for name, spec in SPECS.items() if not (spec.tables or spec.examples)] == []


def test_rows_depend_on_the_seed_and_not_on_what_was_drawn_before():
    first = make.rows("Uniform")
    assert make.rows("Uniform", seed=1) != first
    assert make.rows("Uniform") == first


@pytest.mark.exhaustive
def test_optimised_code_gives_the_same_bits_as_a_process_without_flags():
    script = (
        "import numpy as np; from tests.reference.scoring import read, results; "
        "print([value.hex() for _, value in results(read()['Gumbel'], np.float32)])"
    )
    child = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"XLA_FLAGS": "", "VERNAL_TYPECHECK": "0"},
        capture_output=True,
        check=True,
        text=True,
    )
    ours = [value.hex() for _, value in scoring.results(FIXED["Gumbel"], np.float32, optimised_jit)]
    assert child.stdout.strip() == str(ours)
