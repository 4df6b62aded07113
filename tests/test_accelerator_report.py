"""The parts of `make accelerator-report` that need no peer."""

import functools
import importlib
from pathlib import Path

import pytest

from tests.reference import scoring


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("accelerator")


def test_the_report_goes_on_after_a_failure_and_names_it(accelerator, capsys):
    case = next(case for case in scoring.read()["Normal"] if case["method"] == "entropy")

    def run(*cases, **before):
        table = functools.partial(accelerator.reference_table, families={"Normal": cases})
        status = accelerator.Report(accelerator.ON_A_CPU).run(before | {"table": table})
        return status, capsys.readouterr().out

    status, text = run(case)
    assert (status, "1 of 1 values" in text) == (0, True)
    status, text = run(case, case | {"value": 1e9}, broken=lambda report: 1 / 0)
    assert (status, "1 of 2 values" in text) == (1, True)
    assert "broken raised ZeroDivisionError" in text
    assert "outside their tolerance" in text
