"""Declaring what a class or a field was called, so that checkpoints of that time still load.

A checkpoint records the revision of the names in it. A rename says in which revision it was made,
so each revision has exactly one spelling, even if an old name is used again for something else.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple, TypeVar

# Files of release 0.1.0 record none, and have revision 0. All renames between two releases share
# one revision: the first of them raises this number.
REVISION = 1

# The metadata of a field of statistics that release 0.1.0 computed in another way. A run that began
# with those resumes with them.
CORRECTED = {"vernal_is_corrected": True}
# The metadata of a static field that `load` does not compare, since `like` need not know it.
NOT_COMPARED = {"vernal_is_not_compared": True}

_T = TypeVar("_T")


class _Rename(NamedTuple):
    revision: int
    old: str
    field: str | None  # Its name from that revision on. None stands for the class itself.


def renamed_from(old: str, *, revision: int) -> Callable[[_T], _T]:
    """Decorate a class or a function that was called `old` before this revision."""
    return lambda owner: _declare(owner, _Rename(revision, old, None))


def field_renamed(old: str, *, to: str, revision: int) -> Callable[[_T], _T]:
    """Decorate the class that declares a field which was called `old` before this revision."""
    return lambda owner: _declare(owner, _Rename(revision, old, to))


def _declare(owner: _T, rename: _Rename) -> _T:
    if not 1 <= rename.revision <= REVISION:
        raise ValueError(
            f"The rename of {rename.old} has revision={rename.revision}, but the revisions are 1 "
            f"to {REVISION}. For the first rename after a release, raise REVISION."
        )
    setattr(owner, "_renames", (*_own_renames(owner), rename))  # noqa: B010
    return owner


def _own_renames(owner: object) -> tuple[_Rename, ...]:
    """Not those of its bases: a subclass has its own name."""
    return getattr(owner, "__dict__", {}).get("_renames", ())


def name_at(revision: int, owner: object, name: str) -> str:
    """What a class or a function that is now called `name` was called in this revision."""
    later = [r for r in _own_renames(owner) if r.field is None and r.revision > revision]
    return min(later).old if later else name


def field_name_at(revision: int, cls: type, name: str) -> str:
    """What a field of this class, inherited or not, was called in this revision."""
    for step in range(REVISION, revision, -1):
        renames = (r for base in inspect.getmro(cls) for r in _own_renames(base))
        name = next((r.old for r in renames if (r.revision, r.field) == (step, name)), name)
    return name
