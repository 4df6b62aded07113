import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import vernal as vn
from tests.support import assert_trees_close, assert_trees_equal
from tests.train.runs import ADAM, X, Y, everything, fit, nets
from vernal import nn

BATCHES = [(X[i : i + 40], Y[i : i + 40]) for i in range(0, 200, 40)]


class Loader:
    """As PyTorch's does, it yields lists. It also reuses its buffers, and ends on a short batch."""

    def __iter__(self):
        x, y = np.empty((64, 3)), np.empty(64)
        for start in range(0, 200, 64):
            size = min(64, 200 - start)
            x[:size], y[:size] = X[start : start + size], Y[start : start + size]
            yield [x[:size], y[:size]]


def endless(failing_at=None):
    for number, batch in enumerate(itertools.cycle(BATCHES)):
        if number == failing_at:
            raise ConnectionError("The source is gone.")
        yield batch


def test_a_loader_is_started_again_and_equals_a_loop_of_make_step():
    run = fit(Loader(), steps=10)
    state = vn.TrainState.create(nets(), ADAM, jax.random.key(1))
    step, losses = vn.make_step(vn.objectives.nll, ADAM, shared_batch=True), []
    for start in itertools.islice(itertools.cycle(range(0, 200, 64)), 10):
        state, logs = step(state, (X[start : start + 64], Y[start : start + 64]))
        losses.append(logs["loss"])
    assert_trees_close(run.train_state, state)
    assert_allclose(run.history["loss"], losses, rtol=1e-5)


@pytest.mark.exhaustive
def test_no_batch_is_read_past_the_last_step():
    batches = iter(BATCHES)
    fit(batches, steps=3)
    assert next(batches) is BATCHES[3]


def test_an_iterator_that_ends_is_validated_at_its_last_step():
    run = fit(itertools.islice(endless(), 30), validation=(X, Y))
    assert run.history["validation_step"].tolist() == [25, 30]
    assert_trees_equal(everything(run), everything(fit(BATCHES, validation=(X, Y), steps=30)))


@pytest.mark.exhaustive
def test_the_default_optimizer_warns_if_its_schedule_is_cut_short():
    with pytest.warns(UserWarning, match="ran out after 5 of 60 steps"):
        fit(iter(BATCHES), optimizer=None)


@pytest.mark.exhaustive
def test_resuming_skips_the_batches_that_were_used(tmp_path):
    with pytest.raises(ConnectionError, match="steps are saved"):
        fit(endless(failing_at=400), steps=500, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="data ends after 5 batches"):
        fit(iter(BATCHES), steps=500, checkpoint=tmp_path)
    resumed = fit(endless(), steps=500, checkpoint=tmp_path)
    assert_trees_equal(everything(resumed), everything(fit(BATCHES, steps=500)))


def test_batches_in_another_order_are_taken_as_they_come(tmp_path):
    fit(BATCHES, steps=2, checkpoint=tmp_path)
    with pytest.warns(UserWarning, match="continues from step 2"):
        resumed = fit(BATCHES[3:], steps=4, checkpoint=tmp_path)
    assert_trees_equal(everything(resumed), everything(fit(BATCHES[:2] + BATCHES[3:], steps=4)))


def test_a_finished_run_is_not_passed_off_as_one_on_other_batches(tmp_path):
    fit(BATCHES, steps=2, checkpoint=tmp_path)
    with pytest.warns(UserWarning, match="is finished, and is returned with no further training"):
        fit(BATCHES[3:], steps=2, checkpoint=tmp_path)


def frames(*orders):
    return [(pd.DataFrame(X[:40], columns=list(order)), Y[:40]) for order in orders]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([], {}, "no batches"),
        (BATCHES, {"batch_size": 8}, "Drop batch_size"),
        (BATCHES, {"validation": 0.1}, "cannot be held out"),
        ([BATCHES[0], (X[:40], Y[:40] * np.nan)], {}, r"batch 1\[1\] holds NaN"),
        ([BATCHES[0], (X[:40], Y[:40, None])], {}, "Rows of batch 1"),
        (frames("abc", "acb"), {}, "columns of batch 1"),
    ],
)
def test_bad_batches_are_refused_by_number(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(iter(data), **options)


def test_a_label_out_of_range_in_a_later_batch_is_refused(key):
    batches = [(X[:4], np.array([0, 1, 0, label])) for label in (1, 2)]
    with pytest.raises(ValueError, match="row 3 of batch 1 is 2"):
        fit(batches, nn.Classifier(X, 2, key=key))
