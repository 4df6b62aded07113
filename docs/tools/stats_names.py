"""The table of names in docs/stats.md. The rest of that page is written by hand."""

import inspect
import re
from pathlib import Path

from docs.tools import tables
from tests.families.catalog import KINDS
from vernal import stats

PAGE = Path(__file__).parents[1] / "stats.md"
LABELS = {
    "continuous": "continuous, then `loc, scale`",
    "discrete": "discrete, then `loc`",
    "multivariate": "vectors and matrices",
}


def call(name: str) -> str:
    parameters = inspect.signature(getattr(stats, name)).parameters
    shapes = ", ".join(p for p in parameters if p not in ("loc", "scale"))
    return f"`{name}({shapes})`" if shapes else f"`{name}`"


def page() -> str:
    rows = (
        [label, ", ".join(sorted(call(spec.stats.name) for spec in KINDS[kind] if spec.stats))]
        for kind, label in LABELS.items()
    )
    table = f"{tables.NOTICE}\n\n{tables.table(['kind', 'names'], rows)}\n"
    text, count = re.subn(r"<!--.*-->\n\n(\|.*\n)+", lambda _: table, PAGE.read_text("utf-8"))
    assert count == 1, "docs/stats.md must have one table that follows a comment."
    return text
