"""Ready-made objectives: `objective(model, batch, key) -> (loss, model)`."""

from vernal.objectives.beta import beta_nll
from vernal.objectives.likelihood import nll
from vernal.objectives.variational import elbo

__all__ = ["beta_nll", "elbo", "nll"]


def __dir__() -> list[str]:
    return __all__
