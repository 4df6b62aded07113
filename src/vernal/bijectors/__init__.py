"""Invertible maps, with the log-determinants of their Jacobians."""

from vernal.bijectors.affine import Affine, TriangularAffine
from vernal.bijectors.base import Bijector
from vernal.bijectors.compound import Chain, Inverse
from vernal.bijectors.elementwise import Exp, Sigmoid, Softplus, Tanh
from vernal.bijectors.registry import biject_to, register_bijector
from vernal.bijectors.stick_breaking import StickBreaking

__all__ = [
    "Affine",
    "Bijector",
    "Chain",
    "Exp",
    "Inverse",
    "Sigmoid",
    "Softplus",
    "StickBreaking",
    "Tanh",
    "TriangularAffine",
    "biject_to",
    "register_bijector",
]
