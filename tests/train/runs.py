"""One small run, for tests in this process and in others.

Usage: python -m tests.train.runs ((killed | hooked | long) FOLDER | shared FOLDER PORT ID)
"""

import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import vernal as vn
from tests.support import Net, child_environment, regression_data
from vernal.train import resume

X, Y = regression_data(200)
ADAM = optax.adam(0.01)
STEPS = 60


@functools.cache
def nets(seed=0, size=2):
    return vn.Ensemble(lambda k: Net(key=k), size, key=jax.random.key(seed))


def fit(data=(X, Y), model=None, **options):
    usual = {"key": jax.random.key(1), "optimizer": ADAM, "steps": STEPS, "progress": False}
    return vn.fit(nets() if model is None else model, data, **usual | options)


def annealed(model, batch, key, *, step):
    loss, model = vn.objectives.nll(model, batch, key)
    size = (model.linear.weight**2).sum()
    return loss + jnp.minimum(step / 1000, 0.1) * size, model, {"size": size}


def clip(model, step):
    return eqx.tree_at(lambda m: m.linear.weight, model, replace_fn=lambda w: w.clip(-0.4, 0.4))


HOOKS = {"objective": annealed, "after_step": clip, "average": 0.9}


def fit_long(folder):
    return fit(steps=60_000, optimizer=None, checkpoint=folder, **HOOKS)


def die_at_second_check(folder):
    def die(progress):
        if progress.step == 50:
            os.kill(os.getpid(), signal.SIGKILL)

    resume.Folder.is_due = lambda self: True
    fit(checkpoint=folder, callback=die, **HOOKS)


def everything(run):
    return {"model": run.model, "history": run.history, "state": run.train_state}


def start(*arguments):
    """This file as a process of its own. JAX catches SIGTERM, so end it with `kill`."""
    command = [sys.executable, "-m", "tests.train.runs", *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=child_environment())


def die_in_second_write(folder):
    """Saves follow each other at once, and the second is killed with its file half written."""
    real, written = os.fsync, Path(folder) / "run.safetensors"

    def fsync(descriptor):
        if written.exists() and list(written.parent.glob("*.partial")):
            os.ftruncate(descriptor, 100)
            os.kill(os.getpid(), signal.SIGKILL)
        real(descriptor)

    os.fsync = fsync
    fit(checkpoint=folder)


def share_a_run(folder, port, number):
    address = f"127.0.0.1:{port}"
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=int(number),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    mesh, refusal = vn.make_mesh(members=2, data=2), ""
    try:
        fit((X, Y + int(number)), mesh=mesh)
    except ValueError as error:
        refusal = str(error)
    assert "differ in their data" in refusal
    # A mesh that is turned round splits the batches, not the members, between the processes.
    turned = jax.sharding.Mesh(mesh.devices.T, mesh.axis_names)
    fit(steps=25, mesh=mesh, checkpoint=f"{folder}/run")
    run = fit(mesh=turned, checkpoint=f"{folder}/run")
    # One process's callback stops them all.
    stopped = fit(mesh=mesh, callback=lambda progress: number == "1", **HOOKS)
    assert stopped.history["size"].shape == (25, 2)
    vn.save(f"{folder}/{number}", everything(run))


if __name__ == "__main__":
    modes = {
        "killed": die_in_second_write,
        "hooked": die_at_second_check,
        "long": fit_long,
        "shared": share_a_run,
    }
    modes[sys.argv[1]](*sys.argv[2:])
