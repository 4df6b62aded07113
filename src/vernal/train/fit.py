"""`fit`: a whole training run."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from vernal.core.annotations import Count, FilePath, KeyLike
from vernal.core.counts import positive_count
from vernal.core.placement import to_host
from vernal.data import columns
from vernal.data.splits import read_data, refuse_traced
from vernal.ensemble.members import Ensemble
from vernal.objectives import nll
from vernal.train import defaults, identity, report
from vernal.train.best import no_best_yet
from vernal.train.driver import Job, Progress, train
from vernal.train.feeding import chosen_batch_sizes, make_feed
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.resume import Folder
from vernal.train.state import Optimizer, TrainState, as_members, from_members
from vernal.train.step import Objective, check_objective, warn_of_idle_state
from vernal.train.undertraining import warn_if_short_of_the_data

_MOST_STEPS = 2**30

_Model = TypeVar("_Model")


@dataclasses.dataclass(frozen=True, eq=False)
class Run(Generic[_Model]):
    """What `fit` returns.

    Attributes:
        model: The model with each member's best parameters and state; without validation, its last.
        history: NumPy arrays. "loss" has a row for each step, and "validation_loss" one for each
            step in "validation_step". "best_step" is the step that `model` is from, and "skipped"
            counts steps that were not finite. For an ensemble all but "validation_step" have a
            last axis of members, and losses are NaN once a member has stopped.
        train_state: The state after the last step.
    """

    model: _Model
    history: dict[str, np.ndarray]
    train_state: TrainState

    def __repr__(self) -> str:
        return (
            f"Run(model={type(self.model).__name__}, steps={len(self.history['loss'])}, "
            f"best_step={self.history['best_step'].tolist()})"
        )


def fit(
    model: _Model,
    data: PyTree | Iterable[PyTree],
    *,
    key: KeyLike,
    optimizer: Optimizer | None = None,
    objective: Objective = nll,
    steps: Count | None = None,
    batch_size: Count | None = None,
    validation: float | Literal["auto"] | PyTree | None = "auto",
    patience: Count | None = None,
    checkpoint: FilePath | None = None,
    mesh: Mesh | None = None,
    progress: bool = True,
) -> Run[_Model]:
    """Train a model, or each member of an `Ensemble` as a run of its own.

    Args:
        model: A module that handles one example, or an `Ensemble` of such modules.
        data: `(x, y)` as arrays, lists or data frames; for an objective of your own, any tuples
            and dicts of those. Integers stay integers. Or an iterable of such batches, which all
            members share, and which is started again whenever it ends.
        key: Decides the validation rows, the batches and the model's noise.
        optimizer: Any Optax optimiser. By default AdamW with clipping, warm-up and cosine decay,
            which suits standardised data.
        objective: `objective(model, batch, key) -> (loss, model)`, a mean over the rows.
        steps: The most steps to take, by default 3,000.
        batch_size: Rows in a step, never more than there are. By default 64, or 128 from 4,000
            rows and 256 from 8,000.
        validation: The share of rows that each member holds out, data in memory, or None. By
            default a share of 0.1, or None for an iterable.
        patience: Stop a member once this many steps have passed since its best validation loss.
        checkpoint: A folder to save the run in as it goes. The same call resumes from there.
        mesh: From `make_mesh`: the devices to spread the members and each batch over.
        progress: Whether to show a progress bar.

    >>> x = jnp.linspace(-1, 1, 100)
    >>> model = nn.Regressor(x, 3 * x, key=key)
    >>> run = vn.fit(model, (x, 3 * x), key=key, steps=200, progress=False)
    >>> print(vn.predict(run.model, [0.5]).mean().round(1))
    [1.5]
    """
    steps = positive_count(defaults.STEPS if steps is None else steps, "steps")
    check_objective(objective)
    if steps > _MOST_STEPS:
        raise ValueError(f"steps must be at most {_MOST_STEPS}, not {steps}.")
    if optimizer is None:
        optimizer = defaults.DefaultOptimizer(np.int32(steps))
    if callable(data) and not callable(model):
        raise TypeError("fit takes the model first: fit(model, (x, y), key=key).")
    refuse_traced((model, key))
    layout = Layout.checked(mesh, len(model) if isinstance(model, Ensemble) else None)
    read = read_data(model, data, validation, defaults.VALIDATION_SHARE)
    sizes = chosen_batch_sizes(read, batch_size)
    if patience is not None and not read.is_validated:
        raise ValueError("patience needs a validation loss. Pass validation=, or drop patience.")
    limit = _MOST_STEPS if patience is None else positive_count(patience, "patience")

    state = TrainState.create(model, optimizer, key)
    feed, checks = make_feed(
        read, sizes, state, objective, optimizer, steps, min(limit, _MOST_STEPS), layout
    )
    job = Job(objective, optimizer, layout, steps, checks)
    placed, best = layout.place((state, None if checks is None else no_best_yet(state)), MEMBERS)
    # Without the guard, devices would have to tell each other after each step how it went.
    now = Progress(placed, best, (), 0, is_guarded=mesh is not None)
    folder = None
    if checkpoint is not None or layout.spans_processes:
        facts = identity.facts_of(read, sizes[0], state, job, None if patience is None else limit)
        identity.check_processes_agree(layout, facts, read, steps, state)
        if checkpoint is not None:
            folder = Folder(checkpoint, job, now, facts, state)
            now = folder.resume(feed, read)
    now = train(job, now, feed, folder, progress and layout.is_first_process)

    last, best = layout.within_reach((now.state, now.best))
    report.refuse_untrained(last, is_final=True)
    chosen = last
    if best is not None:
        report.warn_of_no_best(last, np.isinf(best.loss))
        rewound = as_members(last).replace(params=best.params, state=best.state, step=best.step)
        chosen = from_members(rewound, last)
    report.refuse_diverged(last, chosen.params)
    report.warn_of_skipped_steps(last)
    warn_of_idle_state(state.model, last.model, _is_unchanged)
    if isinstance(optimizer, defaults.DefaultOptimizer):
        if now.taken < steps and now.is_active:
            report.warn_of_cut_schedule(now.taken, steps)
        elif objective is nll and read.batches is None:
            warn_if_short_of_the_data(state.model, last.model, read.dataset, steps)
    trained_on = read.columns or columns.remembered_columns(model)
    for trained in (chosen, last):
        columns.remember_columns(trained.model, trained_on)
    totals = {"best_step": np.asarray(chosen.step), "skipped": np.asarray(last.skipped)}
    return Run(chosen.model, report.joined(now.history) | totals, last)


def _is_unchanged(old: Any, new: Any) -> bool:
    return not hasattr(old, "dtype") or np.array_equal(to_host(old), to_host(new))
