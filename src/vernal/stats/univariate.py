"""The methods of SciPy's distributions of one number."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.trees import is_traced
from vernal.parameters.conversion import as_numbers, is_float
from vernal.special.elementary import Floats
from vernal.stats.unfrozen import also_unfrozen
from vernal.stats.variable import Variable


class Univariate(Variable):
    @also_unfrozen
    def cdf(self, x: Any) -> Float[Array, "..."]:
        """P(X <= x)."""
        return self._at("cdf", x, "x")

    @also_unfrozen
    def logcdf(self, x: Any) -> Float[Array, "..."]:
        """The log of `cdf`, accurate where that underflows or rounds to 1."""
        return self._at("log_cdf", x, "x")

    @also_unfrozen
    def sf(self, x: Any) -> Float[Array, "..."]:
        """P(X > x)."""
        return self._at("sf", x, "x")

    @also_unfrozen
    def logsf(self, x: Any) -> Float[Array, "..."]:
        """The log of `sf`, accurate where that underflows or rounds to 1."""
        return self._at("log_sf", x, "x")

    @also_unfrozen
    def ppf(self, q: Any) -> Float[Array, "..."]:
        """The smallest x with cdf(x) >= q."""
        return self._at("icdf", q, "q")

    @also_unfrozen
    def isf(self, q: Any) -> Float[Array, "..."]:
        """ppf(1 - q), without the subtraction."""
        return self._at("isf", q, "q")

    @also_unfrozen
    def mean(self) -> Float[Array, "..."]:
        """The expected value; NaN where there is none."""
        return self._statistic("mean", 0)

    @also_unfrozen
    def var(self) -> Float[Array, "..."]:
        """The variance."""
        return self._statistic("variance", 0)

    @also_unfrozen
    def std(self) -> Float[Array, "..."]:
        """The standard deviation."""
        return self._statistic("stddev", 0)

    @also_unfrozen
    def median(self) -> Float[Array, "..."]:
        """ppf(0.5)."""
        return self.ppf(0.5)

    @also_unfrozen
    def interval(self, confidence: Any) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """The ends of the central interval with this probability."""
        mass = as_numbers(confidence, self._label("confidence"))
        if not is_traced(mass) and not np.all((np.asarray(mass) >= 0) & (np.asarray(mass) <= 1)):
            raise ValueError(
                f"{self._label('confidence')} must be from 0 to 1, not {confidence}. For 90%, pass "
                "0.9."
            )
        tail = (1 - mass) / 2  # Before rounding, so that a confidence of 1 - 1e-9 is not 1.
        if not is_traced(tail) and (isinstance(confidence, list | tuple) or not is_float(mass)):
            tail = np.asarray(tail).tolist()  # Lists and integers have no float width of their own.
        tail, dtype = self._argument(tail, "confidence")
        self._shape_with(tail, (), "confidence")
        return self._pair("_central", dtype, tail)

    @also_unfrozen
    def support(self) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """The lowest and the highest value."""
        return self._pair("_bounds", self._float_type)

    def _central(self, tail: Floats) -> list[Floats]:
        return self._exact._quantiles(jnp.where(tail > 0.5, jnp.nan, tail), "_interval")

    def _bounds(self) -> tuple[Any, Any]:
        return self._exact.support.bounds


class Continuous(Univariate):
    @also_unfrozen
    def pdf(self, x: Any) -> Float[Array, "..."]:
        """The density."""
        return self._at("prob", x, "x")

    @also_unfrozen
    def logpdf(self, x: Any) -> Float[Array, "..."]:
        """The log density."""
        return self._at("log_prob", x, "x")


class Discrete(Univariate):
    """As in SciPy, the quantile at 0 lies one below the support, where the cdf is still 0."""

    _unfrozen_names: ClassVar[Mapping[str, str]] = {"x": "k"}

    @also_unfrozen
    def pmf(self, k: Any) -> Float[Array, "..."]:
        """P(X = k)."""
        return self._at("prob", k, "k")

    @also_unfrozen
    def logpmf(self, k: Any) -> Float[Array, "..."]:
        """The log of `pmf`."""
        return self._at("log_prob", k, "k")

    def _of_family(self, method: str, *args: Any) -> list[Any]:
        (result,) = super()._of_family(method, *args)
        if method in ("icdf", "isf"):
            return [result - (args[0] == (0 if method == "icdf" else 1))]
        return [result]

    def _central(self, tail: Floats) -> list[Floats]:
        low, high = super()._central(tail)
        return [low - (tail == 0), high]
