"""The chi-squared distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.continuous.gamma import GammaBase
from vernal.parameters.declaration import Parameter, parameter


class Chi2(GammaBase):
    """The chi-squared distribution, of a sum of squares of standard normals.

    It equals Gamma(df / 2, 1/2). SciPy: `chi2(df)`.

    Args:
        df: The degrees of freedom: the number of squares, which need not be whole.

    >>> round(float(dist.Chi2(1.0).icdf(0.95)), 3)
    3.841
    """

    df: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)

    @property
    def concentration(self) -> Float[Array, "..."]:
        """The concentration of the equivalent `Gamma`, df / 2."""
        return self.df / 2

    @property
    def rate(self) -> Float[Array, "..."]:
        """The rate of the equivalent `Gamma`, 1/2."""
        return jnp.full((), 0.5, self.df.dtype)
