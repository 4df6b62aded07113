"""Invertible maps, with the log-determinants of their Jacobians."""

from vernal.bijectors.affine import Affine, TriangularAffine
from vernal.bijectors.autoregressive import MaskedAutoregressive
from vernal.bijectors.base import Bijector
from vernal.bijectors.compound import Chain, Inverse
from vernal.bijectors.coupling import Coupling
from vernal.bijectors.elementwise import Exp, Sigmoid, Softplus, Tanh
from vernal.bijectors.mixing import LULinear, Permute
from vernal.bijectors.registry import biject_to, register_bijector
from vernal.bijectors.spline import RationalQuadraticSpline
from vernal.bijectors.stack import Stack
from vernal.bijectors.stick_breaking import StickBreaking

__all__ = [
    "Affine",
    "Bijector",
    "Chain",
    "Coupling",
    "Exp",
    "Inverse",
    "LULinear",
    "MaskedAutoregressive",
    "Permute",
    "RationalQuadraticSpline",
    "Sigmoid",
    "Softplus",
    "Stack",
    "StickBreaking",
    "Tanh",
    "TriangularAffine",
    "biject_to",
    "register_bijector",
]


def __dir__() -> list[str]:
    return __all__
