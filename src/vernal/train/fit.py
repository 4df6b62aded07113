"""`fit`: a whole training run."""

import dataclasses
import numbers
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.counts import positive_count
from vernal.core.trees import is_traced, path_name
from vernal.nn import columns
from vernal.nn.data import as_dataset, count_rows
from vernal.objectives import nll
from vernal.train import defaults, report
from vernal.train.loop import Best, Job, Validation, no_best_yet, run_chunk
from vernal.train.reach import warn_if_short_of_the_data
from vernal.train.rows import MemberRows, Windows, seeds
from vernal.train.state import TrainState, as_members, from_members
from vernal.train.step import check_objective, warn_of_idle_state
from vernal.train.targets import check_targets

_LEAST_CHECK_INTERVAL = 25
# Chunks grow until they take this long: rare enough to cost nothing, often enough for Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHUNK_STEPS = 16
_MOST_STEPS = 2**30


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """What `fit` returns.

    Attributes:
        model: The model with each member's best parameters and state; without validation, its last.
        history: NumPy arrays. "loss" has a row for each step, and "validation_loss" one for each
            step in "validation_step". "best_step" is the step that `model` is from, and "skipped"
            counts steps that were not finite. For an ensemble all but "validation_step" have a
            last axis of members, and losses are NaN once a member has stopped.
        train_state: The state after the last step.
    """

    model: Any
    history: dict[str, np.ndarray]
    train_state: TrainState

    def __repr__(self) -> str:
        return (
            f"Run(model={type(self.model).__name__}, steps={len(self.history['loss'])}, "
            f"best_step={self.history['best_step'].tolist()})"
        )


