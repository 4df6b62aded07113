"""Writing a pytree to a file, and reading it into another of its kind."""

import collections
import enum
import functools
import inspect
import itertools
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vernal.checkpoint import file
from vernal.checkpoint.container import in_stored_order
from vernal.checkpoint.moves import Moves, find_moves
from vernal.checkpoint.places import name_of, naming
from vernal.checkpoint.settings import settings_of
from vernal.checkpoint.structure import structure_of
from vernal.core import renames
from vernal.core.comparison import is_weak
from vernal.core.module import is_module
from vernal.core.partition import walk
from vernal.core.placement import from_every_process, from_host, is_key, spans_processes, to_host
from vernal.core.skeleton import split
from vernal.core.trees import first_few, has_shape, is_traced, path_name
from vernal.data import columns

_DEEPEST = 4  # Objects may refer to each other in a cycle.
_LONGEST_SHOWN = 400


class MismatchError(ValueError):
    """An undamaged file that holds a different tree. `fault` says how they differ."""

    fault: str


class _Number(NamedTuple):
    """Marks the place of a Python number that is data, not a setting."""


def write_tree(path: Path, tree: Any, notes: dict[str, Any] | None = None) -> None:
    """A file with `notes` is that of a run, which only `fit` reads, and has no structure."""
    arrays, numbers, rest = _contents(tree, name_of)
    for name, array in arrays.items():
        if is_traced(array) or not eqx.is_array(array):
            raise TypeError(
                f"{name} is traced or abstract, and so has no values to save. "
                "Call save outside jit, on the tree itself."
            )
        if isinstance(array, np.ndarray | np.generic) and not _holds_numbers(array):
            raise TypeError(f"{name} has the dtype {array.dtype}. Only numbers can be saved.")
    trained = [(name_of(n.path), columns.remembered(n.value)) for n in walk(tree) if not n.is_leaf]
    manifest = (notes or {"structure": structure_of(tree, arrays)}) | {
        "revision": renames.REVISION,
        "arrays": {name: _layout(array) for name, array in arrays.items()},
        "numbers": {name: repr(number) for name, number in numbers.items()},
        "settings": settings_of(rest, renames.REVISION),
        "columns": {name: found.inputs for name, found in trained if found.inputs},
        "target_columns": {name: found.targets for name, found in trained if found.targets},
    }
    _write_arrays(path, arrays, manifest)


def _write_arrays(path: Path, arrays: dict[str, Any], manifest: dict[str, Any]) -> None:
    plain = {name: jax.random.key_data(a) if is_key(a) else a for name, a in arrays.items()}
    stored = in_stored_order(plain)
    values = map(_fetched, stored.values())
    if not any(map(spans_processes, stored.values())):
        return file.write(path, stored, values, manifest)
    is_written = False
    try:
        if jax.process_index() == 0:
            file.write(path, stored, values, manifest)
        is_written = True
    finally:
        collections.deque(values, maxlen=0)  # Every process must help to gather every array.
        if not from_every_process(is_written).all() and is_written:
            raise OSError(f"Process 0 could not save {path}. Its own error says why.")


def _fetched(array: Any) -> np.ndarray:
    """A JAX array keeps the host copy that is made of it, so this asks a short-lived alias."""
    if isinstance(array, jax.Array):
        shards = [shard.data for shard in array.addressable_shards]
        array = jax.make_array_from_single_device_arrays(
            array.shape, array.sharding, shards, dtype=array.dtype
        )
    return to_host(array)


