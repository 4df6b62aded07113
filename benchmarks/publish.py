"""Run the benchmarks, and write their tables into the manual.

A page is written only once all of its runs are done. Each run's output is kept under
build/benchmarks/, by machine, versions and Vernal's source, so an interrupted run resumes.
Delete that folder to measure the same source again.
"""

import argparse
import datetime
import hashlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from page_tables import filled, joined, runs_on, tables_in

ROOT = Path(__file__).parents[1]
PAGES = ("speed", "benchmarks")


class Run(NamedTuple):
    """A script and its arguments. Its variants are joined, cell by cell, into one set of tables."""

    command: str
    on_both_versions: bool = False
    variants: tuple[str, ...] = ("",)
    is_timed: bool = True  # Its tables hold times, so nothing may run beside it.


BOTH_DTYPES = ("", "--float64")
RUNS = {
    "machine": Run("machine.py", on_both_versions=True),
    "latency": Run("latency.py", on_both_versions=True),
    "eager": Run("eager.py"),
    "memory": Run("memory.py"),
    "log_prob": Run("log_prob.py", on_both_versions=True),
    "sampling": Run("sampling.py", on_both_versions=True),
    "stats_fit": Run("stats_fit.py"),
    "train": Run("train.py --rounds 7", on_both_versions=True),
    "hooks": Run("hooks.py --rounds 5", on_both_versions=True),
    "transforms": Run("transforms.py", on_both_versions=True),
    "flows": Run("flows.py"),
    "networks": Run("networks.py"),
    "rollout": Run("rollout.py"),
    "imports": Run("imports.py", on_both_versions=True),
    "accuracy": Run("accuracy.py", variants=BOTH_DTYPES, is_timed=False),
    "accuracy-newer": Run("accuracy.py --newer 11", variants=BOTH_DTYPES, is_timed=False),
    "tables": Run("tables.py --data {data}/tables"),
    "tables_scale": Run("tables_scale.py"),
    "uci": Run("uci.py --data {data}/uci", is_timed=False),
    "uci-estimator": Run("uci.py --data {data}/uci --estimator", is_timed=False),
    "posterior": Run("uci.py --data {data}/uci --posterior"),
    "posterior-batches": Run("uci.py --data {data}/uci --posterior --sets power --batch-size 128"),
    "forecast": Run("forecast.py --data {data}/m4"),
    "sbi": Run("sbi.py --data {data}/sbibm", is_timed=False),
}
DATA_FOLDERS = ("tables", "uci", "m4", "sbibm")


def commands(run, pythons, data):
    script, *arguments = (word.format(data=data) for word in run.command.split())
    return [
        [python, ROOT / "benchmarks" / script, *arguments, *variant.split()]
        for python in pythons[: 1 + run.on_both_versions]
        for variant in run.variants
    ]


def output_of(command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def folder_for(pythons):
    """Outputs of another machine, other versions or another source must never be mixed in."""
    digest = hashlib.sha256()
    for command in commands(RUNS["machine"], pythons, None):
        digest.update(output_of(command).encode())
    for path in sorted(ROOT.glob("src/**/*.py")):
        digest.update(path.read_bytes())
    return ROOT / "build" / "benchmarks" / digest.hexdigest()[:12]


def tables_of(name, own_commands, folder):
    files = [folder / f"{name}-{number}.md" for number in range(len(own_commands))]
    for command, file in zip(own_commands, files, strict=True):
        if not file.exists():
            began = time.perf_counter()
            file.write_text(output_of(command), "utf-8")
            print(f"{file.stem} took {(time.perf_counter() - began) / 60:.1f} min.", flush=True)
    variants = (tables_in(file.read_text("utf-8")) for file in files)
    return [joined(same) for same in zip(*variants, strict=True)]


def measured(names, pythons, data, folder):
    """The tables of each named run. Those that time nothing go first, three at a time."""

    def tables(name):
        return tables_of(name, commands(RUNS[name], pythons, data), folder)

    untimed = [name for name in names if not RUNS[name].is_timed]
    with ThreadPoolExecutor(3) as pool:
        done = dict(zip(untimed, pool.map(tables, untimed), strict=True))
    return done | {name: tables(name) for name in names if name not in done}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--newer-python", required=True, help="a Python that has the newest JAX")
    parser.add_argument("--pages", nargs="+", choices=PAGES, default=PAGES)
    parser.add_argument("--data", type=Path, default=Path("data"), metavar="DIR")
    arguments = parser.parse_args()
    missing = [name for name in DATA_FOLDERS if not (arguments.data / name).is_dir()]
    if missing and "benchmarks" in arguments.pages:
        parser.error(
            f"{arguments.data} lacks the folders {', '.join(missing)}. docs/benchmarks.md says "
            "what they hold. The page on speed needs no data: `make benchmarks PAGES=speed`."
        )
    pythons = sys.executable, arguments.newer_python
    for python in pythons:  # An installed wheel has its bytecode, which a clone may lack.
        output_of([python, "-m", "compileall", "-q", ROOT / "src"])
    folder = folder_for(pythons)
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Outputs are kept in {folder}.", flush=True)
    for page in (ROOT / "docs" / f"{name}.md" for name in arguments.pages):
        tables = measured(runs_on(page.read_text("utf-8")), pythons, arguments.data, folder)
        tables["machine"][0] += f"| Date | {datetime.date.today()} |\n"
        page.write_text(filled(page.read_text("utf-8"), tables), "utf-8")
        print(f"Wrote {page}. Check its text, and the README's figures, against the new tables.")


if __name__ == "__main__":
    main()
