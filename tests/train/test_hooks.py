"""Logs, `step` and `rows`, `validation_objective`, `callback`, `after_step` and `average`."""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import vernal as vn
from tests.support import assert_trees_close, assert_trees_equal, compilations

KEY, SGD, ONES = jax.random.key(0), optax.sgd(0.05), np.ones(40, np.float32)
fit = functools.partial(vn.fit, key=KEY, optimizer=SGD, steps=60, batch_size=4, progress=False)


class Level(vn.Module):
    """Under `squares` on ones and SGD, `w` is 1 - (1 - w0) * 0.9 ** step."""

    w: jax.Array = vn.field(converter=jnp.asarray, default=0.0)
    target: jax.Array = vn.frozen_field(converter=jnp.asarray, default=0.0)


def squares(model, y, key):
    return jnp.mean((model.w - y) ** 2), model


def logging(model, y, key, *, step, rows):
    return *squares(model, y, key), {"w": model.w, "at": step, "rows": rows}


def follow(model, step):
    return model.replace(target=0.5 * model.target + model.w + step)


def path(start, steps):
    return 1 - np.multiply.outer(0.9 ** np.arange(steps + 1), 1 - np.asarray(start))


def averaged(values, decay):
    """Of all but the first, which is the start."""
    return np.average(values[1:], 0, decay ** np.arange(len(values) - 1)[::-1])


def followed(values):
    target = 0
    for step, w in enumerate(values[1:]):
        target = 0.5 * target + w + step
    return target


STARTS = (0.0, 3.0)
PAIR = vn.Ensemble.from_members([Level(w) for w in STARTS])
FORMS = {
    "single": lambda: (Level(), 0.0, {}),
    "ensemble": lambda: (PAIR, STARTS, {}),
    "mesh": lambda: (PAIR, STARTS, {"mesh": vn.make_mesh(members=2, data=2)}),
    "single on a mesh": lambda: (Level(), 0.0, {"mesh": vn.make_mesh(data=2)}),
    "stream": lambda: (PAIR, STARTS, {"data": [(ONES[:4],)], "batch_size": None}),
}


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize("form", FORMS)
def test_every_hook_agrees_with_the_closed_form_and_survives_an_interruption(form, tmp_path):
    (model, start, options), seen = FORMS[form](), []
    rows = {"rows": 40} if form == "stream" else {}

    def objective(model, batch, key, *, step, rows):
        return logging(model, batch[0], key, step=step, rows=rows)

    def failing(progress):
        seen.append(progress)
        if len(seen) == 2:
            raise OSError("The disk is full.")

    options = {"data": (ONES,), "validation": (ONES[:5],), "average": 0.8} | options
    options |= {"objective": functools.partial(objective, **rows), "after_step": follow}
    with pytest.raises(OSError, match="first 50 steps are saved"):
        fit(model, callback=failing, checkpoint=tmp_path, **options)
    run, whole = fit(model, callback=failing, checkpoint=tmp_path, **options), fit(model, **options)
    assert_trees_equal(*((r.model, r.train_state, r.history) for r in (run, whole)))

    ws, history, checks = path(start, 60), run.history, [25, 50, 60]
    means = np.array([averaged(ws[: step + 1], 0.8) for step in checks])
    assert_allclose(history["w"], ws[:-1], atol=1e-6)
    assert_array_equal(history["at"].T, np.broadcast_to(np.arange(60), (*np.shape(start), 60)))
    assert_allclose([history["rows"].mean(), history["validation_at"].mean()], [40, 60])
    assert_allclose(history["validation_w"], means, rtol=1e-5)
    assert_allclose(history["validation_loss"], (means - 1) ** 2, rtol=2e-3)
    members = lambda model: getattr(model, "members", model)  # noqa: E731
    assert_allclose(members(run.model).w, means[-1], rtol=1e-5)
    assert_allclose(members(run.train_state.model).w, ws[-1], rtol=1e-5)
    assert_allclose(members(run.model).target, followed(ws), rtol=1e-5)
    assert_trees_equal(run.train_state.averaged_model, run.model)

    assert [progress.step for progress in seen] == checks
    assert_allclose([members(progress.model).w for progress in seen], means, rtol=1e-5)
    assert_allclose([p.logs["validation_w"] for p in seen], means, rtol=1e-5)
    expected = [ws[begin:end].mean(0) for begin, end in zip([0, 25, 50], checks, strict=True)]
    assert_allclose([progress.logs["w"] for progress in seen], expected, rtol=1e-5)