def read_tree(reader: file.Reader, like: Any, check_settings: bool) -> Any:
    manifest = reader.manifest
    revision = manifest.get("revision", 0)
    stored_name = naming(like, revision)
    arrays, numbers, rest = _contents(like, stored_name)
    moves = find_moves(like, manifest["arrays"], stored_name, revision)
    fault = _leaf_fault(manifest | {"arrays": _after(moves, manifest, arrays)}, arrays, numbers)
    fix = "Build `like` as the saved tree was built."
    if check_settings and not fault:
        saved = {name: s for name, s in _saved_settings(reader) if not moves.explains(name)}
        fault = _setting_fault(saved, settings_of(rest, revision))
        fix += " If the change is intended, pass check_settings=False."
    if fault and revision > renames.REVISION:
        fault += ", and a newer Vernal saved it"
        fix = f"Upgrade Vernal, which may have renamed a class or a field. {fix}"
    if fault:
        error = MismatchError(f"{reader.path} holds a different tree: {fault}. {fix}")
        error.fault = fault
        raise error

    def restored(path: Any, leaf: Any) -> Any:
        if (name := stored_name(path)) in numbers:
            return _parse_number(manifest["numbers"][name])
        source = moves.sources.get(name, name)
        if not (has_shape(leaf) and source):
            return leaf
        # Transfers that wait their turn would each hold a copy on the host.
        return jax.block_until_ready(_placed(reader, source, leaf))

    tree = jax.tree.map_with_path(restored, like)
    _remember_columns(tree, manifest, stored_name)
    return tree


def _saved_settings(reader: file.Reader) -> Iterator[tuple[str, str]]:
    for name, text in reader.manifest["settings"].items():
        # The release that wrote version 1 did not see the names of a pyarrow table's columns.
        if not (reader.version == 1 and name.endswith("_input_columns") and text == "()"):
            yield name, text


def read_into_stand_in(reader: file.Reader, like: Any) -> Any:
    """For a tree that was built from the file's own structure, and so lacks only its values."""
    stored_name = naming(like, reader.manifest.get("revision", 0))
    names = [stored_name(path) for path, x in jax.tree.leaves_with_path(like) if has_shape(x)]
    if sorted(names) != sorted(reader.manifest["arrays"]):
        raise file.damaged(reader.path, "its structure does not match its arrays")
    blanks, skeleton = split(like, has_shape)
    tree = skeleton.join(
        jax.block_until_ready(_placed(reader, *pair)) for pair in zip(names, blanks, strict=True)
    )
    _remember_columns(tree, reader.manifest, stored_name)
    return tree


def _remember_columns(tree: Any, manifest: Any, stored_name: Callable[[Any], str]) -> None:
    inputs, targets = manifest["columns"], manifest.get("target_columns", {})
    for node in walk(tree) if inputs or targets else ():
        name = stored_name(node.path)
        found = tuple(map(tuple, inputs.get(name, ()))), tuple(targets.get(name, ()))
        columns.remember(node.value, columns.Names(*found))


