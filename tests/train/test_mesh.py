import re
import socket

import jax
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import vernal as vn
from tests.support import assert_trees_close
from tests.train import runs
from tests.train.runs import ADAM, X, Y, everything, fit, nets
from vernal.core.skeleton import Packed
from vernal.train import driver

COLLECTIVES = r"all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter"


def assert_same_run(actual, expected):
    assert_trees_close(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("sizes", "make_options"),
    [
        ({"members": 2, "data": 2}, dict),
        ({}, lambda: {"model": nets()[0], "batch_size": 13}),
        ({"members": 2, "data": 2}, lambda: {"data": [(X[:8], Y[:8]), (X[8:13], Y[8:13])]}),
    ],
    ids=["both axes", "a batch that does not divide", "an iterable"],
)
def test_four_devices_reach_the_result_of_one(sizes, make_options):
    run = fit(mesh=vn.make_mesh(**sizes), **make_options())
    assert len(run.train_state.step.sharding.device_set) == 4
    assert_same_run(everything(run), everything(fit(**make_options())))


@pytest.mark.exhaustive
def test_a_checkpoint_resumes_on_another_number_of_devices(tmp_path):
    mesh = vn.make_mesh(members=2, data=2)
    fit(steps=25, mesh=mesh, checkpoint=tmp_path)
    fit(steps=50, checkpoint=tmp_path)
    assert_same_run(everything(fit(mesh=mesh, checkpoint=tmp_path)), everything(fit()))


@pytest.mark.exhaustive
@pytest.mark.parametrize("axis", ["members", "data"])
def test_only_a_split_batch_makes_the_steps_of_fit_communicate(axis, monkeypatch):
    def lower(*arguments):
        compiled = jax.jit(lambda packed: Packed(real(*packed.unpack()))).lower(Packed(arguments))
        raise InterruptedError(compiled.compile().as_text())

    real = driver.run_chunk
    monkeypatch.setattr(driver, "run_chunk", lower)
    with pytest.raises(InterruptedError) as program:
        fit(mesh=vn.make_mesh(**{axis: 2}), validation=None)
    # The entry computation comes last. After the loop, it gathers the losses for the history.
    loop, _ = str(program.value).split("\nENTRY ")
    assert " while(" in str(program.value)
    assert bool(re.search(COLLECTIVES, loop)) == (axis == "data")


@pytest.mark.exhaustive
def test_make_step_on_split_members_does_not_communicate(key):
    state = vn.TrainState.create(nets(), ADAM, key)
    by_member = NamedSharding(vn.make_mesh(members=2), PartitionSpec("members"))
    arguments = jax.device_put((state, (X.reshape(2, -1, 3), Y.reshape(2, -1))), by_member)
    step = jax.jit(vn.make_step(vn.objectives.nll, ADAM))
    assert not re.search(COLLECTIVES, step.lower(*arguments).compile().as_text())


@pytest.mark.exhaustive
def test_two_processes_reach_the_result_of_one(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    processes = [runs.start("shared", tmp_path, port, number) for number in (0, 1)]
    try:
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    expected = everything(fit())
    for number in "01":
        assert_same_run(vn.load(tmp_path / number, expected), expected)
    assert_same_run(everything(fit(checkpoint=tmp_path / "run")), expected)


def test_sizes_that_do_not_fit_are_refused_with_a_fix():
    with pytest.raises(ValueError, match=r"takes 6 devices, but JAX has 4.*JAX_NUM_CPU_DEVICES"):
        vn.make_mesh(members=2, data=3)
    with pytest.raises(ValueError, match=r"of 2 does not divide.*Use 4 members"):
        fit(mesh=vn.make_mesh(members=4))
    with pytest.raises(ValueError, match="not an Ensemble"):
        fit(model=nets()[0], mesh=vn.make_mesh(members=2))
    with pytest.raises(TypeError, match=r"vn\.make_mesh"):
        fit(mesh=jax.make_mesh((2, 2), ("members", "data")))
