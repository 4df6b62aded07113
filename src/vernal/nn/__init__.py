"""Layers that hold state or return distributions. For all others, use `equinox.nn`."""

from vernal.models.classifier import Classifier
from vernal.models.flow import Flow
from vernal.models.regressor import Regressor
from vernal.nn.batch_norm import BatchNorm
from vernal.nn.from_equinox import FromEquinox
from vernal.nn.head import Head
from vernal.nn.learnable import Learnable
from vernal.nn.recurrent import Recurrent
from vernal.nn.sequential import Sequential
from vernal.nn.stacked import Stacked
from vernal.nn.table_encoder import TableEncoder

__all__ = [
    "BatchNorm",
    "Classifier",
    "Flow",
    "FromEquinox",
    "Head",
    "Learnable",
    "Recurrent",
    "Regressor",
    "Sequential",
    "Stacked",
    "TableEncoder",
]


def __dir__() -> list[str]:
    return __all__
