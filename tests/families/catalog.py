"""Every spec, found by looking in the folders beside this file."""

import importlib
from pathlib import Path

from tests.families import user_defined


def _specs_in(kind):
    files = Path(__file__).with_name(kind).glob("*.py")
    specs = (importlib.import_module(f"tests.families.{kind}.{file.stem}").SPEC for file in files)
    return sorted(specs, key=lambda spec: spec.name)


def _unique(pairs):
    found = {}
    for name, value in pairs:
        assert name not in found, f"Two specs use the name {name!r}."
        found[name] = value
    return found


KINDS = {kind: _specs_in(kind) for kind in ("continuous", "discrete", "multivariate", "compound")}
SPECS = _unique((spec.name, spec) for specs in KINDS.values() for spec in specs)
TABLES = _unique((t.formulas.__name__, (spec, t)) for spec in SPECS.values() for t in spec.tables)

WITH_USER_DEFINED = [*SPECS.values(), *user_defined.SPECS]
CASES = _unique(pair for spec in WITH_USER_DEFINED for pair in spec.cases.items())
