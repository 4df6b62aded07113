import signal

import jax
import numpy as np
import optax
import pytest

import vernal as vn
from tests.support import assert_trees_equal
from tests.train import runs
from tests.train.runs import X, Y, everything, fit, nets
from vernal.objectives import nll
from vernal.train import identity, report


@pytest.fixture(scope="module")
def uninterrupted():
    return everything(fit())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    fit(checkpoint=folder)
    return folder


def interrupt_after_a_chunk(monkeypatch):
    def interrupt(self, piece):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(report.ProgressBar, "add", interrupt)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("options", [{}, {"patience": 1, "steps": 400}], ids=["plain", "patience"])
def test_ctrl_c_keeps_the_progress_and_the_run_ends_in_the_same_bits(
    options, tmp_path, monkeypatch
):
    for steps in (16, 32):
        interrupt_after_a_chunk(monkeypatch)
        with pytest.raises(KeyboardInterrupt, match=f"first {steps} steps are saved"):
            fit(checkpoint=tmp_path, **options)
    assert_trees_equal(everything(fit(checkpoint=tmp_path, **options)), everything(fit(**options)))


@pytest.mark.exhaustive
def test_a_run_killed_during_a_write_resumes_to_the_same_bits(tmp_path, uninterrupted):
    process = runs.start("killed", tmp_path)
    try:
        assert process.wait(300) == -signal.SIGKILL
    finally:
        process.kill()
    assert len(list(tmp_path.iterdir())) == 2
    assert_trees_equal(everything(fit(checkpoint=tmp_path)), uninterrupted)
    assert [path.name for path in tmp_path.iterdir()] == ["run.safetensors"]


def test_a_finished_run_is_read_back_and_not_written_again(finished, uninterrupted):
    before = (finished / "run.safetensors").stat()
    assert_trees_equal(everything(fit(checkpoint=finished)), uninterrupted)
    assert (finished / "run.safetensors").stat().st_ino == before.st_ino


@pytest.mark.exhaustive
def test_more_steps_extend_a_run_whose_optimizer_does_not_depend_on_them(tmp_path, uninterrupted):
    fit(steps=25, checkpoint=tmp_path)
    assert_trees_equal(everything(fit(checkpoint=tmp_path)), uninterrupted)


def doubled_nll(model, batch, key):
    loss, model = nll(model, batch, key)
    return 2 * loss, model


OTHER_RUNS = {
    "their key": lambda: {"key": jax.random.key(2)},
    "their data": lambda: {"data": (X, np.r_[Y[:-1], np.float32(0)])},
    r"batch_size \(64 there, 8 here\)": lambda: {"batch_size": 8},
    "validation": lambda: {"validation": 0.2},
    "patience": lambda: {"patience": 30},
    "taken 60 steps": lambda: {"steps": 59},
    "initial model": lambda: {"model": nets(seed=1)},
    "dropout.p is 0.25": lambda: {
        "model": jax.tree.map(lambda leaf: 0.5 if isinstance(leaf, float) else leaf, nets())
    },
    "their optimizer": lambda: {"optimizer": optax.adam(0.011)},
    "optimizer differs": lambda: {"optimizer": optax.sgd(0.01)},
    "their objective": lambda: {"objective": doubled_nll},
    "objective's beta": lambda: {"objective": vn.objectives.beta_nll(0.5)},
}


@pytest.mark.exhaustive_after(4)
@pytest.mark.parametrize("cause", OTHER_RUNS)
def test_the_folder_of_a_different_run_is_refused_and_left_alone(finished, cause):
    before = (finished / "run.safetensors").read_bytes()
    with pytest.raises(ValueError, match=f"{finished.name} .*different run.*{cause}"):
        fit(checkpoint=finished, **OTHER_RUNS[cause]())
    assert (finished / "run.safetensors").read_bytes() == before


@pytest.mark.exhaustive
def test_optimizers_are_told_apart_by_how_they_act(key):
    def summary(decay=0.01, clip=1.0, drop=2000, eps=1e-8):
        schedule = optax.piecewise_constant_schedule(0.1, {drop: 0.1})
        adamw = optax.adamw(schedule, eps=eps, weight_decay=decay)
        optimizer = optax.chain(optax.clip_by_global_norm(clip), adamw)
        state = vn.TrainState.create({"w": np.ones(8, np.float32)}, optimizer, key)
        return identity.optimizer_summary(optimizer, state)

    first = summary()
    assert identity.agree(first, summary())
    for change in ({"decay": 0.011}, {"clip": 2.0}, {"drop": 2300}, {"eps": 1e-5}):
        assert not identity.agree(first, summary(**change)), change


def test_a_damaged_checkpoint_is_refused_and_not_replaced(finished, tmp_path):
    cut = (finished / "run.safetensors").read_bytes()[:-1]
    (tmp_path / "run.safetensors").write_bytes(cut)
    with pytest.raises(ValueError, match=r"run\.safetensors is damaged"):
        fit(checkpoint=tmp_path)
    assert (tmp_path / "run.safetensors").read_bytes() == cut


def test_a_checkpoint_that_is_no_folder_is_refused(finished):
    with pytest.raises(NotADirectoryError, match="is a file"):
        fit(checkpoint=finished / "run.safetensors")
    with pytest.raises(TypeError, match="path of a folder"):
        fit(checkpoint=True)


def test_a_second_run_in_a_folder_is_refused_while_the_first_goes_on(tmp_path, uninterrupted):
    def start_another(progress):
        with pytest.raises(RuntimeError, match="Another run of fit is using"):
            fit(checkpoint=tmp_path)

    assert_trees_equal(everything(fit(checkpoint=tmp_path, callback=start_another)), uninterrupted)


@pytest.mark.exhaustive
def test_a_killed_run_with_every_hook_leaves_no_lock_and_resumes_to_the_same_bits(tmp_path):
    process = runs.start("hooked", tmp_path)
    try:
        assert process.wait(300) == -signal.SIGKILL
    finally:
        process.kill()
    seen = []
    resumed = fit(checkpoint=tmp_path, callback=lambda now: seen.append(now.step), **runs.HOOKS)
    assert 25 not in seen
    assert 60 in seen
    assert_trees_equal(everything(resumed), everything(fit(**runs.HOOKS)))


def test_a_save_is_flushed_from_the_drives_cache_where_the_system_can(tmp_path, monkeypatch):
    fcntl, asked = pytest.importorskip("fcntl"), []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    vn.save(tmp_path / "array.safetensors", X)
    assert asked == [51, 51]  # The file, and then its folder.
