"""The file format: safetensors, with a version, a manifest and checksums in its metadata."""

import contextlib
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy

from vernal.checkpoint.atomic import write_atomically

VERSION = 1

# What safetensors reads back into NumPy. Any other dtype is stored as bytes along a last axis.
_NATIVE = {"bool", "bfloat16", "float16", "float32", "float64"} | {
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}


def checksum(array: np.ndarray) -> int:
    return zlib.crc32(_as_bytes(array))


def _as_bytes(array: np.ndarray) -> Any:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _stored(array: np.ndarray) -> np.ndarray:
    # safetensors takes the memory as it lies, whatever the strides say.
    array = np.asarray(array, jnp.dtype(array.dtype.name), "C")
    if array.dtype.name in _NATIVE:
        return array
    return _as_bytes(array).reshape(*array.shape, array.itemsize)


def write(path: Path, arrays: dict[str, np.ndarray], manifest: dict[str, Any]) -> None:
    """`manifest["arrays"]` has an entry for each array, to which this adds its checksum."""
    stored = {name: _stored(array) for name, array in arrays.items()}
    entries = {
        name: manifest["arrays"][name] | {"crc32": checksum(array)}
        for name, array in stored.items()
    }
    text = json.dumps(manifest | {"arrays": entries})
    metadata = {"vernal": str(VERSION), "manifest": text, "crc32": str(zlib.crc32(text.encode()))}
    try:
        write_atomically(path, safetensors.numpy.save(stored, metadata))
    except OSError as error:
        error.add_note(f"{path} could not be saved. An earlier file of that name is still whole.")
        raise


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
        if version.isdecimal() and int(version) > VERSION:
            raise ValueError(
                f"{path} has format version {version}, which is newer than the version {VERSION} "
                "that this Vernal reads. Upgrade Vernal."
            )
        if version != str(VERSION) or metadata.get("crc32") != str(zlib.crc32(text.encode())):
            raise _damaged(path, "its header fails its checksum")
        self.manifest: dict[str, Any] = json.loads(text)
        if set(file.keys()) != set(self.manifest["arrays"]):
            raise _damaged(path, "its arrays are not those that its header lists")

    def array(self, name: str) -> np.ndarray:
        """An array as `write` was given it."""
        entry = self.manifest["arrays"][name]
        stored, shape = self._file.get_tensor(name), tuple(entry["shape"])
        is_key = entry["dtype"].startswith("key<")
        dtype = jnp.dtype("uint32" if is_key else entry["dtype"])
        is_native = dtype.name in _NATIVE
        layout = (stored.dtype, stored.shape[: -1 if is_key or not is_native else None])
        if (
            layout != (dtype if is_native else np.uint8, shape)
            or checksum(stored) != entry["crc32"]
        ):
            raise _damaged(self.path, f"the array {name} fails its checksum")
        return stored if is_native else stored.view(dtype).reshape(shape)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Reader]:
    path.open("rb").close()  # Python's error for a missing or unreadable file is the clearer one.
    try:
        with safetensors.safe_open(path, framework="np") as file:
            yield Reader(path, file)
    except safetensors.SafetensorError as error:
        raise _damaged(path, f"it is cut short, or is not a safetensors file ({error})") from None


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged: {cause}. Restore it from a copy, or save it again.")
