"""How well chains have mixed, judged by what they predict."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Diagnostics(NamedTuple):
    """What `sample_posterior` found out about its chains.

    Many sets of weights give one function, so chains are compared by their predictions: by the
    log-likelihood of each of up to 256 rows from all over the data. A row for which that never
    changes, as with a weight of 0, gets NaN.

    Attributes:
        rhat: For each row, the split R-hat over all chains. Near 1, they agree.
        chain_rhat: For each chain and row, the R-hat between the chain's two halves. Near 1, it has
            settled, if only in a mode of its own.
        ess: For each row, the sum of the chains' effective sample sizes.
        chains: For each member of the result, the member that its chain started from.
        dropped: The members whose chains diverged.
    """

    rhat: Float[np.ndarray, " rows"]
    chain_rhat: Float[np.ndarray, "chains rows"]
    ess: Float[np.ndarray, " rows"]
    chains: Int[np.ndarray, " samples"]
    dropped: Int[np.ndarray, " dropped"]

    def __str__(self) -> str:
        rhat, within, ess = (_median(values) for values in self[:3])
        return (
            f"R-hat {rhat:.2f} between chains and {within:.2f} within them, effective sample size "
            f"{ess:.0f} (medians over rows); {len(self.dropped)} chains dropped"
        )


def _median(values: np.ndarray) -> float:
    return np.nan if np.isnan(values).all() else float(np.nanmedian(values))
