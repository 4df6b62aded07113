import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from vernal.data.shuffling import ComputedRows, MemberRows, Rows, seeds


@pytest.mark.parametrize(("total", "held_out", "batch_size"), [(10, 3, 2), (20_000, 0, 7_000)])
@pytest.mark.parametrize("kind", [MemberRows, ComputedRows])
def test_each_epoch_visits_each_training_row_once_in_a_new_order(kind, total, held_out, batch_size):
    rows = kind([1, 2], total, held_out, batch_size)
    size = total - held_out
    epochs = rows.batches(0, 4 * size // batch_size).ravel()[: 3 * size].reshape(3, size)
    for epoch in epochs:
        assert_array_equal(np.sort([*epoch, *rows.held_out(0, held_out)]), np.arange(total))
    assert len({epoch.tobytes() for epoch in epochs}) == 3


@pytest.mark.parametrize("kind", [MemberRows, ComputedRows])
def test_batches_do_not_depend_on_how_a_run_is_cut_into_chunks(kind):
    whole = kind([1, 2], 100, 9, 64).batches(0, 600)
    rows = kind([1, 2], 100, 9, 64)
    pieces = [rows.batches(*cut) for cut in ((0, 16), (16, 1), (17, 239), (256, 344))]
    assert_array_equal(np.concatenate(pieces), whole)


def test_typed_and_legacy_keys_give_the_same_seeds():
    typed, legacy = (jax.random.split(make(5), 3) for make in (jax.random.key, jax.random.PRNGKey))
    assert seeds(typed) == seeds(legacy) == legacy.tolist()


def test_many_rows_are_shuffled_evenly_in_memory_that_does_not_grow_with_the_members():
    keys, total = jax.random.split(jax.random.key(0), 16), 2_000_000
    tracemalloc.start()
    rows = Rows(keys, total, total // 10, 256)
    batches, held_out = rows.batches(0, 8), rows.held_out(0, 2048)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * total  # One list of rows.
    for drawn in (batches[:, 0].ravel(), held_out[0], held_out[:, 0], batches[..., 0].ravel()):
        assert stats.kstest(drawn / total, "uniform").pvalue > 1e-3
    assert abs(stats.pearsonr(held_out[0, 1:], held_out[0, :-1]).statistic) < 0.1
