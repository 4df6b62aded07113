"""One of NumPyro's distributions as one of Vernal's: choosing how."""

from typing import Any

import numpyro.distributions as theirs

from vernal import distributions as dist
from vernal.core.batched import spread
from vernal.interop.exported import Exported
from vernal.interop.rebuilt import rebuilt
from vernal.interop.whole import NumPyroDistribution, stale_shape

# Scores and `Mixture` know labels by Vernal's classes, and NumPyro cannot draw from a multinomial
# whose count is traced. Subclasses may differ in any way, so they are not among these.
_SAME = {
    theirs.BernoulliLogits: lambda d: dist.Bernoulli(logits=d.logits),
    theirs.BernoulliProbs: lambda d: dist.Bernoulli(probs=d.probs),
    theirs.CategoricalLogits: lambda d: dist.Categorical(logits=d.logits),
    theirs.CategoricalProbs: lambda d: dist.Categorical(probs=d.probs),
    theirs.MultinomialLogits: lambda d: dist.Multinomial(d.total_count, logits=d.logits),
    theirs.MultinomialProbs: lambda d: dist.Multinomial(d.total_count, probs=d.probs),
    theirs.DirichletMultinomial: lambda d: dist.DirichletMultinomial(
        d.concentration, d.total_count
    ),
    theirs.ExpandedDistribution: lambda d: _expanded(d),
    theirs.Independent: lambda d: imported(d.base_dist).to_event(d.reinterpreted_batch_ndims),
    theirs.MixtureSameFamily: lambda d: _mixture(d, imported(d.component_distribution)),
    theirs.MixtureGeneral: lambda d: _mixture(d, list(map(imported, d.component_distributions))),
    Exported: lambda d: d.distribution,
}


def imported(d: Any) -> dist.Distribution:
    if not isinstance(d, theirs.Distribution):
        raise TypeError(
            "from_numpyro takes an instance of one of NumPyro's distributions, such as "
            f"numpyro.distributions.Normal(0, 1), not {d!r}."
        )
    if type(d) in _SAME:
        return _SAME[type(d)](d)
    found = rebuilt(d)
    return NumPyroDistribution(d) if found is None else found


def _expanded(d: Any) -> dist.Distribution:
    base = imported(d.base_dist)
    if base.batch_shape != d.base_dist.batch_shape:
        raise stale_shape(d)
    return spread(base, tuple(d.batch_shape))


def _mixture(d: Any, components: Any) -> dist.Distribution:
    mixing: Any = imported(d.mixing_distribution)
    return dist.Mixture(mixing, components)
