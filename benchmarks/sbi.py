"""Neural posterior estimation with an ensemble of flows, on two tasks of the SBI benchmark.

DIR holds the folders `two_moons` and `slcp` of github.com/sbi-benchmark/sbibm (Lueckmann et al.
2021), each with ten observations and draws from their true posteriors.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from timing import print_header, print_row, timed

import vernal as vn

SIMULATIONS, DRAWS, OBSERVATIONS, MEMBERS = 10_000, 10_000, 10, 5
# The recipe was chosen by the likelihood of further simulations.
STEPS, BATCH = 15_000, 128


def two_moons(theta, rng):
    angle, radius = rng.uniform(-0.5, 0.5, len(theta)) * np.pi, rng.normal(0.1, 0.01, len(theta))
    first, second = theta.T / np.sqrt(2)
    across = radius * np.cos(angle) + 0.25 - abs(first + second)
    return np.stack([across, radius * np.sin(angle) + second - first], 1)


def slcp(theta, rng):
    scales, ones = theta[:, 2:4] ** 2, np.ones(len(theta))
    correlations = np.array([[ones, np.tanh(theta[:, 4])], [np.tanh(theta[:, 4]), ones]]).T
    covariances = correlations * scales[:, None] * scales[:, :, None] + 1e-6 * np.eye(2)
    noise = rng.normal(size=(len(theta), 4, 2)) @ np.linalg.cholesky(covariances).mT
    return (theta[:, None, :2] + noise).reshape(len(theta), 8)


# The simulator, the number of parameters, and the bound of their uniform prior.
TASKS = {"two_moons": (two_moons, 2, 1.0), "slcp": (slcp, 5, 3.0)}


def simulated(task, count, seed):
    (simulator, size, bound), rng = TASKS[task], np.random.default_rng(seed)
    theta = rng.uniform(-bound, bound, (count, size))
    return simulator(theta, rng), theta


def trained(task, seed):
    (x, theta), bound = simulated(task, SIMULATIONS, seed), TASKS[task][2]
    init_key, key = jax.random.split(jax.random.key(seed))
    box = vn.constraints.interval(-bound, bound)

    def make_member(key):
        return vn.nn.Flow(theta, x=x, support=box, autoregressive=True, key=key)

    flows = vn.Ensemble(make_member, MEMBERS, key=init_key)
    return vn.fit(flows, (x, theta), key=key, steps=STEPS, batch_size=BATCH, progress=False).model


def c2st(draws, reference):
    """How well a classifier tells the two apart, with the benchmark's own settings."""
    both = (np.concatenate([reference, draws]) - reference.mean(0)) / reference.std(0)
    labels = np.repeat([0, 1], [len(reference), len(draws)])
    classifier = MLPClassifier([10 * both.shape[1]] * 2, max_iter=10_000, random_state=1)
    folds = KFold(5, shuffle=True, random_state=1)
    return cross_val_score(classifier, both, labels, cv=folds, n_jobs=-1).mean()


def read(folder, name):
    return np.loadtxt(folder / name, delimiter=",", skiprows=1, ndmin=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        if not (arguments.data / task).is_dir():
            parser.error(f"There is no {arguments.data / task}. See --help for what DIR is.")

    print(f"JAX {jax.__version__}. {MEMBERS} flows on {SIMULATIONS:,} simulations.")
    print_header("Task", "Mean C2ST", "Range over the observations")
    fits = []
    for task in arguments.tasks:
        (model, seconds), scores = timed(trained, task, arguments.seed), []
        fits.append(f"{seconds:.0f} s")
        for number in range(1, OBSERVATIONS + 1):
            folder = arguments.data / task / f"num_observation_{number}"
            posterior = vn.predict(model, read(folder, "observation.csv"))[0]
            draws = posterior.sample(jax.random.key(number), DRAWS)
            scores.append(c2st(draws, read(folder, "reference_posterior_samples.csv.bz2")))
        span = f"{min(scores):.2f} to {max(scores):.2f}"
        print_row(task, f"{np.mean(scores):.3f}", span)
    print(f"\nTraining took {' and '.join(fits)}.")


if __name__ == "__main__":
    main()
