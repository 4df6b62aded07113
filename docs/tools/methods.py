"""The page docs/methods.md, found by tracing each method of each family."""

from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp

from docs.tools import tables
from tests.families.catalog import SPECS
from tests.families.spec import Spec
from vernal import distributions as dist

PAGE = Path(__file__).parents[1] / "methods.md"

TEMPLATE = """\
# Families and their methods

{notice}

Use this page to check whether a family has the method that you need.
Every family has `sample`, `sample_and_log_prob`, `log_prob` and `prob`. A tick marks the other
[methods](distributions.md#methods) that it has; the rest raise `NotImplementedError`. A statistic
that does not exist, such as the mean of a `Cauchy`, has a tick and is NaN or infinite.

| Column | Stands for |
|---|---|
| `cdf` | `cdf`, `log_cdf`, `sf` and `log_sf` |
| `icdf` | `icdf`, `isf`, `median` and `interval`, by a formula or by a search |
| `variance` | `variance`, `stddev` and `covariance` |
| `skewness` | `skewness` and `kurtosis` |
| KL | `kl_divergence` from another of the same kind |
| Gradient | `reparameterized`: the gradient of a draw reaches every parameter |

## Families

{families}

## Compounds

The methods of a [compound](compounds.md) depend on its parts. These are common cases.

{compounds}
"""

Probe = Callable[[dist.Distribution], object]

COLUMNS: dict[str, Probe] = {
    "`cdf`": lambda d: d.cdf(jnp.zeros(d.event_shape)),
    "`icdf`": lambda d: d.icdf(0.5),
    "`mean`": lambda d: d.mean(),
    "`variance`": lambda d: (d.variance(), d.covariance()),
    "`skewness`": lambda d: d.skewness(),
    "`mode`": lambda d: d.mode(),
    "`entropy`": lambda d: d.entropy(),
    "KL": lambda d: dist.kl_divergence(d, d),
}


def has(probe: Probe, d: dist.Distribution) -> bool:
    try:
        jax.eval_shape(probe, d)
    except NotImplementedError:
        return False
    return True


def rows(spec: Spec) -> list[str]:
    """One for a family, and one for each example of a compound."""
    examples = {f"`{spec.name}` {parts}": make() for parts, make in spec.examples.items()}
    shown = examples or {f"`{spec.name}`": jax.eval_shape(spec.main_case.make, 1.0)}
    lines = []
    for label, d in shown.items():
        ticks = [*(has(probe, d) for probe in COLUMNS.values()), d.reparameterized]
        lines.append(tables.row([label, *("✓" if tick else "" for tick in ticks)]))
    return lines


def table(heading: str, specs: list[Spec]) -> str:
    head = [[heading, *COLUMNS, "Gradient"], ["---"] + [":-:"] * (len(COLUMNS) + 1)]
    return "\n".join([*map(tables.row, head), *(line for spec in specs for line in rows(spec))])


def page() -> str:
    specs = [SPECS[name] for name in sorted(SPECS)]
    return TEMPLATE.format(
        notice=tables.NOTICE,
        families=table("Family", [spec for spec in specs if not spec.examples]),
        compounds=table("Compound", [spec for spec in specs if spec.examples]),
    )
