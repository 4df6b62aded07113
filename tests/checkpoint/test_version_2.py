"""Files that were saved in format 2 still open alone. A failure here calls for a migration.

Each holds what was saved, beside what it predicted then. Never rewrite them: add new ones.
"""

from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import vernal as vn
from tests.tables import mixed_table
from vernal.checkpoint.catalog import Catalog

FOLDER = Path(__file__).with_name("version_2")
ROWS = mixed_table()[0][:20].assign(years=2.0)
USES = {
    "regressor": lambda model: model.predict_quantiles(ROWS, 0.25),
    "counts": lambda model: model.predict(ROWS),
    "classifier": lambda model: model.predict_proba(ROWS),
    "on_numbers": lambda model: vn.predict(model, ROWS[["years", "count"]]).mean(),
    "on_labels": lambda model: vn.predict(model, ROWS).probs,
    "flows": lambda flows: [
        vn.predict(flows[0], ROWS).log_prob([0.3, 0.6]),
        flows[1]().log_prob(ROWS[["years", "years"]].to_numpy()),
        vn.predict(flows[2], ROWS).cdf(0.3),
        vn.predict(flows[3], ROWS).cdf(0.3),
    ],
    "families": lambda heads: np.concatenate(
        [np.ravel(a) for a in jax.tree.leaves({n: head(np.ones(1)) for n, head in heads.items()})]
    ),
}


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize("name", USES)
def test_a_model_predicts_what_it_did_when_it_was_saved(name):
    model, expected = vn.load(FOLDER / f"{name}.safetensors")
    assert_allclose(USES[name](model), expected, rtol=1e-4)


def test_all_that_a_file_could_name_is_still_known():
    catalog = Catalog.with_classes([], revision=1)
    names = (FOLDER / "names.txt").read_text().split()
    assert [name for name in names if catalog.get(name) is None] == []
