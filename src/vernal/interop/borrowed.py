"""`Borrowed`: Vernal's hooks, from the methods of one of NumPyro's distributions."""

import abc
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpyro.distributions
from jaxtyping import Array

from vernal.distributions import Distribution
from vernal.distributions.hooks import Standardized
from vernal.special.elementary import Floats

# Some of NumPyro's quantile functions need TensorFlow Probability.
_LACKING = (NotImplementedError, ImportError)
# Elsewhere, `covariance_matrix` may be a parameter that is not the covariance.
_NORMALS = numpyro.distributions.MultivariateNormal, numpyro.distributions.LowRankMultivariateNormal


class Borrowed(Distribution):
    """Where NumPyro lacks a method, the base class derives it or says that there is none."""

    @abc.abstractmethod
    def _at(self, method: str, x: Array) -> Array:
        """What a method of NumPyro's gives for each x."""

    @abc.abstractmethod
    def _read(self, read: Callable[[Any], Any], event_copies: int) -> Array:
        """`read(original)`: a statistic that has the event axes `event_copies` times."""

    def _log_prob(self, x: Floats) -> Floats:
        is_label = self._class_count is not None  # NumPyro indexes with those.
        return self._at("log_prob", x.astype(jnp.int32) if is_label else x)

    def _cdf(self, x: Floats) -> Floats:
        try:
            return self._at("cdf", x)
        except _LACKING:
            raise self._no_cdf() from None

    def _icdf(self, q: Floats) -> Floats:
        found = self._their_quantile(q)
        return super()._icdf(q) if found is None else found

    def _isf(self, q: Floats) -> Floats:
        found = self._their_quantile(1 - q)
        return super()._isf(q) if found is None else found

    def _their_quantile(self, q: Floats) -> Floats | None:
        if self._is_discrete:  # Those of NumPyro are not whole numbers.
            return None
        try:
            return self._at("icdf", q)
        except _LACKING:
            return None

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self.support._example((), q.dtype) + jnp.zeros_like(q)

    def _statistic(self, read: Callable[[Any], Any], copies: int, otherwise: Any) -> Array:
        try:
            return self._read(read, copies)
        except _LACKING:
            pass
        return otherwise()

    def _mean(self) -> Floats:
        return self._statistic(lambda d: d.mean, 1, super()._mean)

    def _variance(self) -> Floats:
        return self._statistic(lambda d: d.variance, 1, super()._variance)

    def _skewness_and_kurtosis(self) -> Standardized:
        if self._is_discrete:
            return super()._skewness_and_kurtosis()
        # The quadrature needs the far upper tail, which 1 - cdf has lost.
        raise self._no_formula("skewness and kurtosis", "Estimate them from d.sample(key, n).")

    def _mode(self) -> Array:
        return self._statistic(lambda d: d.mode, 1, super()._mode)

    def _entropy(self) -> Floats:
        return self._statistic(lambda d: d.entropy(), 0, super()._entropy)

    def _covariance(self) -> Floats:
        return self._statistic(_covariance_of, 2, super()._covariance)


def _covariance_of(d: Any) -> Any:
    if not isinstance(d, _NORMALS):
        raise NotImplementedError
    return d.covariance_matrix
