"""Resuming a run that began before the ready-made networks scaled their data robustly."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax
from jax.tree_util import DictKey

from vernal.checkpoint import file
from vernal.checkpoint.places import naming
from vernal.core.partition import walk
from vernal.core.renames import CORRECTED
from vernal.train.resume import FILE
from vernal.train.state import TrainState


def old_run_in(folder: Any) -> Path | None:
    """The file of such a run, if this is its folder."""
    if not isinstance(folder, str | os.PathLike):
        return None
    if not (path := Path(folder).expanduser() / FILE).is_file():
        return None
    with file.opened(path) as reader:
        return None if reader.manifest.get("run", {}).get("scaling") else path


def with_saved_scaling(state: TrainState, run: Path) -> TrainState:
    """The first state as that run had it. Scaling is frozen, so its last state still holds it."""
    corrected = {
        (*node.path, jax.tree_util.GetAttrKey(field.name))
        for node in walk(state)
        if dataclasses.is_dataclass(node.value) and not node.is_leaf
        for field in dataclasses.fields(node.value)
        if CORRECTED.items() <= field.metadata.items()
    }
    with file.opened(run) as reader:
        manifest = reader.manifest
        stored_name = naming({"last": state}, manifest.get("revision", 0))

        def saved(path: Any, array: Any) -> Any:
            name = stored_name((DictKey("last"), *path)) if path in corrected else None
            if name is None or name not in manifest["arrays"]:
                return array
            old = reader.array(name)
            is_alike = (old.shape, old.dtype) == (array.shape, array.dtype)
            return jax.device_put(old) if is_alike else array

        return jax.tree.map_with_path(saved, state)
