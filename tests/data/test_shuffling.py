import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from vernal.data.shuffling import MemberRows, seeds


@pytest.mark.parametrize(("total", "held_out", "batch_size"), [(10, 3, 2), (20_000, 0, 7_000)])
def test_each_epoch_visits_each_training_row_once_in_a_new_order(total, held_out, batch_size):
    rows = MemberRows([1, 2], total, held_out, batch_size)
    assert len(rows.validation) == held_out
    size = total - held_out
    epochs = rows.batches(0, 4 * size // batch_size).ravel()[: 3 * size].reshape(3, size)
    for epoch in epochs:
        assert_array_equal(np.sort([*epoch, *rows.validation]), np.arange(total))
    assert len({epoch.tobytes() for epoch in epochs}) == 3


def test_batches_do_not_depend_on_how_a_run_is_cut_into_chunks():
    whole = MemberRows([1, 2], 100, 9, 64).batches(0, 600)
    rows = MemberRows([1, 2], 100, 9, 64)
    pieces = [rows.batches(*cut) for cut in ((0, 16), (16, 1), (17, 239), (256, 344))]
    assert_array_equal(np.concatenate(pieces), whole)


def test_typed_and_legacy_keys_give_the_same_seeds():
    typed, legacy = (jax.random.split(make(5), 3) for make in (jax.random.key, jax.random.PRNGKey))
    assert seeds(typed) == seeds(legacy) == legacy.tolist()
