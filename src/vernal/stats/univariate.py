"""The methods of SciPy's univariate distributions."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from vernal.core.annotations import Count, Numeric, Scalar
from vernal.core.counts import count_from
from vernal.core.trees import is_traced
from vernal.parameters.conversion import as_numbers, is_float
from vernal.special.elementary import Floats
from vernal.stats.expectations.averages import Average, Function
from vernal.stats.expectations.expect import expectation
from vernal.stats.expectations.integrals import integrated
from vernal.stats.expectations.moments import raw_moment
from vernal.stats.expectations.sums import summed
from vernal.stats.fitting.arguments import read
from vernal.stats.fitting.fit import fit
from vernal.stats.fitting.form import Form
from vernal.stats.unfrozen import also_unfrozen, unfrozen_with_args
from vernal.stats.variable import Variable

_STATISTICS = {"m": "mean", "v": "variance", "s": "skewness", "k": "kurtosis"}


class Univariate(Variable):
    @also_unfrozen
    def cdf(self, x: Any) -> Float[Array, "..."]:
        """The cumulative distribution function, P(X <= x)."""
        return self._at("cdf", x, "x")

    @also_unfrozen
    def logcdf(self, x: Any) -> Float[Array, "..."]:
        """The log of `cdf`, accurate where that underflows or rounds to 1."""
        return self._at("log_cdf", x, "x")

    @also_unfrozen
    def sf(self, x: Any) -> Float[Array, "..."]:
        """The survival function, P(X > x)."""
        return self._at("sf", x, "x")

    @also_unfrozen
    def logsf(self, x: Any) -> Float[Array, "..."]:
        """The log of `sf`, accurate where that underflows or rounds to 1."""
        return self._at("log_sf", x, "x")

    @also_unfrozen
    def ppf(self, q: Any) -> Float[Array, "..."]:
        """The quantile function: the smallest x for which cdf(x) >= q."""
        return self._at("icdf", q, "q")

    @also_unfrozen
    def isf(self, q: Any) -> Float[Array, "..."]:
        """The inverse survival function, ppf(1 - q). It stays accurate for very small q."""
        return self._at("isf", q, "q")

    @also_unfrozen
    def mean(self) -> Float[Array, "..."]:
        """The mean, which is NaN if it does not exist."""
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
        """The median, ppf(0.5)."""
        return self.ppf(0.5)

    @also_unfrozen
    def interval(self, confidence: Any) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """The lower and upper ends of the equal-tailed interval with probability `confidence`."""
        mass = as_numbers(confidence, self._label("confidence"))
        if not is_traced(mass) and not np.all((np.asarray(mass) >= 0) & (np.asarray(mass) <= 1)):
            raise ValueError(
                f"{self._label('confidence')} must be from 0 to 1, not {confidence}. For 90%, pass "
                "0.9."
            )
        tail = (1 - mass) / 2  # Before rounding, so that a confidence of 1 - 1e-9 is not 1.
        if not is_traced(tail) and (isinstance(confidence, list | tuple) or not is_float(mass)):
            tail = np.asarray(tail).tolist()  # Lists and integers have no float dtype of their own.
        tail, dtype = self._checked_numbers(tail, "confidence")
        return self._pair("_central", dtype, tail)

    @also_unfrozen
    def support(self) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """The lower and upper bounds of the support."""
        return self._pair("_bounds", self._float_type)

    @also_unfrozen
    def stats(self, moments: str = "mv") -> Float[Array, "..."] | tuple[Float[Array, "..."], ...]:
        """Any of the mean, variance, skewness and excess kurtosis, always in that order.

        Args:
            moments: Some of the letters "mvsk", one for each statistic. One letter gives an array,
                and several give a tuple.

        >>> from vernal import stats
        >>> [float(value) for value in stats.expon(scale=2.0).stats("mvsk")]
        [2.0, 4.0, 2.0, 6.0]
        """
        if not moments or set(moments) - set(_STATISTICS):
            raise ValueError(
                f"{self._label('moments')} must be letters of 'mvsk', not {moments!r}."
            )
        found = [self._statistic(name, 0) for key, name in _STATISTICS.items() if key in moments]
        return found[0] if len(found) == 1 else tuple(found)

    @also_unfrozen
    def moment(self, order: Count | float) -> Float[Array, "..."]:
        """The raw moment `E[X**order]`. The result is not finite if the moment does not exist.

        Args:
            order: A whole number that is at least 0.

        >>> from vernal import stats
        >>> float(stats.norm(1.0, 2.0).moment(2))
        5.0
        """
        order = int(order) if isinstance(order, float) and order.is_integer() else order
        return self._result("_raw_moment", count_from(0, order, self._label("order")))

    def _checked_numbers(self, value: Any, name: str) -> tuple[Any, Any]:
        """An argument that broadcasts against the parameters, and the dtype of the result."""
        numbers, dtype = self._argument(value, name)
        self._shape_with(jnp.asarray(numbers), (), name)
        return numbers, dtype

    def _raw_moment(self, order: int) -> list[Floats]:
        return [raw_moment(self._exact, order)]

    def _average_over(self, function: Function, low: Any, high: Any, most: int | None) -> Average:
        """Over a range, whose ends are None if they were left out."""
        low, high = (
            jnp.asarray(limit if end is None else end, self._float_type)
            for end, limit in ((low, -jnp.inf), (high, jnp.inf))
        )
        d = self._exact
        if d._is_discrete:
            return summed(d, function, low, high, most)
        return integrated(d, function, low, high)

    def _central(self, tail: Floats) -> list[Floats]:
        return self._exact._quantiles(jnp.where(tail > 0.5, jnp.nan, tail), "_interval")

    def _bounds(self) -> tuple[Any, Any]:
        return self._exact.support.bounds


class Continuous(Univariate):
    _form: ClassVar[Form] = Form()

    @unfrozen_with_args
    def expect(
        self,
        func: Callable[[Array], ArrayLike] | None = None,
        lb: Numeric | None = None,
        ub: Numeric | None = None,
        conditional: bool = False,
    ) -> Float[Array, "..."]:
        """The expectation of `func(X)`, by an adaptive quadrature that handles discontinuities.

        If the quadrature does not converge, the result is NaN. Outside JAX's transformations there
        is also a `RuntimeWarning`. Called on the class, the signature is
        `expect(func, args, loc, scale, lb, ub, conditional)`.

        Args:
            func: An elementwise function that JAX can trace. The default is the identity.
            lb: The lower limit of the integral. The default is the lower bound of the support.
            ub: The upper limit of the integral. The default is the upper bound of the support.
            conditional: Whether to condition on X lying between the limits, by dividing by the
                probability of that range.

        >>> from vernal import stats
        >>> round(float(stats.expon(scale=2.0).expect(lb=3.0, conditional=True)), 3)
        5.0
        """
        advice = (
            "The integral may diverge, or func may have too many discontinuities. Split the range "
            "with lb and ub."
        )
        return expectation(self, func, (lb, ub), conditional, None, advice)

    @classmethod
    def fit(
        cls, data: Numeric, *guesses: Scalar, **options: Scalar | str | None
    ) -> tuple[float, ...]:
        """Estimate the parameters from data, by maximum likelihood.

        It returns the shape parameters, `loc` and `scale`, as Python floats. It computes in float64
        whether or not x64 is on, and cannot be traced. It gives a `RuntimeWarning` if the search
        does not converge, or if the likelihood has no maximum.

        Args:
            data: The observations, in an array of any shape. They must be finite.
            guesses: Initial values of the shape parameters, tried in addition to the default ones.
            options: `loc` and `scale` give initial values for those parameters, and `floc` and
                `fscale` fix them. `f0` fixes the first shape parameter, and so do `fa` and `fix_a`
                if it is named `a`.

        >>> from vernal import stats
        >>> [round(value, 3) for value in stats.expon.fit([1.0, 2.0, 6.0], floc=0)]
        [0.0, 3.0]
        """
        return fit(cls, read(cls, data, guesses, options))

    @also_unfrozen
    def pdf(self, x: Any) -> Float[Array, "..."]:
        """The probability density function."""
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
        """The probability mass function, P(X = k)."""
        return self._at("prob", k, "k")

    @also_unfrozen
    def logpmf(self, k: Any) -> Float[Array, "..."]:
        """The log of `pmf`."""
        return self._at("log_prob", k, "k")

    @unfrozen_with_args
    def expect(
        self,
        func: Callable[[Array], ArrayLike] | None = None,
        lb: Numeric | None = None,
        ub: Numeric | None = None,
        conditional: bool = False,
        maxcount: Count | None = None,
    ) -> Float[Array, "..."]:
        """The expectation of `func(X)`, as a sum over the integers.

        If the sum does not converge, the result is NaN. Outside JAX's transformations there is also
        a `RuntimeWarning`. Called on the class, the signature is
        `expect(func, args, loc, lb, ub, conditional, maxcount)`.

        Args:
            func: An elementwise function, which receives floats. The default is the identity.
            lb: The smallest value in the sum. The default is the lower bound of the support.
            ub: The largest value in the sum. The default is the upper bound of the support.
            conditional: Whether to condition on X lying between the limits, by dividing by the
                probability of that range.
            maxcount: The number of terms. The default is 4,096, and outside JAX's transformations
                more terms are used if they are needed.

        >>> from vernal import stats
        >>> round(float(stats.binom(3, 0.5).expect(lambda k: k % 2)), 4)
        0.5
        """
        most = None if maxcount is None else count_from(1, maxcount, self._label("maxcount"))
        advice = (
            "The sum may diverge. If it does not, raise maxcount, or turn on x64 for counts above "
            "2**24."
        )
        return expectation(self, func, (lb, ub), conditional, most, advice)

    def _of_family(self, method: str, *args: Any) -> list[Any]:
        (result,) = super()._of_family(method, *args)
        if method in ("icdf", "isf"):
            return [result - (args[0] == (0 if method == "icdf" else 1))]
        return [result]

    def _central(self, tail: Floats) -> list[Floats]:
        low, high = super()._central(tail)
        return [low - (tail == 0), high]
