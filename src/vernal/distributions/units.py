"""How far a family can follow a change in the units of its values."""

import enum


class Units(enum.IntEnum):
    """Each allows all that the one before it does."""

    FIXED = 0
    SCALE = 1
    SHIFT_AND_SCALE = 2
