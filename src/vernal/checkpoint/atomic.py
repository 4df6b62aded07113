"""Replacing a file so that a crash leaves either the old one or the new one."""

import contextlib
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` if the block ends without an error."""
    path = Path(os.path.realpath(path))  # A link keeps pointing at the file.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            _sync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # The new name is durable only once its folder is synced too.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if os.name == "posix":
        import fcntl

        # On macOS, `fsync` leaves the data in the drive's cache. Not every file system can do more.
        if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
            with contextlib.suppress(OSError):
                fcntl.fcntl(descriptor, full_sync)


def remove_partial_writes(path: Path) -> None:
    """Delete what killed writers left. Only for a file that nothing else is writing."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)
