"""Kinds of data that plain arrays cannot express."""

from vernal.data.between import Between
from vernal.data.schema import Schema
from vernal.data.windows import Windows

__all__ = ["Between", "Schema", "Windows"]


def __dir__() -> list[str]:
    return __all__
