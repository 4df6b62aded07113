"""Reference values at 80 digits, from the specs. A family's rows depend on its own spec alone.

To write them as JSON Lines: python -m tests.reference.make [--seed N] --out FILE [NAME ...]
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from tests.families.catalog import TABLES
from tests.families.spec import Table
from tests.reference.draws import Draws
from tests.reference.family import Family
from tests.reference.tolerances import TAIL_METHODS, Case, build, cases

LOG_PROB, ALL = ("log_prob",), ("log_prob", *TAIL_METHODS)
REPEATS = {"bulk": 6, "tail": 9, "extreme": 12}  # Doubled for vectors, which have only `log_prob`.


def probe(draws: Draws, dist: Family, far: bool, regime: str) -> Iterator[Case]:
    q, level = draws.levels(far)
    x = dist.draw_point(draws, level, far)
    yield from cases(dist, LOG_PROB, x, regime)
    if dist.has_tails():
        if dist.discrete and x == dist.support()[1]:
            x -= 1  # At the top of the support the tails are trivially 1 and 0.
        yield from cases(dist, draws.sample(TAIL_METHODS, 2), x, regime)
        yield from cases(dist, ["icdf"], q, regime)


def edge_rows(table: Table) -> Iterator[Case]:
    for edge in table.edges:
        dist = build(table.formulas, edge.params)
        for methods, xs in (ALL, edge.points), (LOG_PROB, edge.densities), (["icdf"], edge.levels):
            for x in xs:
                yield from cases(dist, methods, x, "edge")
        if dist.discrete or dist.atoms:
            yield from cases(dist, ["entropy"], None, "edge")


def anchor_rows(table: Table, seed: str) -> Iterator[Case]:
    draws = Draws(f"{seed} anchors", extreme=True)
    for params in table.anchors:
        dist = build(table.formulas, params)
        yield from cases(dist, ["entropy"], None, "extreme")
        for far in (False, True):
            yield from probe(draws, dist, far, "extreme")


def drawn_rows(family: type[Family], seed: str) -> Iterator[Case]:
    for regime, repeats in REPEATS.items():
        draws = Draws(f"{seed} {regime}", extreme=regime == "extreme")
        for i in range(repeats * (1 + family.multivariate)):
            dist = build(family, family.draw_params(draws))
            far = regime == "tail" or (regime == "extreme" and i % 3 == 0)
            yield from probe(draws, dist, far, regime)
            if regime != "tail" and i % 2 == 0:
                yield from cases(dist, ["entropy"], None, regime)


def rows(name: str, seed: int = 0) -> list[Case]:
    """The rows of one table of a spec. The tests use seed 0, and any other gives other draws."""
    spec, table = TABLES[name]
    own_seed = f"{spec.seed} {name} {seed}"
    found = [*edge_rows(table), *anchor_rows(table, own_seed)]
    if table.formulas.has_drawn_rows:
        found += drawn_rows(table.formulas, own_seed)
    return list({json.dumps(row): row for row in found}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a reference table as JSON Lines.")
    parser.add_argument("names", nargs="*", default=list(TABLES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    found = [row for name in args.names for row in rows(name, args.seed)]
    args.out.write_text("".join(json.dumps(row, allow_nan=False) + "\n" for row in found))
    print(f"wrote {len(found)} cases to {args.out}")


if __name__ == "__main__":
    main()