def fit(
    model: Any,
    data: Any,
    *,
    key: Any,
    optimizer: Any = None,
    objective: Any = nll,
    steps: Any = None,
    batch_size: Any = None,
    validation: Any = 0.1,
    patience: Any = None,
    progress: bool = True,
) -> Run:
    """Train a model, or each member of an `Ensemble` as a run of its own.

    Args:
        data: `(x, y)` as arrays, lists or data frames; for an objective of your own, any tuples
            and dicts of those. Integers stay integers.
        key: Decides the validation rows, the batches and the model's noise.
        optimizer: Any Optax optimiser. By default AdamW with clipping, warm-up and cosine decay,
            which suits standardised data.
        objective: `objective(model, batch, key) -> (loss, model)`, a mean over the rows.
        steps: The most steps to take, by default 3,000.
        batch_size: Rows in a step, by default 64, and never more than there are.
        validation: The share of rows that each member holds out, data like `data`, or None.
        patience: Stop a member once this many steps have passed since its best validation loss.
        progress: Whether to show a progress bar.

    >>> x = jnp.linspace(-1, 1, 100)
    >>> model = nn.Regressor(x, 3 * x, key=key)
    >>> run = vn.fit(model, (x, 3 * x), key=key, steps=200, progress=False)
    >>> print(vn.predict(run.model, [0.5]).mean().round(1))
    [1.5]
    """
    steps = positive_count(defaults.STEPS if steps is None else steps, "steps")
    batch_size = positive_count(
        defaults.BATCH_SIZE if batch_size is None else batch_size, "batch_size"
    )
    check_objective(objective)
    if steps > _MOST_STEPS:
        raise ValueError(f"steps must be at most {_MOST_STEPS}, not {steps}.")
    if optimizer is None:
        optimizer = defaults.DefaultOptimizer(np.int32(steps))

    if callable(data) and not callable(model):
        raise TypeError("fit takes the model first: fit(model, (x, y), key=key).")
    data, validation = _as_pair(data), _as_pair(validation)
    inputs = data[:-1] if isinstance(data, tuple) and len(data) > 1 else data
    columns.check_inputs(model, inputs, "data")
    dataset = as_dataset(data, "data")
    if any(map(is_traced, jax.tree.leaves((model, dataset, key)))):
        raise TypeError("fit cannot run under jit or vmap. Scan the step of vn.make_step instead.")
    total = count_rows(dataset)
    held_out, explicit = _read_validation(validation, data, dataset)
    is_validated = held_out > 0 or explicit is not None
    if patience is not None and not is_validated:
        raise ValueError("patience needs a validation loss. Pass validation=0.1, or drop patience.")
    patience = _MOST_STEPS if patience is None else positive_count(patience, "patience")

    state = TrainState.create(model, optimizer, key)
    dataset, explicit = jax.device_put((dataset, explicit))
    check_targets(state.model, objective, dataset, "data")
    if explicit is not None:
        check_targets(state.model, objective, explicit, "validation")

    batch_size = min(batch_size, total - held_out)
    members = [MemberRows(seed, total, held_out, batch_size) for seed in seeds(state.key)]
    job = Job(objective, optimizer, dataset, np.int32(steps), None)
    if is_validated:
        rows = [
            m.validation if explicit is None else np.arange(count_rows(explicit)) for m in members
        ]
        # Far enough apart for validation to cost a sixth of training, at most.
        every = max(_LEAST_CHECK_INTERVAL, 2 * len(rows[0]) // batch_size)
        job = job._replace(
            validation=Validation(
                dataset if explicit is None else explicit,
                jax.device_put(np.reshape(rows, (*state.step.shape, -1)).astype(np.int32)),
                np.int32(every),
                np.int32(min(patience, _MOST_STEPS)),
            )
        )

    windows = Windows(members, (*state.step.shape, batch_size), steps)
    last, best, history = _train(job, state, windows, progress)
    report.refuse_untrained(last, is_final=True)
    chosen = last
    if best is not None:
        report.warn_of_no_best(last, np.isinf(best.loss))
        rewound = as_members(last).replace(params=best.params, state=best.state, step=best.step)
        chosen = from_members(rewound, last)
    report.refuse_diverged(last, chosen.params)
    report.warn_of_skipped_steps(last)
    warn_of_idle_state(state.model, last.model, _is_unchanged)
    if objective is nll and isinstance(optimizer, defaults.DefaultOptimizer):
        warn_if_short_of_the_data(state.model, last.model, dataset, steps)
    history |= {"best_step": np.asarray(chosen.step), "skipped": np.asarray(last.skipped)}
    trained_on = columns.columns_of(inputs) or columns.remembered_columns(model)
    for trained in (chosen, last):
        columns.remember_columns(trained.model, trained_on)
    return Run(chosen.model, history, last)


def _as_pair(data: Any) -> Any:
    """Read `[x, y]` as `(x, y)`; any other list is one array."""
    is_pair = isinstance(data, list) and len(data) == 2 and all(hasattr(d, "__len__") for d in data)
    return tuple(data) if is_pair else data


def _read_validation(validation: Any, data: Any, dataset: Any) -> tuple[int, Any]:
    """The number of rows to hold out, and the explicit validation data if there are any."""
    total = count_rows(dataset)
    if validation is None:
        return 0, None
    if isinstance(validation, numbers.Real):
        if isinstance(validation, bool) or not 0 <= float(validation) < 1:
            raise ValueError(
                f"validation must be a share between 0 and 1, data, or None, not {validation}."
            )
        held_out = max(1, round(float(validation) * total)) if validation else 0
        if held_out >= total:
            raise ValueError(
                f"Holding out {held_out} of {total} rows leaves no rows to train on. "
                "Pass a smaller share, or validation=None."
            )
        return held_out, None

    columns.check_columns(columns.columns_of(data), columns.columns_of(validation), "validation")
    explicit = as_dataset(validation, "validation")
    layouts = [
        {path_name("", path): array.shape[1:] for path, array in jax.tree.leaves_with_path(tree)}
        for tree in (dataset, explicit)
    ]
    if layouts[0] != layouts[1]:
        raise ValueError(
            f"Rows of data have the shapes {layouts[0]}, but rows of validation {layouts[1]}. "
            "Give validation data in the same form as data."
        )
    return 0, explicit


def _train(
    job: Job, state: TrainState, windows: Windows, progress: bool
) -> tuple[TrainState, Best | None, dict[str, np.ndarray]]:
    steps, validation = int(job.steps), job.validation
    best = None if validation is None else no_best_yet(state)
    recorder = report.Recorder(
        steps, None if validation is None else int(validation.every), progress
    )
    count = _FIRST_CHUNK_STEPS
    try:
        while recorder.taken < steps and (best is None or np.any(best.is_active)):
            began, left_in_window = (
                time.perf_counter(),
                windows.size - recorder.taken % windows.size,
            )
            count = min(count, left_in_window, steps - recorder.taken)
            if recorder.taken < report.HOPELESS_STEPS:
                # End a chunk just there, or whether the run is refused would depend on the clock.
                count = min(count, report.HOPELESS_STEPS - recorder.taken)
            start = (state, best, windows.around(recorder.taken), np.int32(recorder.taken))
            chunk = run_chunk(job, *start, np.int32(count))
            windows.around(recorder.taken + windows.size)  # Drawn while the device is busy.
            needs_guard = job.is_guarded or bool(chunk.is_spoiled)
            while chunk.is_spoiled:
                # Replay up to that step, so that where the guard begins is not left to the clock.
                chunk = run_chunk(job, *start, np.int32(chunk.taken) - 1)
            job = job._replace(is_guarded=needs_guard)
            state, best = chunk.state, chunk.best
            recorder.add(chunk)
            report.refuse_untrained(state, is_final=False)
            count = max(1, int(count * _CHUNK_SECONDS / (time.perf_counter() - began)))
        if recorder.taken < steps:
            recorder.note_early_stop()
    finally:
        recorder.close()
    return state, best, recorder.history()


def _is_unchanged(old: Any, new: Any) -> bool:
    if not hasattr(old, "dtype"):
        return True
    if jnp.issubdtype(old.dtype, jax.dtypes.prng_key):
        old, new = jax.random.key_data(old), jax.random.key_data(new)
    return np.array_equal(old, new)