def test_make_step_gives_the_same_hooks():
    state = vn.TrainState.create(PAIR, SGD, KEY, average=0.8)
    step = vn.make_step(logging, SGD, shared_batch=True, after_step=follow, rows=7)
    state, logs = jax.lax.scan(step, state, np.ones((5, 4), np.float32))
    ws = path(STARTS, 5)
    assert logs["at"][:, 0].tolist() == [0, 1, 2, 3, 4]
    assert (logs["rows"] == 7).all()
    assert_allclose(logs["w"], ws[:-1], atol=1e-6)
    assert_allclose(state.model.members.target, followed(ws), rtol=1e-5)
    assert_allclose(state.averaged_model.members.w, averaged(ws, 0.8), rtol=1e-5)


def test_rows_are_those_trained_on_and_another_number_of_them_compiles_nothing():
    assert fit(Level(), ONES, objective=logging).history["rows"][0] == 36
    with compilations() as seen:
        run = fit(Level(), ONES[:30], objective=logging, steps=70)
    assert (seen, run.history["rows"][0]) == ([], 27)
    with pytest.raises(ValueError, match=r"asks for rows.*functools\.partial"):
        fit(Level(), [(ONES,)], objective=logging, batch_size=None)
    with pytest.raises(ValueError, match=r"asks for rows.*rows="):
        vn.make_step(logging, SGD)


@pytest.mark.exhaustive
def test_an_argument_that_is_bound_or_has_a_default_keeps_its_value():
    def logged(objective):
        state = vn.TrainState.create(Level(), SGD, KEY)
        logs = vn.make_step(objective, SGD, rows=7)(state, ONES)[1]
        return logs["at"], logs["rows"]

    for bind in (functools.partial, eqx.Partial):
        assert (
            logged(bind(logging, rows=3)) == logged(eqx.filter_jit(bind(logging, rows=3))) == (0, 3)
        )
    assert logged(lambda m, rows, k, step: logging(m, rows, k, step=step, rows=1)) == (0, 1)
    assert logged(lambda m, y, k, *, rows=None: logging(m, y, k, step=5, rows=rows)) == (5, 7)
    with pytest.warns(UserWarning, match="step keeps its default of 0.5"):
        assert logged(lambda m, y, k, step=0.5: logging(m, y, k, step=step, rows=1)) == (0.5, 1)


@pytest.mark.exhaustive
def test_a_weight_that_rises_with_the_step_does_not_favour_an_early_checkpoint():
    def annealed(model, y, key, *, step):
        return squares(model, y, key)[0] + step / 60, model

    def plain(model, y, key):
        return jnp.abs(model.w - 0.93), model, {"only_here": 1.0}

    assert fit(Level(), ONES, objective=annealed).history["best_step"] == 60
    run = fit(Level(), ONES, objective=annealed, validation_objective=plain)
    assert run.history["best_step"] == 25
    assert run.history["validation_only_here"].tolist() == [1, 1, 1]


def test_a_callback_stops_a_run_without_validation_only_by_a_boolean():
    options = {"objective": squares, "validation": None}
    run = fit(Level(), ONES, callback=lambda progress: progress.step >= 50, **options)
    assert (len(run.history["loss"]), run.history["best_step"]) == (50, 50)
    assert len(fit(Level(), ONES, callback=lambda progress: 12, **options).history["loss"]) == 60
    with pytest.raises(ValueError, match=r"2 booleans.*\.all\(\)"):
        fit(Level(), ONES, callback=lambda progress: np.ones(2, bool), **options)


@pytest.mark.exhaustive
def test_a_skipped_step_reaches_neither_after_step_nor_the_average():
    batches = [(ONES,), (ONES * 1e30,), (ONES,)]
    options = {"batch_size": None, "steps": 3, "after_step": follow, "average": 0.5}
    with pytest.warns(UserWarning, match="skip 1 of 3"):
        run = fit(Level(), batches, objective=lambda m, b, k: squares(m, b[0], k), **options)
    assert_allclose(run.model.w, averaged(path(0.0, 2), 0.5), rtol=1e-6)
    assert_allclose(run.model.target, 0.5 * 0.1 + 0.19 + 2, rtol=1e-6)


