"""Test scores and fitting times of the estimators and of boosted trees, on eleven real tables.

DIR holds taxis.csv of github.com/mwaskom/seaborn-data, and a file for each other name in --sets,
such as ames.csv, of github.com/vincentarelbundock/Rdatasets.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import scoringrules
import tables_families
from scipy import stats
from sklearn.metrics import log_loss
from tables_peers import PEERS
from timing import in_a_new_process, print_header, print_row, timed

import vernal as vn
from vernal.estimators import EnsembleClassifier, EnsembleRegressor

SPLITS, MASS, OURS = 5, 0.9, "Vernal"


class Task(NamedTuple):
    target: str
    dropped: tuple[str, ...] = ()
    has_labels: bool = False


TASKS = {
    "ames": Task("price", ("Order", "PID")),
    "Sacramento": Task("price"),
    "SLID": Task("wages"),
    "taxis": Task("minutes", ("dropoff", "fare", "tip", "tolls", "total")),
    "diamonds": Task("price"),
    "credit_data": Task("Status", has_labels=True),
    "mlc_churn": Task("churn", has_labels=True),
}


def read(folder, name):
    task, table = TASKS[name], pd.read_csv(folder / f"{name}.csv")
    if name == "taxis":
        table["pickup"] = pd.to_datetime(table["pickup"])
        table["minutes"] = (pd.to_datetime(table["dropoff"]) - table["pickup"]).dt.seconds / 60
    table = table.drop(columns=["rownames", *task.dropped], errors="ignore")
    table = table.dropna(subset=task.target)
    return table.drop(columns=task.target), table[task.target].to_numpy()


def split(count, seed, is_tuning):
    """The training and the test rows. In tuning, the test rows of every split are those of the
    first, and stay unseen."""
    rows = np.random.default_rng(0 if is_tuning else seed).permutation(count)
    if is_tuning:
        rows = np.random.default_rng(100 + seed).permutation(rows[count // 5 :])
    return rows[len(rows) // 5 :], rows[: len(rows) // 5]


def vernal(x, y, has_labels, seed):
    if has_labels:
        return EnsembleClassifier(random_state=seed).fit(x, y).predict_proba
    return EnsembleRegressor(random_state=seed).fit(x, y).predict_distribution


def scores(prediction, y, has_labels):
    if has_labels:
        return {"Log loss": log_loss(y, prediction)}
    if isinstance(prediction, tuple):
        normal = stats.norm(*prediction)
        crps, nll = scoringrules.crps_normal(y, *prediction).mean(), -normal.logpdf(y).mean()
        low, high = normal.interval(MASS)
    else:
        crps, nll = vn.metrics.crps(prediction, y), vn.metrics.nll(prediction, y)
        low, high = prediction.interval(MASS)
    coverage = np.mean((low <= y) & (y <= high))
    return {"CRPS": float(crps), "NLL": float(nll), "Coverage": float(coverage)}


def measure(folder, name, contender, is_tuning):
    """A row for each split. The first fit of a process includes all compilation."""
    (x, y), has_labels, rows = read(folder, name), TASKS[name].has_labels, []
    for seed in range(SPLITS):
        train, test = split(len(y), seed, is_tuning)
        fit = PEERS.get(contender, vernal)
        predict, seconds = timed(fit, x.iloc[train], y[train], has_labels, seed)
        rows.append(scores(predict(x.iloc[test]), y[test], has_labels) | {"seconds": seconds})
    return pd.DataFrame(rows)


def measure_family(folder, name, contender, is_tuning):
    """The same for a table of `tables_families.py`."""
    (x, y), task, rows = tables_families.read(folder, name), tables_families.TASKS[name], []
    for seed in range(SPLITS):
        train, test = split(len(x), seed, is_tuning)
        fit = tables_families.CONTENDERS[contender]
        predict, seconds = timed(fit, task, x.iloc[train], y[train], seed)
        rows.append(
            {"NLL": float(vn.metrics.nll(predict(x.iloc[test]), y[test])), "seconds": seconds}
        )
    return pd.DataFrame(rows)


def report_families(folder, names, is_tuning):
    contenders = list(tables_families.CONTENDERS)
    print_header("NLL", *contenders, "Splits won", "Seconds to fit")
    for name in names:
        ours, linear = (
            in_a_new_process(measure_family, folder, name, c, is_tuning) for c in contenders
        )
        means = (f"{rows['NLL'].mean():.4f}" for rows in (ours, linear))
        times = f"{ours['seconds'][0]:.1f}, {ours['seconds'][1:].mean():.1f}"
        print_row(f"`{name}`", *means, (ours["NLL"] < linear["NLL"]).sum(), times)


def report(results, score, others):
    """`results` has the rows of each contender on each table."""
    results = {name: own for name, own in results.items() if score in own[OURS]}
    if not results:
        return
    contenders, ratios = list(next(iter(results.values()))), []
    print_header(score, *contenders, "Vernal / best peer")
    for name, own in results.items():
        ours, *peers = means = [rows[score].mean() for rows in own.values()]
        ratios.append(ours / min(peers, default=np.nan))
        print_row(f"`{name}`", *(f"{mean:.5g}" for mean in means), f"{ratios[-1]:.3f}")
    print_row("Geometric mean", *[""] * len(contenders), f"{stats.gmean(ratios):.3f}")
    for other in others:
        print_header(other, *contenders)
        for name, own in results.items():
            print_row(f"`{name}`", *(f"{rows[other].mean():.3f}" for rows in own.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    names = [*TASKS, *tables_families.TASKS]
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--tuning", action="store_true", help="score on validation rows")
    arguments = parser.parse_args()
    for name in arguments.sets:
        if not (path := arguments.data / f"{name}.csv").is_file():
            parser.error(f"There is no {path}. See --help for what DIR is.")

    print(f"JAX {jax.__version__}. Means over {SPLITS} splits.")
    if own := [name for name in arguments.sets if name not in TASKS]:
        report_families(arguments.data, own, arguments.tuning)
    if not (plain := [name for name in arguments.sets if name in TASKS]):
        return
    contenders, results = [OURS, *arguments.peers], {}
    print_header("Seconds to fit", "Training rows", *contenders)
    for name in plain:
        results[name] = {
            contender: in_a_new_process(measure, arguments.data, name, contender, arguments.tuning)
            for contender in contenders
        }
        times = (rows["seconds"] for rows in results[name].values())
        count = len(split(len(read(arguments.data, name)[1]), 0, arguments.tuning)[0])
        print_row(f"`{name}`", f"{count:,}", *(f"{t[0]:.1f}, {t[1:].mean():.1f}" for t in times))
    report(results, "CRPS", ["NLL", "Coverage"])
    report(results, "Log loss", [])


if __name__ == "__main__":
    main()
