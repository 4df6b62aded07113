"""Write a reference table for probability distributions, at 80 digits, as JSON Lines.

Usage: python -m tests.reference.make --seed 1 --out tests/reference/table.jsonl
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from tests.reference.draws import Draws
from tests.reference.family import Family
from tests.reference.fixed_cases import EDGES, GROUPS
from tests.reference.tolerances import TAIL_METHODS, Case, Params, build, cases

LOG_PROB, ALL = ("log_prob",), ("log_prob", *TAIL_METHODS)


def probe(draws: Draws, dist: Family, far: bool, regime: str) -> Iterator[Case]:
    q, level = draws.levels(far)
    x = draws.point(dist, level, far)
    yield from cases(dist, LOG_PROB, x, regime)
    if dist.has_tails():
        if dist.discrete and x == dist.support()[1]:
            x -= 1  # At the top of the support the tails are trivially 1 and 0.
        yield from cases(dist, draws.sample(TAIL_METHODS, 2), x, regime)
        yield from cases(dist, ["icdf"], q, regime)


def table(seed: int) -> Iterator[Case]:
    for family, params, points, density_points, levels in EDGES:
        dist = build(family, params)
        for methods, xs in ((ALL, points), (LOG_PROB, density_points), (["icdf"], levels)):
            for x in xs:
                yield from cases(dist, methods, x, "edge")
        if dist.discrete or dist.atoms:
            yield from cases(dist, ["entropy"], None, "edge")
    draws = Draws(seed)
    for anchors, families in GROUPS:
        yield from seeded(draws, anchors, families)


def seeded(
    draws: Draws, anchors: list[tuple[type[Family], Params]], families: list[type[Family]]
) -> Iterator[Case]:
    for family, params in anchors:
        dist = build(family, params)
        yield from cases(dist, ["entropy"], None, "extreme")
        for far in (False, True):
            yield from probe(draws, dist, far, "extreme")
    for family in families:
        for regime, repeats in (("bulk", 6), ("tail", 9), ("extreme", 12)):
            for i in range(repeats * (1 + family.multivariate)):
                dist = build(family, draws.params(family, regime == "extreme"))
                far = regime == "tail" or (regime == "extreme" and i % 3 == 0)
                yield from probe(draws, dist, far, regime)
                if regime != "tail" and i % 2 == 0:
                    yield from cases(dist, ["entropy"], None, regime)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the reference table as JSON Lines.")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    lines = dict.fromkeys(json.dumps(case, allow_nan=False) + "\n" for case in table(args.seed))
    args.out.write_text("".join(lines))
    print(f"wrote {len(lines)} cases to {args.out}")


if __name__ == "__main__":
    main()
