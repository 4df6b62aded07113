"""The folder in which `fit` keeps a run, so that it can be resumed."""

import ast
import contextlib
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from vernal.checkpoint import file
from vernal.checkpoint.atomic import remove_partial_writes
from vernal.checkpoint.lock import locked
from vernal.checkpoint.tree import MismatchError, read_tree, write_tree
from vernal.data.splits import Data
from vernal.train import history, identity
from vernal.train.best import Best
from vernal.train.driver import Job, Standing, first_loss
from vernal.train.mesh import MEMBERS
from vernal.train.objective import VALIDATION

FILE = "run.safetensors"

# A save is due after a tenth of the time so far, or a minute, unless it would slow the run by 5%.
_SHARE_AT_RISK, _LONGEST_WAIT, _MOST_COST = 0.1, 60.0, 0.05


class Folder:
    """The checkpoint folder of one run. `facts` and `summaries` come from `identity`."""

    def __init__(
        self, path: Any, job: Job, start: Standing, facts: dict[str, Any], summaries: dict[str, Any]
    ) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f"checkpoint must be the path of a folder, not {path!r}.")
        self._folder = Path(path).expanduser().absolute()
        if self._folder.is_file():
            raise NotADirectoryError(f"checkpoint must be a folder, but {path} is a file.")
        self._folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            raise PermissionError(f"The folder {path} cannot be written to. Choose another.")
        self._path, self._job, self._start = self._folder / FILE, job, start
        self._run: dict[str, Any] = {"facts": facts, "summaries": summaries, "scaling": "robust"}
        self._saved_step, self._cost = 0, 0.0
        self._began = self._saved_at = time.perf_counter()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Only the first process of a run writes, so only that one holds the folder."""
        layout = self._job.layout
        with (
            locked(self._folder)
            if layout.is_first_process
            else contextlib.nullcontext(True) as free
        ):
            if not layout.compare([free]).all():
                raise RuntimeError(
                    f"Another run of fit is using {self._folder}, and one of the two would be "
                    "lost. Wait for it to end, or give each run a folder of its own."
                )
            yield

    def resume(self, feed: Any, data: Data) -> Standing:
        """The saved progress, with `feed` advanced to that step, or else the start of the run."""
        # A table is among the facts, but a stream may come in another order.
        given = None if data.batches is None else identity.digest(data.dataset)
        now, first_batch = self._start, given
        if self._path.exists():
            with file.opened(self._path) as reader:
                now, saved = self._read(reader), reader.manifest["run"]
            first_batch, self._run["scaling"] = saved["first_batch"], saved.get("scaling")
            if data.batches is None:
                # Version 0.1 listed the rows of any table, and does not say so.
                feed.rows.is_listed = saved.get("lists_rows", True)
        self._run["lists_rows"] = data.batches is None and feed.rows.is_listed
        if np.ptp(self._job.layout.compare([now.taken])):
            raise ValueError(
                f"The processes find different checkpoints in {self._folder}. "
                "Give them all one folder, on a file system that they share."
            )
        self._run["first_batch"], self._saved_step = first_batch, now.taken
        if now.taken and first_batch == given:
            self._check_logs(now, feed)
            self._check_objective(now, feed)
        resumes = now.taken < self._job.steps and now.is_active
        if now.taken and first_batch != given:
            fate = f"continues from step {now.taken} with the batches in their present order"
            warnings.warn(
                f"The first batch is not the one that the run in {self._folder} began with. It "
                f"{fate if resumes else 'is finished, and is returned with no further training'}. "
                "Seed the iterable to resume exactly, or choose another folder for other data.",
                stacklevel=5,
            )
        if data.batches is not None and now.taken and resumes:
            feed.start_at(now.taken, skips=first_batch == given)
        remove_partial_writes(self._path)
        return now

    def _read(self, reader: file.Reader) -> Standing:
        if (saved := reader.manifest.get("run")) is None:
            raise self._mismatch(f"its {FILE} was written by save, not by fit")
        for name, value in self._run["facts"].items():
            if (old := saved["facts"].get(name)) != value:
                shown = "" if isinstance(value, dict) else f" ({old} there, {value} here)"
                raise self._mismatch(f"the two differ in their {name}{shown}")
        if saved["taken"] > self._job.steps:
            raise self._mismatch(
                f"it has taken {saved['taken']} steps, and steps={self._job.steps}"
            )
        like = self._as_tree(self._start, _like_saved_history(reader))
        try:
            tree = read_tree(reader, like, check_settings=True)
        except MismatchError as error:
            raise self._mismatch(f"the model or the optimizer differs: {error.fault}") from None
        # The summaries go leaf by leaf. If leaves have moved, the first loss is all that compares.
        has_moved = len(jax.tree.leaves(like)) != len(reader.manifest["arrays"])
        for name, summary in () if has_moved else self._run["summaries"].items():
            if not identity.agree(saved["summaries"][name], summary):
                raise self._mismatch(f"the two differ in their {name}")
        is_guarded = saved["is_guarded"] or self._start.is_guarded
        members, best = self._job.members, tree["best"]
        if best is not None:
            best = members.stacked(Best(*map(jax.tree.leaves, best[:2]), *best[2:]))
        arrays, best = self._job.layout.place((members.arrays(tree["last"]), best), MEMBERS)
        logs = members.stacked_history(tree["history"])
        return Standing(arrays, best, (logs,), saved["taken"], is_guarded)

    def _check_logs(self, now: Standing, feed: Any) -> None:
        validation = self._job.validation
        checked = (VALIDATION + name for name in (validation.names if validation else ["loss"]))
        if changed := now.history[0].keys() ^ {*feed.at(0).step.names, *checked, history.CHECKS}:
            raise self._mismatch(f"only one of the two runs logs {', '.join(sorted(changed))}")

    def _check_objective(self, now: Standing, feed: Any) -> None:
        """A function cannot be compared, but the loss of the first step can."""
        start = self._start._replace(is_guarded=now.is_guarded)
        old, new = now.history[0]["loss"][0], first_loss(self._job, start, feed.at(0))
        old, new = self._job.members.unstacked((old, new))
        if not identity.agree(*([[*np.ravel(loss), 0.01]] for loss in (old, new))):
            raise self._mismatch(
                f"the two differ in their objective (the first loss was {old}, and is now {new})"
            )

    def _mismatch(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._folder} holds the checkpoint of a different run: {cause}. To resume that run, "
            "call fit as before. To start this one, choose another folder or delete that one."
        )

    def is_due(self) -> bool:
        now = time.perf_counter()
        wait = min(_SHARE_AT_RISK * (now - self._began), _LONGEST_WAIT)
        return now - self._saved_at >= max(wait, self._cost / _MOST_COST)

    def save(self, now: Standing) -> None:
        if now.taken > self._saved_step:
            began = time.perf_counter()
            run = self._run | {"taken": now.taken, "is_guarded": now.is_guarded}
            logs = self._job.members.unstacked_history(history.joined(now.history))
            write_tree(self._path, self._as_tree(now, logs), {"run": run})
            self._saved_step, self._saved_at = now.taken, time.perf_counter()
            self._cost = self._saved_at - began

    def save_after(self, error: BaseException, now: Standing) -> None:
        """Keep the progress of a run that was interrupted, without hiding why it was."""
        with contextlib.suppress(OSError):
            self.save(now)
        if self._saved_step and not isinstance(error, FloatingPointError):
            error.add_note(
                f"The first {self._saved_step} steps are saved in {self._folder}. "
                "The same call of fit resumes from there."
            )

    def _as_tree(self, now: Standing, logs: history.History) -> dict[str, Any]:
        """In the form that a user holds, so that a single model has no member axis in the file."""
        members, best = self._job.members, self._job.members.unstacked(now.best)
        if best is not None:
            best = Best(*members.as_trees(best.params, best.state), *best[2:])
        return {"last": members.train_state(now.state), "best": best, "history": logs}


def _like_saved_history(reader: file.Reader) -> history.History:
    prefix = "['history']["
    return {
        ast.literal_eval(name[len(prefix) : -1]): np.empty(entry["shape"], entry["dtype"])
        for name, entry in reader.manifest["arrays"].items()
        if name.startswith(prefix)
    }
