"""The file format: safetensors, with a version, a manifest and checksums in its metadata."""

import contextlib
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import jax.numpy as jnp
import numpy as np
import safetensors

from vernal.checkpoint.atomic import replacing
from vernal.checkpoint.container import NATIVE_DTYPES, as_bytes, header

VERSION = 1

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
        is_native = dtype.name in NATIVE_DTYPES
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
        # Mapped into memory, as by default, the file would stay there beside its arrays.
        with safetensors.safe_open(path, framework="np", backend="pread") as file:
            yield Reader(path, file)
    except safetensors.SafetensorError as error:
        raise _damaged(path, f"it is cut short, or is not a safetensors file ({error})") from None


def _damaged(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is damaged: {cause}. Restore it from a copy, or save it again.")
