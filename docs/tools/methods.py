"""Write docs/methods.md, by tracing each method of each family.

Usage: python -m docs.tools.methods
"""

from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp

from tests.distributions.families import CASES
from vernal import bijectors
from vernal import distributions as dist

PAGE = Path(__file__).parents[1] / "methods.md"

TEMPLATE = """\
# Families and their methods

<!-- Written by `python -m docs.tools.methods`. Edit that script, not this page. -->

Every family has `sample`, `sample_and_log_prob`, `log_prob` and `prob`. A tick marks the other
[methods](distributions.md#methods) that it has; the rest raise `NotImplementedError`. A statistic
that does not exist, such as the mean of a `Cauchy`, has a tick and is NaN or infinite.

| Column | Stands for |
|---|---|
| `cdf` | `cdf`, `log_cdf`, `sf` and `log_sf` |
| `icdf` | `icdf`, `isf`, `median` and `interval`, by a formula or by a search |
| `variance` | `variance`, `stddev` and `covariance` |
| KL | `kl_divergence` from another of the same kind |
| Gradient | `reparameterized`: the gradient of a draw reaches every parameter |

## Families

{families}

## Compounds

What a [compound](compounds.md) has depends on its parts. These are common cases.

{compounds}
"""

Probe = Callable[[dist.Distribution], object]

COLUMNS: dict[str, Probe] = {
    "`cdf`": lambda d: d.cdf(jnp.zeros(d.event_shape)),
    "`icdf`": lambda d: d.icdf(0.5),
    "`mean`": lambda d: d.mean(),
    "`variance`": lambda d: (d.variance(), d.covariance()),
    "`mode`": lambda d: d.mode(),
    "`entropy`": lambda d: d.entropy(),
    "KL": lambda d: dist.kl_divergence(d, d),
}


def compounds() -> dict[str, dist.Distribution]:
    normal, pair, halves = dist.Normal(), dist.Normal([0, 1]), dist.Categorical(probs=[1, 1])
    labels = dist.Categorical(probs=[[1, 2], [2, 1]])
    return {
        "of normals": dist.Independent(pair, 1),
        "of normal components": dist.Mixture(halves, pair),
        "of categoricals": dist.Mixture(halves, labels),
        "of a normal, by `Affine`": dist.Transformed(normal, bijectors.Affine()),
        "of a normal, by `Tanh`": dist.Transformed(normal, bijectors.Tanh()),
        "of normals, by `StickBreaking`": dist.Transformed(pair, bijectors.StickBreaking()),
        "of a geometric": dist.ZeroInflated(dist.Geometric(probs=0.5), gate=0.5),
        "of an exponential": dist.ZeroInflated(dist.Exponential(), gate=0.5),
        "of a normal": dist.Censored(normal, high=1),
        "of a Weibull": dist.Censored(dist.Weibull(1, 2), high=1),
        "with normal emissions": dist.HiddenMarkov(halves, labels, pair, 3),
    }


def has(probe: Probe, d: dist.Distribution) -> bool:
    try:
        jax.eval_shape(probe, d)
    except NotImplementedError:
        return False
    return True


def table(heading: str, rows: dict[str, dist.Distribution]) -> str:
    lines = [[heading, *COLUMNS, "Gradient"], ["---"] + [":-:"] * (len(COLUMNS) + 1)]
    for label, d in rows.items():
        ticks = [*(has(probe, d) for probe in COLUMNS.values()), d.reparameterized]
        lines.append([label, *("✓" if tick else "" for tick in ticks)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def page() -> str:
    built = {f"`{type(d).__name__}` {parts}": d for parts, d in compounds().items()}
    cases = {type(d): d for d in (jax.eval_shape(case.make, 1.0) for case in CASES.values())}
    plain = cases.keys() - map(type, built.values())
    families = {
        f"`{n}`": cases[getattr(dist, n)] for n in dist.__all__ if getattr(dist, n) in plain
    }
    return TEMPLATE.format(families=table("Family", families), compounds=table("Compound", built))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
