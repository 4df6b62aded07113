"""The file format: safetensors, with a version, a manifest and checksums in its metadata."""

import contextlib
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import jax
import jax.numpy as jnp
import numpy as np
import safetensors

from vernal.checkpoint.atomic import replacing
from vernal.checkpoint.container import NATIVE_DTYPES, Slot, as_bytes, header

VERSION = 2
DEEPEST = 64  # Levels of nesting in a structure.

# What Python raises when it is handed JSON of the wrong form.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_LONGEST_CHECKSUM = 2**32 - 1


def checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def write(
    path: Path, arrays: dict[str, Any], values: Iterator[np.ndarray], manifest: dict[str, Any]
) -> None:
    """Write arrays that are `in_stored_order`, holding only one of their `values` at a time.

    `manifest["arrays"]` has an entry for each array, to which this adds its checksum.
    """
    # The header holds the checksums, so it is written last, into room that is enough for any.
    longest = _metadata(manifest, dict.fromkeys(arrays, _LONGEST_CHECKSUM))
    room = len(header(arrays, longest | {"crc32": str(_LONGEST_CHECKSUM)}))
    try:
        with replacing(path) as file:
            file.seek(room)
            checksums = {name: _append(file, next(values)) for name in arrays}
            file.seek(0)
            file.write(header(arrays, _metadata(manifest, checksums), room))
    except OSError as error:
        error.add_note(f"{path} could not be saved. An earlier file of that name is still whole.")
        raise


def _append(file: BinaryIO, array: np.ndarray) -> int:
    content = as_bytes(array)
    file.write(content)
    return checksum(content)


def _metadata(manifest: dict[str, Any], checksums: dict[str, int]) -> dict[str, str]:
    entries = {
        name: entry | {"crc32": checksums[name]} for name, entry in manifest["arrays"].items()
    }
    text = json.dumps(manifest | {"arrays": entries})
    return {"vernal": str(VERSION), "manifest": text, "crc32": str(zlib.crc32(text.encode()))}


class Reader:
    """An open checkpoint, of which only the header has been read."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self._file = path, file
        metadata = file.metadata() or {}
        if not metadata.keys() & {"vernal", "manifest"}:
            raise ValueError(
                f"{path} is a safetensors file, but not a Vernal checkpoint. "
                "Read its arrays with safetensors.numpy.load_file."
            )
        version, text = metadata.get("vernal", ""), metadata.get("manifest", "")
        if re.fullmatch("[0-9]{1,9}", version) and int(version) > VERSION:
            raise ValueError(
                f"{path} has format version {version}, which is newer than the version {VERSION} "
                "that this Vernal reads. Upgrade Vernal."
            )
        if version not in ("1", "2") or metadata.get("crc32") != str(zlib.crc32(text.encode())):
            raise damaged(path, "its header fails its checksum")
        self.version = int(version)
        try:
            self.manifest: dict[str, Any] = json.loads(text)
            self._check_manifest()
        except RecursionError:
            raise damaged(path, f"it nests more than {DEEPEST} levels deep") from None
        except MALFORMED as error:
            raise damaged(path, f"its header is malformed ({error})") from None

    def _check_manifest(self) -> None:
        """Safetensors has checked its own sizes against the file. These must agree with them."""
        manifest = self.manifest
        if set(self._file.keys()) != manifest["arrays"].keys():
            raise ValueError("its arrays are not those that its header lists")
        for name, entry in manifest["arrays"].items():
            shape, is_key = entry["shape"], entry["dtype"].startswith("key<")
            dtype = dtype_named("uint32" if is_key else entry["dtype"])
            stored = self._file.get_slice(name)
            slot, found = Slot.of(jax.ShapeDtypeStruct(shape, dtype)), stored.get_shape()
            is_alike = (list(slot.shape), NATIVE_DTYPES[slot.dtype.name]) == (
                found[:-1] if is_key else found,
                stored.get_dtype(),
            )
            if not (is_alike and all(type(n) is int for n in (*shape, entry["crc32"]))):
                raise ValueError(
                    f"it lists a shape or dtype for {name} that differs from the stored one"
                )
        texts = (*manifest["numbers"].values(), *manifest["settings"].values())
        frames = [*manifest.get("target_columns", {}).values()]
        frames += [names for own in manifest["columns"].values() for names in own]
        if not (
            all(isinstance(text, str) for text in texts)
            and all(isinstance(name, str | int) for names in frames for name in names)
            and type(revision := manifest.get("revision", 0)) is int
            and revision >= 0
        ):
            raise TypeError("an entry is of the wrong type")

    def array(self, name: str) -> np.ndarray:
        """An array as `write` was given it."""
        entry = self.manifest["arrays"][name]
        stored, shape = self._file.get_tensor(name), tuple(entry["shape"])
        if checksum(stored) != entry["crc32"]:
            raise damaged(self.path, f"the array {name} fails its checksum")
        is_native = entry["dtype"].startswith("key<") or entry["dtype"] in NATIVE_DTYPES
        return stored if is_native else stored.view(dtype_named(entry["dtype"])).reshape(shape)


def dtype_named(name: str) -> np.dtype:
    """NumPy would also read a name as objects, or as a record of any size."""
    if not re.fullmatch(r"bool|(b?float|complex|u?int)\d{1,3}\w*", name):
        raise TypeError(f"{name[:40]!r} is not a dtype")
    return jnp.dtype(name)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Reader]:
    path.open("rb").close()  # Python's error for a missing or unreadable file is the clearer one.
    try:
        # Mapped into memory, as by default, the file would stay there beside its arrays.
        with safetensors.safe_open(path, framework="np", backend="pread") as file:
            yield Reader(path, file)
    except safetensors.SafetensorError as error:
        raise damaged(path, f"it is truncated, or is not a safetensors file ({error})") from None


def damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged: {cause}. Restore it from a copy, or save it again.")
