"""Annotations that mean more to pyright than the runtime checker can follow."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing import Self
else:
    Self = Any  # beartype refuses `Self` on a method that is checked apart from its class.

__all__ = ["Self"]