def test_logs_reach_the_progress_bar_and_the_plot(capsys):
    run = fit(Level(), ONES, objective=logging, progress=True)
    assert "rows=36" in capsys.readouterr().err
    ax = vn.plot.training_curves(run, ax=Figure().subplots())
    assert {"w", "validation_w"} < set(ax.get_legend_handles_labels()[1])
    assert ax.get_ylabel() == "loss and logged values"
    ax = vn.plot.training_curves(run, "w", ax=Figure().subplots())
    assert ax.get_ylabel() == "w"
    assert_allclose(ax.lines[0].get_ydata(), path(0.0, 59), atol=1e-6)
    with pytest.raises(ValueError, match=r"no log 'kl'\. It has loss, at, rows, w"):
        vn.plot.training_curves(run, "kl")


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        ({"kl": jnp.ones(3)}, r"'kl' must be a scalar, not of shape \(3,\)"),
        ({"kl": {"a": 1}}, "'kl' must be a real scalar"),
        ({"loss": 1}, "'loss' takes a reserved name"),
        ({"validation_x": 1}, "reserved name"),
        ({"step": 1}, "'step' takes a reserved name"),
        ({1: 1}, "must be a string"),
        (1.0, "dict of logs"),
    ],
)
def test_bad_logs_are_refused(logs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(Level(), ONES, objective=lambda m, y, k: (*squares(m, y, k), logs))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": lambda m, y, k: ({"a": m.w}, m)}, r"loss is a dict.*\(loss, model, \{"),
        ({"after_step": lambda m, step: None}, "must return the model"),
        ({"after_step": lambda m, step: m.replace(w=jnp.ones(2))}, r"shape of model\.w"),
        ({"after_step": 1}, "after_step must be a function"),
        ({"callback": [print]}, "callback must be one function"),
        ({"average": 1.0}, "below 1"),
        ({"average": True}, "such as 0.999"),
        ({"validation": None, "validation_objective": squares}, "validation_objective needs a"),
    ],
)
def test_misuse_is_explained(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(Level(), ONES, **{"objective": squares} | options)


def traced_step(change):
    def objective(model, y, key):
        return squares(model, y, key)[0], change(model)

    jax.eval_shape(vn.make_step(objective, SGD), vn.TrainState.create(Level(), SGD, KEY), ONES)


def in_a_loop(change):
    return lambda model: jax.lax.fori_loop(0, 2, lambda _, m: change(m), model)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, in_a_loop], ids=["plain", "jit", "loop"])
def test_a_change_that_would_be_dropped_is_named_and_a_mere_copy_is_not(wrap):
    with pytest.warns(UserWarning, match=r"changes model\.target,.*after_step"):
        traced_step(wrap(lambda m: m.replace(target=m.w)))
    with pytest.warns(UserWarning, match=r"changes model\.w,.*after_step"):
        traced_step(wrap(lambda m: m.replace(w=jnp.clip(m.w, -1, 1))))
    traced_step(wrap(lambda m: vn.stop_gradient(vn.cast(vn.cast(m, jnp.bfloat16), jnp.float32))))


def test_fit_names_a_dropped_change_too():
    with pytest.warns(UserWarning, match=r"model\.target.*after_step"):
        fit(Level(), ONES, objective=lambda m, y, k: squares(m.replace(target=m.w), y, k))


def test_state_that_only_after_step_updates_is_not_idle():
    class Counting(vn.Module):
        w: jax.Array
        count: jax.Array = vn.state_field(default=0)

    step = vn.make_step(squares, SGD, after_step=lambda m, step: m.replace(count=step + 1))
    state = step(vn.TrainState.create(Counting(jnp.zeros(())), SGD, KEY), ONES)[0]
    assert_trees_close(state.model, Counting(jnp.float32(0.1), 1))


OTHER_HOOKS = {
    "average": {"average": 0.9},
    "use of after_step": {"after_step": None},
    "their after_step": {"after_step": lambda m, step: follow(m, 1.1 * step)},
    "their validation_objective": {"validation_objective": lambda m, y, k: (m.w + 5, m)},
    "logs at, rows, w": {"objective": lambda m, y, k: squares(m, y, k)},
}


@pytest.mark.exhaustive
def test_a_folder_of_a_run_with_other_hooks_is_refused(tmp_path):
    options = {"objective": logging, "after_step": follow, "average": 0.8, "checkpoint": tmp_path}
    fit(Level(), ONES, **options, validation_objective=squares)
    for cause, change in OTHER_HOOKS.items():
        with pytest.raises(ValueError, match=f"different run.*{cause}"):
            fit(Level(), ONES, **options | {"validation_objective": squares} | change)
    options["checkpoint"] /= "annealed"
    fit(Level(), ONES, **options)
    with pytest.raises(ValueError, match="final step"):
        fit(Level(), ONES, **options, steps=70)
