"""Kinds of data that plain arrays cannot express."""

from vernal.data.between import Between

__all__ = ["Between"]
