"""Loading a file without a `like` template."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from vernal.checkpoint import file
from vernal.checkpoint.catalog import Catalog
from vernal.checkpoint.structure import Builder, UnknownError

_KEYS = "threefry2x32", "rbg", "unsafe_rbg"


def stand_in(reader: file.Reader, classes: Iterable[Any]) -> Any:
    """The saved tree with no values in its arrays, to be the `like` that they are read into."""
    manifest = reader.manifest
    if "structure" not in manifest:
        raise ValueError(
            f"{reader.path} does not describe its own structure: it was written by release 0.1.0, "
            "or by fit. Pass a tree with the same structure, as in load(path, like). Then save it "
            "again."
        )
    unused = dict(manifest["arrays"])
    catalog = Catalog.with_classes(classes, manifest.get("revision", 0))
    try:
        builder = Builder(catalog, lambda name, holder: _blank(unused.pop(name), holder))
        tree = builder.build(manifest["structure"])
        if unused:
            raise ValueError("it has no place for some of the arrays")
        jax.tree.leaves(tree)
    except UnknownError as error:
        raise ValueError(f"{reader.path} {error}") from None
    except file.MALFORMED as error:
        raise file.damaged(reader.path, f"its structure is malformed ({error})") from None
    return tree


def _blank(entry: dict[str, Any], holder: str) -> Any:
    shape, name = tuple(entry["shape"]), entry["dtype"]
    dtype = _key_dtype(name) if name.startswith("key<") else file.dtype_named(name)
    if holder in ("jax", "weak"):
        return jax.ShapeDtypeStruct(shape, dtype, weak_type=holder == "weak")
    zero = np.zeros((), dtype)
    return {"numpy": np.broadcast_to(zero, shape), "scalar": zero[()]}[holder]


def _key_dtype(name: str) -> Any:
    kinds = (jax.eval_shape(lambda kind=kind: jax.random.key(0, impl=kind)).dtype for kind in _KEYS)
    return {dtype.name: dtype for dtype in kinds}[name]
