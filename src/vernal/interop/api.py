"""`to_numpyro` and `from_numpyro`. The other files of this package import NumPyro."""

from typing import TYPE_CHECKING

from vernal.core.annotations import HasLogProb
from vernal.core.extras import require
from vernal.distributions import Distribution

if TYPE_CHECKING:
    from numpyro.distributions import Distribution as NumPyroDistribution
else:
    NumPyroDistribution = HasLogProb


def to_numpyro(d: Distribution) -> NumPyroDistribution:
    """Wrap a Vernal distribution as a NumPyro distribution, for use in `numpyro.sample`.

    The result works under plates and masks, as a prior, a likelihood or a guide. It is a pytree.
    Like `d`, it computes its `batch_shape` from its arrays, so the shape stays correct under
    `vmap`.

    Args:
        d: Any distribution whose values are arrays, and not pytrees.

    >>> import numpyro
    >>> prior = vn.interop.to_numpyro(dist.Gamma(2.0, 1.0))
    >>> with numpyro.handlers.seed(rng_seed=0), numpyro.plate("rows", 3):
    ...     numpyro.sample("rate", prior).shape
    (3,)
    """
    require("numpyro", "interop", "to_numpyro needs NumPyro")
    from vernal.interop.exported import exported

    return exported(d)


def from_numpyro(d: NumPyroDistribution) -> Distribution:
    """Wrap a NumPyro distribution as a Vernal distribution, using the methods that NumPyro has.

    The result can be vectorised, indexed, mixed and scored like any other distribution. It can be
    the template of an `nn.Head`, or the initial value of an `nn.Learnable`. Its parameters keep
    NumPyro's names.

    Args:
        d: An instance of `numpyro.distributions.Distribution`.

    >>> import numpyro.distributions
    >>> template = vn.interop.from_numpyro(numpyro.distributions.SoftLaplace(0.0, 1.0))
    >>> vn.predict(nn.Head(template, 8, key=key), jnp.ones((5, 8))).batch_shape
    (5,)
    """
    require("numpyro", "interop", "from_numpyro needs NumPyro")
    from vernal.interop.imported import imported

    return imported(d)
