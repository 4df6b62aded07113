"""SciPy's von Mises distribution: a periodic density, with the statistics of one period."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from vernal import constraints
from vernal import distributions as dist
from vernal.constraints import nonnegative, positive, real
from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.distributions.averaging import Moments
from vernal.parameters.declaration import parameter
from vernal.special.elementary import Floats, wrapped
from vernal.special.logs import Tails
from vernal.stats.continuous import placed
from vernal.stats.expectations.averages import Average, Function, joined
from vernal.stats.expectations.integrals import integrated
from vernal.stats.fitting.form import Form
from vernal.stats.univariate import Continuous
from vernal.stats.variable import Numbers, OptionalNumbers

_TURN = 2 * math.pi


class _OneTurn(dist.Distribution):
    """An angle around 0, taken as a number from -pi to pi."""

    kappa: Numbers = parameter(nonnegative)
    support = constraints.interval(-math.pi, math.pi)

    @property
    def _angle(self) -> dist.VonMises:
        return dist.VonMises(jnp.zeros_like(self.kappa), self.kappa)

    def _log_prob(self, x: Floats) -> Floats:
        return self._angle._log_prob(x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._angle._sample(key, shape)

    def _log_tails(self, x: Floats) -> Tails:
        return self._angle._log_tails(x)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._angle._rough_quantile(q, upper)

    def _mean(self) -> Floats:
        return jnp.zeros_like(self.kappa)

    def _variance(self) -> Floats:
        return Moments(self).stddev() ** 2

    def _entropy(self) -> Floats:
        return self._angle._entropy()


class vonmises(Continuous):
    """The von Mises distribution of an angle, with concentration `kappa`.

    As in SciPy, the density is periodic, the CDF grows by 1 over each period, and draws lie from
    -pi to pi. Quantiles and moments are those of the one period that is centred on `loc`.
    """

    kappa: Numbers = parameter(nonnegative)
    loc: Numbers = parameter(real, default=0.0)
    scale: OptionalNumbers = parameter(positive, default=None)
    _form = Form(starts=((1,),), has_own_scale=False, is_circular=True)

    @property
    def distribution(self) -> dist.Distribution:
        return dist.VonMises(self.loc, self.kappa) if self.scale is None else self._exact

    @property
    def _exact(self) -> dist.Distribution:
        return placed(_OneTurn(self.kappa), self.loc, self.scale)

    @property
    def _scale_or_one(self) -> Any:
        return 1.0 if self.scale is None else self.scale

    def _of_family(self, method: str, *args: Any) -> list[Any]:
        if method in ("icdf", "isf"):
            (q,), sign = args, 1 if method == "icdf" else -1
            end = sign * jnp.where(q == 0, -jnp.inf, jnp.inf)
            return [jnp.where((q == 0) | (q == 1), end, super()._of_family(method, q)[0])]
        if not args:
            return super()._of_family(method)
        z = (args[0] - self.loc) / self._scale_or_one
        if method.endswith("prob"):
            log = dist.VonMises(0.0, self.kappa).log_prob(z) - jnp.log(self._scale_or_one)
            return [log if method == "log_prob" else jnp.exp(log)]
        z = -z if method.endswith("sf") else z
        turns = jnp.where(jnp.isinf(z), 0, jnp.round(z / _TURN))
        log = _OneTurn(self.kappa).log_cdf(z - _TURN * turns)
        total = turns + jnp.exp(log)
        if method.startswith("log"):
            return [jnp.where(turns == 0, log, jnp.log(jnp.where(turns == 0, 1, total)))]
        return [total]

    def _central(self, tail: Floats) -> list[Floats]:
        low, high = super()._central(tail)
        return [jnp.where(tail == 0, -jnp.inf, low), jnp.where(tail == 0, jnp.inf, high)]

    def _bounds(self) -> tuple[Any, Any]:
        return -math.inf, math.inf

    def _as_drawn(self, x: Array) -> Array:
        return wrapped(x)

    def _average_over(self, function: Function, low: Any, high: Any, most: int | None) -> Average:
        """A range of up to one period overlaps at most two of the periods aligned with `loc`."""
        if low is None and high is None:
            return super()._average_over(function, low, high, most)
        with standard_promotion():
            turn = _TURN * self._scale_or_one
            low = self.loc - turn / 2 if low is None else low
            high = self.loc + turn / 2 if high is None else high
            first = turn * jnp.round((low - self.loc) / turn)

            def part(shift: Floats) -> Average:
                return integrated(
                    self._exact, lambda x: function(x + shift), low - shift, high - shift
                )

            average = joined(part(first), part(first + turn))
            fits = high - first - self.loc <= 1.5 * turn
            return average._replace(is_settled=average.is_settled & fits)
