"""KL between continuous families, as sums of terms that vanish when the two are equal."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from vernal.core.batched import padded_to
from vernal.distributions.continuous.beta import Beta
from vernal.distributions.continuous.cauchy import Cauchy
from vernal.distributions.continuous.exponential import Exponential
from vernal.distributions.continuous.gamma import GammaBase
from vernal.distributions.continuous.gumbel import Gumbel
from vernal.distributions.continuous.half_cauchy import HalfCauchy
from vernal.distributions.continuous.half_normal import HalfNormal
from vernal.distributions.continuous.inverse_gamma import InverseGamma
from vernal.distributions.continuous.laplace import Laplace
from vernal.distributions.continuous.log_normal import LogNormal
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.continuous.truncated_normal import TruncatedNormal
from vernal.distributions.continuous.uniform import Uniform
from vernal.distributions.continuous.weibull import Weibull
from vernal.distributions.divergence.registry import register_kl
from vernal.distributions.multivariate.dirichlet import Dirichlet
from vernal.distributions.multivariate.gaussian import Gaussian
from vernal.distributions.multivariate.low_rank_normal import LowRankMultivariateNormal
from vernal.special import linalg
from vernal.special.elementary import Floats, divide, expm1_minus_x, log1p
from vernal.special.gamma import log_minus_digamma, log_rising, stirling_error
from vernal.special.ratios import log_ratio


@register_kl(Normal, Normal)
@register_kl(LogNormal, LogNormal)
def _normal(p: Any, q: Any) -> Floats:
    z = divide(p.loc - q.loc, q.scale)
    return (z * z + expm1_minus_x(2 * log_ratio(p.scale, q.scale))) / 2


@register_kl(Gaussian, Gaussian)
def _gaussian(p: Gaussian, q: Gaussian) -> Floats:
    whitening = linalg.invert_lower(q._lower_root())
    root = jnp.matmul(whitening, p._lower_root(), precision="highest")
    z = linalg.multiply(whitening, p.loc - q.loc)
    spread = expm1_minus_x(2 * jnp.log(linalg.diagonal(root))) + (jnp.tril(root, -1) ** 2).sum(-1)
    return ((z * z).sum(-1) + spread.sum(-1)) / 2


@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _low_rank(p: LowRankMultivariateNormal, q: LowRankMultivariateNormal) -> Floats:
    rank = max(len(d.batch_shape) for d in (p, q))
    columns = jnp.moveaxis(padded_to(p, rank).cov_factor, -1, 0)
    own = (p.cov_diag * q._precision_diagonal()).sum(-1) / 2
    cross_entropy = q._energy(p.loc - q.loc) + q._energy(columns).sum(0) + own - q._log_peak()
    return cross_entropy - p._entropy()


@register_kl(TruncatedNormal, TruncatedNormal)
def _truncated_normal(p: TruncatedNormal, q: TruncatedNormal) -> Floats:
    cross_entropy = divide(p._stddev(), q.scale) ** 2 / 2 - q._log_prob(p._mean())
    return _unless_q_rules_out(p, q, cross_entropy - p._entropy())


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Floats:
    return _unless_q_rules_out(p, q, log_ratio(q._half_width(), p._half_width()))


def _unless_q_rules_out(p: Any, q: Any, divergence: Floats) -> Floats:
    return jnp.where((q.low <= p.low) & (p.high <= q.high), divergence, jnp.inf)


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Floats:
    """By Chyzak and Nielsen (2019)."""
    unit = 2 * jnp.sqrt(p.scale) * jnp.sqrt(q.scale)
    return log1p(divide(p.scale - q.scale, unit) ** 2 + divide(p.loc - q.loc, unit) ** 2)


@register_kl(HalfNormal, HalfNormal)
def _half_normal(p: HalfNormal, q: HalfNormal) -> Floats:
    return _normal(p._whole(), q._whole())


@register_kl(HalfCauchy, HalfCauchy)
def _half_cauchy(p: HalfCauchy, q: HalfCauchy) -> Floats:
    return _cauchy(p._whole(), q._whole())


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Floats:
    z = p._standardize(q.loc)
    shift = expm1_minus_x(jnp.where(z < 0, z, -z))
    return expm1_minus_x(log_ratio(p.scale, q.scale)) + divide(p.scale, q.scale) * shift


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Floats:
    return expm1_minus_x(log_ratio(q.rate, p.rate))


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Floats:
    return _between_extremes(q._standardize(p.loc), divide(p.scale, q.scale))


@register_kl(Weibull, Weibull)
def _weibull(p: Weibull, q: Weibull) -> Floats:
    """Minus the log of a Weibull variable is a Gumbel one."""
    shift = q.concentration * log_ratio(q.scale, p.scale)
    return _between_extremes(shift, divide(q.concentration, p.concentration))


def _between_extremes(loc: Floats, scale: Floats) -> Floats:
    """KL(Gumbel(loc, scale) || Gumbel(0, 1))."""
    log_factorial = log_rising(jnp.ones_like(scale), scale)
    spread = log_factorial - jnp.log(scale) + np.euler_gamma * (scale - 1)
    return expm1_minus_x(log_factorial - loc) + spread


@register_kl(GammaBase, GammaBase)
@register_kl(InverseGamma, InverseGamma)
def _gamma(p: Any, q: Any) -> Floats:
    return _between_gammas(p.concentration, q.concentration, log_ratio(q.rate, p.rate))


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Floats:
    return _between_shares(p.concentration, q.concentration)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Floats:
    return _between_shares(p._pair(), q._pair())


def _between_gammas(a: Floats, b: Floats, log_rate: Floats) -> Floats:
    """KL(Gamma(a, 1) || Gamma(b, rate)), with Stirling's large terms cancelled by hand."""
    log_shapes = log_ratio(a, b)
    shape = stirling_error(b) - stirling_error(a) + log_shapes / 2 + (b - a) * log_minus_digamma(a)
    return shape + b * expm1_minus_x(log_shapes + log_rate)


def _between_shares(a: Floats, b: Floats) -> Floats:
    """Gamma variables are their shares and, independent of those, their sum."""
    total_a, total_b = a.sum(-1), b.sum(-1)
    log_rate = log_ratio(total_b, total_a)
    parts = _between_gammas(a, b, log_rate[..., None]).sum(-1)
    return parts - _between_gammas(total_a, total_b, log_rate)
