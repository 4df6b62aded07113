"""How `make benchmarks` gets its tables onto the manual's pages."""

import importlib
import subprocess
import sys
import time

import pytest

from tests.test_manual import ROOT


@pytest.fixture
def publish(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("publish")


def printing(*figures):
    tables = (f"Some text.\n\n| Call | s |\n|---|---|\n| First | {figure} |" for figure in figures)
    return [sys.executable, "-c", "; ".join(f"print({table!r})" for table in tables)]


def test_the_marked_table_is_replaced_by_the_figures_of_both_versions(publish, tmp_path):
    tables = publish.tables_of("job", [printing(1, 2), printing(1, 3)], tmp_path)
    page = "| Kept |\n|---|\n\n<!-- job: table 2 -->\n\n{}\nText.\n"
    written = publish.filled(page.format("| Old |\n|---|\n"), {"job": tables})
    assert written == page.format("| Call | s |\n|---|---|\n| First | 2 / 3 |\n")
    assert tables[0].endswith("| First | 1 |\n")


def test_a_run_resumes_after_a_failure_with_what_was_finished(publish, tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        publish.tables_of("job", [printing(1), [sys.executable, "-c", "print(); 1 / 0"]], tmp_path)
    [table] = publish.tables_of("job", [printing(7), printing(2)], tmp_path)
    assert table.endswith("| First | 1 / 2 |\n")


def test_a_timed_run_starts_after_the_untimed_ones_have_ended(publish, tmp_path, monkeypatch):
    def output_of(command):
        script = command[1].name
        events.append(script)
        time.sleep(0.01)
        events.append(script)
        return f"| {script} |\n"

    events = []
    monkeypatch.setattr(publish, "output_of", output_of)
    tables = publish.measured(["forecast", "uci", "sbi"], ["python"], tmp_path, tmp_path)
    assert events[4:] == ["forecast.py"] * 2
    assert tables == {name: [f"| {name}.py |\n"] for name in ("forecast", "uci", "sbi")}


def test_every_run_is_on_a_page_and_every_marker_has_a_run(publish):
    pages = [(ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in publish.PAGES]
    assert {name for page in pages for name in publish.runs_on(page)} == set(publish.RUNS)
    for page in pages:
        emptied = publish.filled(page, dict.fromkeys(publish.RUNS, ["Written.\n"] * 10))
        assert emptied.count("Written.\n") == page.count(": table ")
