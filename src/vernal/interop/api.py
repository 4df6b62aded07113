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
    """One of Vernal's distributions as one of NumPyro's, for `numpyro.sample`.

    It works under plates and masks, as a prior, a likelihood or a guide. It is a pytree, whose
    `batch_shape` follows its arrays as that of `d` does.

    Args:
        d: Any distribution whose values are arrays.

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
    """One of NumPyro's distributions as one of Vernal's, with the methods that NumPyro gives it.

    The result can be mapped, indexed, mixed and scored like any other, and be the template of an
    `nn.Head` or the start of an `nn.Learnable`. Its parameters keep NumPyro's names.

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
