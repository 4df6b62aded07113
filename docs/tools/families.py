"""The page docs/families.md, read from each class's signature and docstring, and from its spec."""

import inspect
import re
from pathlib import Path

from docs.tools import tables
from tests.families.catalog import KINDS
from vernal.parameters.declaration import alternatives

PAGE = Path(__file__).parents[1] / "families.md"

TEMPLATE = """\
# Families

{notice}

Use this page to look up a family's arguments, or to find the equivalent of a SciPy distribution.
Each family is a class in `vernal.distributions`. [Distributions](distributions.md) describes their
methods, and a [table](methods.md) shows which family has which. Where arguments are separated by
a bar, pass exactly one of them, by keyword.

## Continuous

{continuous}

## Discrete

{discrete}

Both `probs` and `logits` can be read back, whichever was given.

## Vectors and matrices

{multivariate}

## Compounds

These build on other distributions, and have [a page of their own](compounds.md):

{compound}
"""


def call(family: type) -> str:
    """The constructor's arguments. Alternatives have a bar between them."""
    _, *parameters = inspect.signature(family.__init__).parameters.values()
    names = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
    choice = r" \| ".join(f"{p.name}=" for p in parameters if p.name in alternatives(family))
    options = [f"{p.name}=" for p in parameters if p.name not in [*names, *alternatives(family)]]
    return f"`{family.__name__}({', '.join(filter(None, [*names, choice, *options]))})`"


def scipy_equivalent(family: type) -> str:
    found = re.search(r"SciPy:\s+(`[^`]+`)", family.__doc__ or "")
    return " ".join(found[1].split()) if found else ""


def table(kind: str) -> str:
    rows = ([call(s.family), scipy_equivalent(s.family), s.notes] for s in KINDS[kind])
    return tables.table(["Family", "SciPy", "Notes"], rows)


def page() -> str:
    return TEMPLATE.format(
        notice=tables.NOTICE,
        compound="\n".join(f"- `{spec.name}`" for spec in KINDS["compound"]),
        **{kind: table(kind) for kind in KINDS if kind != "compound"},
    )