def _after(moves: Moves, manifest: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """The layout of the stored arrays once they are moved. A new one keeps its value in `like`."""
    stored = manifest["arrays"]
    layouts = {name: entry for name, entry in stored.items() if name not in moves.copies}
    for name, source in moves.sources.items():
        if source or eqx.is_array(arrays[name]):
            layouts[name] = stored[source] if source else _layout(arrays[name])
    return layouts | {n: layouts[n] | {"shape": list(arrays[n].shape)} for n in moves.reshaped}


def _contents(
    tree: Any, name_of: Callable[[Any], str]
) -> tuple[dict[str, Any], dict[str, Any], Any]:
    """The arrays by name, the Python numbers outside modules, and the tree without the numbers."""
    numbers = {}

    def take_number(path: Any, leaf: Any) -> Any:
        if not (is_module(leaf) or has_shape(leaf)) and _hides_arrays(leaf):
            raise TypeError(
                f"{path_name('tree', path)} is a {type(leaf).__name__}, which is not a pytree, so "
                "its arrays would be lost. Pass its contents instead: run.model or "
                "run.train_state of a run, .to_numpy() of a data frame, or a dict of an object's "
                "fields."
            )
        if not isinstance(leaf, int | float | complex) or isinstance(leaf, enum.Enum | np.generic):
            return leaf
        numbers[name_of(path)] = leaf
        return _Number()

    rest = jax.tree.map_with_path(take_number, tree, is_leaf=is_module)
    arrays = {}
    for path, leaf in jax.tree.leaves_with_path(tree):
        if has_shape(leaf):
            if name_of(path) in arrays:
                raise ValueError(f"Two arrays are named {name_of(path)}. Give them distinct keys.")
            arrays[name_of(path)] = leaf
    return arrays, numbers, rest


def _hides_arrays(value: Any, depth: int = 0) -> bool:
    if depth > _DEEPEST or isinstance(value, type | types.ModuleType) or inspect.isroutine(value):
        return False
    if hasattr(value, "__array__") or hasattr(value, "toarray"):
        return not isinstance(value, np.generic)
    slots = (getattr(value, name, None) for name in getattr(value, "__slots__", ()))
    # To JAX, even a subclass of dict, list or tuple is a leaf.
    is_container = isinstance(value, list | tuple | set | frozenset | collections.deque)
    items = value.values() if isinstance(value, Mapping) else value if is_container else ()
    inside = jax.tree.leaves([*getattr(value, "__dict__", {}).values(), *slots, *items])
    return any(_hides_arrays(leaf, depth + 1) for leaf in inside)


def _holds_numbers(array: Any) -> bool:
    return array.dtype == bool or (
        jnp.issubdtype(array.dtype, np.number) and array.dtype.kind != "m"
    )


def _parse_number(text: str) -> Any:
    if text in ("True", "False"):
        return text == "True"
    return (
        complex(text) if "j" in text else int(text) if text.lstrip("-").isdecimal() else float(text)
    )


def _layout(array: Any) -> dict[str, Any]:
    return {"shape": list(array.shape), "dtype": array.dtype.name}


def _leaf_fault(manifest: Any, arrays: dict[str, Any], numbers: dict[str, Any]) -> str | None:
    for kind, given in (("arrays", arrays), ("numbers", numbers)):
        missing = [name for name in given if name not in manifest[kind]]
        extra = [name for name in manifest[kind] if name not in given]
        if missing or extra:
            faults = [f"it is missing the {kind} {first_few(missing)}"] if missing else []
            faults += [f"it has the extra {kind} {first_few(extra)}"] if extra else []
            hint = ", as if a field had been renamed" if missing and extra else ""
            return f"{', and '.join(faults)}{hint}"
    for name, array in arrays.items():
        for kind, value in _layout(array).items():
            if (saved := manifest["arrays"][name][kind]) != value:
                saved, value = (tuple(v) if kind == "shape" else v for v in (saved, value))
                return f"the {kind} of {name} is {saved} in the file but {value} here"
    return None


def _setting_fault(saved: dict[str, str], given: dict[str, str]) -> str | None:
    # A name on one side only is a field that its class has gained or lost, in an upgrade say.
    for name, text in given.items():
        if saved.get(name, text) != text:
            old, new = _where_they_differ(saved[name], text)
            return f"the static setting {name} is {old} in the file but {new} here"
    return None


def _where_they_differ(*texts: str) -> tuple[str, ...]:
    """A schema's description may list thousands of categories."""
    if max(map(len, texts)) <= _LONGEST_SHOWN:
        return texts
    same = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, *texts)))
    start = max(0, same - _LONGEST_SHOWN // 4)
    return tuple(f"...{text[start : start + _LONGEST_SHOWN // 2]}..." for text in texts)


def _placed(reader: file.Reader, name: str, like: Any) -> Any:
    array = reader.array(name)
    array = array.reshape(like.shape + array.shape[len(reader.manifest["arrays"][name]["shape"]) :])
    if isinstance(like, np.ndarray | np.generic):
        return array if isinstance(like, np.ndarray) else array[()]
    if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        raise ValueError(
            f"{name} in {reader.path} is {array.dtype}, which JAX would convert to a lower "
            "precision. Turn on jax_enable_x64, or give a NumPy array in its place."
        )
    is_pinned = getattr(like, "committed", True) and not is_traced(like)
    sharding = getattr(like, "sharding", None) if is_pinned else None
    if isinstance(getattr(sharding, "mesh", None), jax.sharding.AbstractMesh):
        sharding = None
    placed = from_host(array, like.dtype, sharding)
    return _weakened(placed) if is_weak(like) and sharding is None else placed


@functools.partial(jax.jit, donate_argnums=0)
def _weakened(array: jax.Array) -> jax.Array:
    """The array with a weak dtype, like that of a Python number."""
    return jnp.full(array.shape, np.zeros((), array.dtype).item()).at[...].set(array)
