"""How well chains have mixed, measured on their predictions."""

import warnings
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

ADVICE = (
    "Check that the members were trained on these data and give each row a finite likelihood. With "
    "batches, try a smaller step_size."
)
# Chains that move steadily one way have about 2, and those of a settled network up to 1.2.
_DRIFTING_RHAT = 1.5


class Diagnostics(NamedTuple):
    """Convergence diagnostics for the chains of `sample_posterior`.

    Many sets of weights give one function, so chains are compared by their predictions: by the
    log-likelihood of each of up to 256 rows from all over the data. A row for which that never
    changes, as with a weight of 0, gets NaN.

    Attributes:
        rhat: For each row, the split R-hat over all chains. A value near 1 means that the chains
            agree.
        chain_rhat: For each chain and row, the R-hat between the chain's two halves. A value near 1
            means that the chain is stationary, though perhaps in a mode of its own.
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


def warn_of_faults(found: Diagnostics) -> None:
    if found.dropped.size:
        warnings.warn(
            f"The chains of members {found.dropped.tolist()} diverged and were dropped, so the "
            f"draws come from the other {len(found.chain_rhat)}. {ADVICE}",
            stacklevel=3,
        )
    if (within := _median(found.chain_rhat)) > _DRIFTING_RHAT:
        warnings.warn(
            f"The chains were still drifting, with an R-hat of {within:.2f} between their halves, "
            "so the draws are not yet from the posterior. Train the members further, or raise "
            "warmup and steps.",
            stacklevel=3,
        )


def _median(values: np.ndarray) -> float:
    return np.nan if np.isnan(values).all() else float(np.nanmedian(values))
