"""Which checks of a family belong to the quick tier."""

import pytest


def tiered(is_quick, *values, id=None):
    """Parameters of a test, marked `exhaustive` unless `is_quick`."""
    return pytest.param(*values, id=id, marks=() if is_quick else pytest.mark.exhaustive)
