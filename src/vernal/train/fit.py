"""`fit`: a whole training run."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from vernal.core.annotations import Count, FilePath, KeyLike
from vernal.core.counts import positive_count
from vernal.core.placement import to_host
from vernal.data import columns
from vernal.data.shuffling import Rows
from vernal.data.splits import Data, read_data, refuse_traced
from vernal.objectives import nll
from vernal.objectives.padding import is_ready_made
from vernal.train import changes, defaults, feeding, history, identity, report
from vernal.train.best import Patience, no_best_yet
from vernal.train.driver import Counters, Job, Standing, train
from vernal.train.loop import evaluator
from vernal.train.members import Members
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.no_data import without_data
from vernal.train.objective import Objective, at_step, check_objective, with_rows
from vernal.train.old_scaling import old_run_in, with_saved_scaling
from vernal.train.optimizers import Optimizer, check_optimizer, places_of_validation_loss
from vernal.train.resume import Folder
from vernal.train.run import Progress, Run
from vernal.train.state import TrainState, check_opt_state, first_keys, member_keys, one_member
from vernal.train.step import AfterStep, Rule, check_after_step
from vernal.train.undertraining import warn_if_short_of_the_data
from vernal.train.validation import Validation

_MOST_STEPS = 2**30
_ROWS_OF_STREAM = (
    "That number is unknown for an iterable, so bind it with functools.partial(objective, rows=)."
)

_Model = TypeVar("_Model")


def fit(
    model: _Model | TrainState,
    data: PyTree | Iterable[PyTree] | None = None,
    *,
    key: KeyLike,
    optimizer: Optimizer | None = None,
    objective: Objective = nll,
    steps: Count | None = None,
    batch_size: Count | None = None,
    validation: float | Literal["auto"] | PyTree | None = "auto",
    validation_objective: Objective | None = None,
    patience: Count | None = None,
    after_step: AfterStep | None = None,
    average: float | None = None,
    callback: Callable[[Progress[_Model]], object] | None = None,
    checkpoint: FilePath | None = None,
    mesh: Mesh | None = None,
    progress: bool = True,
) -> Run[_Model]:
    """Train a model, or train each member of an `Ensemble` independently, and return a `Run`.

    Args:
        model: A module that handles one example, an `Ensemble` of such modules, or a `TrainState`
            from which to continue training.
        data: The training data, usually `(x, y)` or `(x, y, weights)` as arrays, lists or data
            frames. With your own objective, it may be any nesting of those in tuples and dicts.
            Integers stay integers, and a model that has a `data.Schema` uses it to read tables. The
            data may also be an iterable of such batches, which all members share and which is
            restarted whenever it ends, or the `data.Windows` of time series. Pass None for an
            objective that needs no data, such as `objectives.elbo`; its batch is then None.
        key: The random key that determines the validation split, the batches and the model's noise.
            A `TrainState` keeps its own validation split and noise.
        optimizer: Any Optax optimiser. The default is AdamW with gradient clipping, warm-up and
            cosine decay, which suits standardised data.
        objective: A function `objective(model, batch, key)` that returns `(loss, model)` or
            `(loss, model, logs)`, where the loss is a mean over the rows. If it has arguments named
            `step` or `rows`, it is also given the step number or the number of training rows.
        steps: The maximum number of steps, by default 3,000. For a `TrainState`, they are in
            addition to the steps already taken.
        batch_size: The number of rows in each step, up to the number of training rows. The default
            is 64, or 128 for at least 4,000 rows, or 256 for at least 8,000.
        validation: The fraction of rows that each member holds out, a validation set in memory, or
            None for no validation. The default is a fraction of 0.1, or None if `data` is an
            iterable. For `data.Windows`, the latest part of each series is held out.
        validation_objective: The objective that is evaluated on the validation rows, by default
            `objective`. The `step` that it is given is always the final step of the run.
        patience: A member stops early once this many steps have passed since its best validation
            loss.
        after_step: A function `after_step(model, step) -> model` that is applied after each update.
            It is traced, and may change any array.
        average: The decay of an exponential moving average of the parameters, such as 0.999. If it
            is given, the averaged parameters are validated and returned.
        callback: A function that is called on the host with a `Progress` at each validation check,
            or every 25 steps if there is no validation. If it returns True, the run stops.
        checkpoint: A folder in which the run is saved periodically. Repeating the same call resumes
            the run from there.
        mesh: A mesh from `make_mesh`, over whose devices the members and each batch are sharded.
        progress: Whether to show a progress bar.

    >>> x = jnp.linspace(-1, 1, 100)
    >>> model = nn.Regressor(x, 3 * x, key=key)
    >>> run = vn.fit(model, (x, 3 * x), key=key, steps=200, progress=False)
    >>> print(vn.predict(run.model, [0.5]).mean().round(1))
    [1.5]
    """
    steps = positive_count(defaults.STEPS if steps is None else steps, "steps")
    check_objective(objective)
    if validation_objective is not None:
        check_objective(validation_objective, "validation_objective")
    _check_arguments(model, data, steps, after_step, callback)
    refuse_traced((model, key))
    if data is None:
        data, objective, validation = without_data(objective, validation, batch_size)
    if optimizer is None:
        optimizer = defaults.DefaultOptimizer(np.int32(steps))
    limit = None if patience is None else positive_count(patience, "patience")
    given = model.model if isinstance(model, TrainState) else model
    old_run = old_run_in(checkpoint)
    is_ours = all(is_ready_made(own or nll) for own in (objective, validation_objective))
    keeps_digits = is_ours and old_run is None
    read = read_data(given, data, validation, defaults.VALIDATION_SHARE, keeps_digits=keeps_digits)
    sizes, count = feeding.chosen_sizes(read, batch_size), feeding.training_rows(read)
    state = _first_state(model, optimizer, key, average)
    state = state if old_run is None else with_saved_scaling(state, old_run)
    if not read.is_validated:
        _reject_what_needs_validation(state, patience, validation_objective)

    members, before = Members(state), Counters.of(state)
    layout = Layout.checked(mesh, members.count)
    span = range(first := int(before.step.max()), first + steps)
    rule = Rule(with_rows(objective, count, _ROWS_OF_STREAM), optimizer, after_step)
    final = jax.device_put(np.int32(span.stop))
    for_validation = at_end = at_step(rule.objective, final)
    if validation_objective is not None:
        for_validation = at_step(with_rows(validation_objective, count, _ROWS_OF_STREAM), final)
    check, validation_check = feeding.check_data(read, given, at_end, for_validation)

    order = member_keys(state, key) if isinstance(model, TrainState) else None
    rows = Rows(first_keys(state), read.total, read.held_out, sizes.batch, order)
    member = one_member(state)
    feed = feeding.make_feed(read, check, rows, sizes, rule, member, span, layout)
    checks = None
    if read.is_validated:
        waits = Patience(np.int32(min(limit or _MOST_STEPS, _MOST_STEPS)), before.step)
        held_out = feeding.held_out(read, rows, validation_check, given)
        checks = Validation(
            held_out, for_validation, member, sizes.batch, sizes.padded, waits, layout
        )
    job = Job(members, layout, before, steps, evaluator(member, layout), checks, callback)

    call = identity.Call(rule, validation_objective, sizes.batch, limit, order)
    with _resumed(call, job, state, read, feed, checkpoint) as (now, folder):
        now = train(job, now, feed, folder, progress and layout.is_first_process)
    if not (check.has_seen_weight or history.joined(now.history)["loss"].any()):
        raise ValueError("All weights in every batch were 0, so nothing was learned. Check them.")
    return _finished(job, now, rule, state, read)


@contextlib.contextmanager
def _resumed(
    call: identity.Call, job: Job, state: TrainState, data: Data, feed: Any, checkpoint: Any
) -> Iterator[tuple[Standing, Folder | None]]:
    """Where the run begins, and its folder, which is held meanwhile."""
    layout, arrays = job.layout, job.members.arrays(state)
    best = None if job.validation is None else no_best_yet(arrays)
    arrays, best = layout.place((arrays, best), MEMBERS)
    # Without the guard, devices would have to tell each other after each step how it went.
    start = Standing(arrays, best, (), 0, is_guarded=layout.mesh is not None)
    is_compared = checkpoint is not None or layout.spans_processes
    facts = identity.facts_of(call, data, state, job) if is_compared else {}
    identity.check_processes_agree(layout, facts, data, job.steps, state)
    if checkpoint is None:
        yield start, None
        return
    folder = Folder(checkpoint, job, start, facts, identity.summaries_of(call, state, job, start))
    with folder.locked():
        yield folder.resume(feed, data), folder


def _check_arguments(model: Any, data: Any, steps: int, after_step: Any, callback: Any) -> None:
    if steps > _MOST_STEPS:
        raise ValueError(f"steps must be at most {_MOST_STEPS}, not {steps}.")
    if isinstance(model, Run):
        raise TypeError(
            "fit does not take a Run. Pass run.train_state to continue it, or run.model to start "
            "a new run from its weights."
        )
    if callable(data) and not (callable(model) or isinstance(model, TrainState)):
        raise TypeError("fit takes the model first: fit(model, (x, y), key=key).")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be one function of the run's progress, not {callback!r}.")
    check_after_step(after_step)


def _first_state(model: Any, optimizer: Any, key: Any, average: Any) -> TrainState:
    if not isinstance(model, TrainState):
        return TrainState.create(model, optimizer, key, average=average)
    check_optimizer(optimizer)
    check_opt_state(optimizer, model, "fit")
    if isinstance(optimizer, defaults.DefaultOptimizer):
        model = model.replace(opt_state=defaults.with_schedule_rewound(model.opt_state))
    return model._with_average(average)


def _reject_what_needs_validation(state: TrainState, patience: Any, objective: Any) -> None:
    for name, is_given in {
        "patience": patience is not None,
        "validation_objective": objective is not None,
        "on_validation": places_of_validation_loss(state.opt_state),
    }.items():
        if is_given:
            raise ValueError(f"{name} needs a validation loss. Pass validation=, or drop {name}.")


def _finished(job: Job, now: Standing, rule: Rule, start: TrainState, data: Data) -> Run[Any]:
    """The result, and what there is to say about it."""
    members, counted = job.members, job.counted(now.state)
    report.raise_if_untrained(members, *counted, is_final=True)
    chosen = job.evaluated(now.state) if now.best is None else now.best
    arrays, chosen = job.layout.within_reach((now.state, chosen))
    if now.best is not None:
        report.warn_of_no_best(members, np.isinf(chosen.loss))
        report.warn_of_collapsed_rate(members, start.opt_state, arrays.opt_state)
    report.raise_if_diverged(members, chosen.params)
    report.warn_of_skipped_steps(members, *counted)
    model, last = members.model(chosen.params, chosen.state), members.train_state(arrays)
    changes.warn_of_idle_state(changes.idle_state(start.model, last.model, _is_unchanged))
    if isinstance(rule.optimizer, defaults.DefaultOptimizer) and not now.is_called_off:
        if now.taken < job.steps and now.is_active:
            report.warn_of_cut_schedule(now.taken, job.steps)
        elif rule.objective is nll and data.batches is None:
            warn_if_short_of_the_data(start.model, last.model, data.dataset, job.steps)
    names = columns.names_after(start.model, data.names)
    for trained in (model, last.model):
        columns.remember(trained, names)
    best_step = np.asarray(chosen.step) - job.before.step + job.first_step
    totals = members.unstacked({"best_step": best_step, "skipped": counted.skipped})
    logs = members.unstacked_history(history.joined(now.history))
    return Run(model, logs | totals, last, job.first_step)


def _is_unchanged(old: Any, new: Any) -> bool:
    return not hasattr(old, "dtype") or np.array_equal(to_host(old), to_host(new))
