"""`save` and `load`."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, overload

import jax
from jaxtyping import PyTree

from vernal.checkpoint import file
from vernal.checkpoint.rebuilding import stand_in
from vernal.checkpoint.tree import read_into_stand_in, read_tree, write_tree
from vernal.core.annotations import FilePath

_Tree = TypeVar("_Tree")


def save(path: FilePath, tree: PyTree) -> None:
    """Write a module, distribution, estimator or any other pytree to one safetensors file.

    The write is atomic: an existing file is either replaced completely or left unchanged. If arrays
    are sharded over several processes, every process must call `save`, and process 0 writes the
    file.

    Args:
        path: The file to write.
        tree: The pytree to save. The file holds its arrays, and a description of its structure and
            static settings.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     vn.save(f"{folder}/prior.safetensors", dist.Normal(3.0, 2.0))
    ...     float(vn.load(f"{folder}/prior.safetensors").mean())
    3.0
    """
    write_tree(_file_path(path, "save(path, tree)"), _as_saved(tree))


@overload
def load(
    path: FilePath, like: None = None, *, classes: Iterable[Callable[..., object]] = ()
) -> Any: ...


@overload
def load(path: FilePath, like: _Tree, *, check_settings: bool = True) -> _Tree: ...


def load(
    path: FilePath,
    like: PyTree | None = None,
    *,
    check_settings: bool = True,
    classes: Iterable[Callable[..., object]] = (),
) -> PyTree:
    """Read a pytree that `save` wrote. Nothing in the file is imported, evaluated or unpickled.

    Args:
        path: The file to read.
        like: A template with the same structure as the saved tree. It is needed only for a file
            written by release 0.1.0, for a tree that holds a lambda, or to shard the arrays. Only
            the shapes, dtypes and shardings of its arrays are read, so it may come from
            `filter_eval_shape`. Classes, functions and other static settings are taken from it.
        check_settings: Whether to raise an error if a static setting of `like` differs from the
            saved one.
        classes: The classes and named functions in the tree, when `like` is not given. Vernal's and
            Equinox's classes and JAX's activation functions need not be listed.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     vn.save(f"{folder}/layer.safetensors", eqx.nn.Linear(2, 3, key=key))
    ...     vn.load(f"{folder}/layer.safetensors")(jnp.ones(2)).shape
    (3,)
    """
    with file.opened(_file_path(path, "load(path, like)")) as reader:
        if like is not None:
            return _as_loaded(read_tree(reader, _as_saved(like), check_settings))
        tree = read_into_stand_in(reader, stand_in(reader, classes))
        try:
            return _as_loaded(tree)
        except file.MALFORMED as error:
            raise file.damaged(reader.path, f"its estimator is malformed ({error})") from None


def _file_path(path: Any, usage: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"Give a path first, as in {usage}, not a {type(path).__name__}.")
    if (found := Path(path).expanduser()).is_dir():
        raise IsADirectoryError(
            f"{found} is a folder. Give the path of a file, such as model.safetensors. "
            "To resume from a folder that fit wrote, call fit again."
        )
    return found


def _as_saved(tree: Any) -> Any:
    """Replace each estimator, which is not a pytree, with a pytree that can rebuild it."""
    if not any(_has(leaf, "_as_saved") for leaf in jax.tree.leaves(tree)):
        return tree
    return jax.tree.map(lambda leaf: leaf._as_saved() if _has(leaf, "_as_saved") else leaf, tree)


def _as_loaded(tree: Any) -> Any:
    nodes, structure = jax.tree.flatten(tree, lambda node: _has(node, "_as_loaded"))
    if not any(_has(node, "_as_loaded") for node in nodes):
        return tree
    return structure.unflatten(n._as_loaded() if _has(n, "_as_loaded") else n for n in nodes)


def _has(value: Any, hook: str) -> bool:
    return hasattr(type(value), hook)
