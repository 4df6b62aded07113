"""Keeping a folder to one writer. The operating system lifts the lock when its process ends."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

if sys.platform == "win32":

    @contextlib.contextmanager
    def locked(folder: Path) -> Iterator[bool]:
        """Whether the folder was free. If so, it is held until the block ends."""
        try:
            descriptor = os.open(folder / ".lock", os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except (FileExistsError, PermissionError):
            descriptor = None
        try:
            yield descriptor is not None
        finally:
            if descriptor is not None:
                os.close(descriptor)

else:
    import fcntl

    _held: set[int] = set()

    def _let_go_in_child() -> None:
        """A forked worker of a data loader may outlive the run, and would keep its lock."""
        while _held:
            os.close(_held.pop())

    os.register_at_fork(after_in_child=_let_go_in_child)

    @contextlib.contextmanager
    def locked(folder: Path) -> Iterator[bool]:
        """Whether the folder was free. If so, it is held until the block ends."""
        _held.add(descriptor := os.open(folder, os.O_RDONLY))
        try:
            yield _take(descriptor)
        finally:
            if descriptor in _held:
                _held.remove(descriptor)
                os.close(descriptor)

    def _take(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)  # Some file systems have no locks.
        return True
