"""Train an ensemble in two processes, half of the members in each.

This starts both on one machine. On a cluster, run `work` on each host with the first's address.
"""

import multiprocessing
import socket

import jax
import numpy as np

import vernal as vn
from vernal import metrics, nn


def work(address, number, steps):
    # This comes before any other use of JAX.
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=number,
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    # Every process makes the same data, model and key, and `fit` takes each one's share.
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 2))
    y = x[:, 0] * x[:, 1] + rng.normal(0, 0.2, 1200)
    init_key, fit_key = jax.random.split(jax.random.key(0))
    data = x[:1000], y[:1000]
    ensemble = vn.Ensemble(lambda key: nn.Regressor(*data, key=key), 4, key=init_key)

    mesh = vn.make_mesh(members=2, data=jax.local_device_count())
    run = vn.fit(ensemble, data, key=fit_key, steps=steps, mesh=mesh)

    rmse = metrics.rmse(vn.predict(run.model, x[1000:]), y[1000:])
    print(f"Process {number} has all {len(run.model)} members, with a test RMSE of {rmse:.4f}.")


def main(steps=1000):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    spawn = multiprocessing.get_context("spawn")  # JAX does not survive a fork.
    processes = [spawn.Process(target=work, args=(address, n, steps)) for n in range(2)]
    try:
        for process in processes:
            process.start()
        for process in processes:
            process.join()
    finally:
        for process in multiprocessing.active_children():
            process.kill()  # JAX catches SIGTERM.
    if any(process.exitcode for process in processes):
        raise SystemExit("A process failed.")


if __name__ == "__main__":
    main()
